"""What the bridge tells the hub. All of it is redacted first, and repeated until it is recorded."""

import asyncio
import secrets
from collections.abc import Coroutine
from dataclasses import fields, replace
from typing import Any

import structlog
from tenacity import RetryCallState, retry, retry_if_exception_type, wait_random_exponential

from relay.common.redact import redact, redact_and_say_so
from relay.protocol.messages import (
    Activity,
    Asked,
    Created,
    ErrandResult,
    FileRef,
    Found,
    Hub,
    HubUnavailable,
    Report,
    Start,
    Watch,
)
from runtimes.base import Answer, Finished, PastTurn, Request

log = structlog.get_logger()

# Without end: a result is never dropped because the hub is down, or its disk full.
until_recorded = retry(
    retry=retry_if_exception_type(HubUnavailable),
    wait=wait_random_exponential(multiplier=0.2, min=0.1, max=5),
    before_sleep=lambda attempt: _note_failure(attempt),
)


_MASKED_APART: dict[type, tuple[str, ...]] = {
    Created: ("reference", "directory"),  # never: the hub must have them whole
    Found: ("reference", "directory"),
    Activity: ("steps",),  # before they are cut
    Finished: ("answer",),  # with a note
    PastTurn: ("answer",),
}


def _note_failure(attempt: RetryCallState) -> None:
    if attempt.outcome and attempt.attempt_number % 100 == 1:
        log.warning("the hub could not record a call; trying again", error=str(attempt.outcome.exception()))


def _redacted(value: Any, *, is_command: bool = False) -> Any:
    if type(value) is str:
        return redact(value, is_command=is_command)
    if isinstance(value, tuple):
        return tuple(_redacted(each, is_command=is_command) for each in value)
    if isinstance(value, Asked):  # redacted in its own way
        return value
    if not hasattr(value, "__dataclass_fields__"):
        return value
    kept = _MASKED_APART.get(type(value), ())
    names = [each.name for each in fields(value) if each.name not in kept]
    masked = {name: _redacted(getattr(value, name), is_command=is_command) for name in names}
    if isinstance(value, Finished | PastTurn):
        masked["answer"] = redact_and_say_so(value.answer)
    return replace(value, **masked)


def redacted_request(request: Request) -> Request:
    shown: Request = _redacted(request, is_command=request.kind == "approval" and request.language != "diff")
    return shown


class HubClient:
    def __init__(self, hub: Hub) -> None:
        self.life = secrets.token_hex(8)
        self.awaited: dict[str, asyncio.Future[Answer]] = {}
        self.loose_ends: set[asyncio.Task[None]] = set()
        self._hub = hub

    def in_background(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        self.loose_ends.add(task := asyncio.create_task(work))
        task.add_done_callback(self.loose_ends.discard)
        return task

    @until_recorded
    async def start(self, start: Start) -> str | None:
        return await self._hub.start(replace(start, permissions=redact(start.permissions)))

    @until_recorded
    async def report(self, report: Report) -> None:
        if not await self._hub.report(_redacted(report)):
            log.warning("the hub refused a report, because a newer claim has the session", report=report.event.kind)

    @until_recorded
    async def finish_errand(self, result: ErrandResult) -> None:
        await self._hub.finish_errand(_redacted(result))

    @until_recorded
    async def finish_inquiry(self, result: ErrandResult) -> None:
        await self._hub.finish_inquiry(_redacted(result))

    @until_recorded
    async def mirror(self, watch: Watch, turn: PastTurn) -> int | None:
        return await self._hub.mirror(watch, _redacted(turn))

    @until_recorded
    async def get_file(self, file: FileRef) -> bytes:
        return await self._hub.get_file(file.id)

    async def put_file(self, name: str, data: bytes) -> FileRef:
        """Text must have been redacted."""
        await until_recorded(self._hub.put_file)(file := FileRef(secrets.token_hex(16), redact(name)), data)
        return file
