"""The calls through which a bridge tells its hub anything. Each is redacted first, and retried until it is recorded."""

import asyncio
import secrets
from collections.abc import Callable, Coroutine
from dataclasses import fields, is_dataclass, replace
from typing import Any

import structlog
from tenacity import RetryCallState, retry, retry_if_exception_type, wait_random_exponential

from relay.common.redact import large, redact, redact_and_say_so
from relay.protocol.messages import (
    Activity,
    Asked,
    CallResult,
    Created,
    FileRef,
    Found,
    Hub,
    HubUnavailable,
    Report,
    Start,
    Watch,
)
from relay.protocol.terminals import Alert, TerminalStates
from runtimes.base import Answer, Finished, PastTurn, Request, SessionInfo

log = structlog.get_logger()

# The fields that `_redacted` does not mask in the usual way.
_SKIPPED_FIELDS: dict[type, tuple[str, ...]] = {
    # These are never masked, because the hub needs them whole.
    Created: ("reference", "directory"),
    Found: ("reference", "directory", "running_turn"),
    SessionInfo: ("reference", "directory"),
    # Steps were masked before they were cut to length.
    Activity: ("steps", "calls"),
    # An answer is masked with a note that says so. A turn's id must match its watch.
    Finished: ("answer",),
    PastTurn: ("answer", "id"),
}


def _log_failure(state: RetryCallState) -> None:
    """Log the first failure of a call, and every hundredth after it."""
    if state.outcome and state.attempt_number % 100 == 1:
        log.warning("the hub could not record a call; trying again", error=str(state.outcome.exception()))


# There is no limit on tries, so a result is never dropped because the hub is down or its disk is full.
retry_until_recorded = retry(
    retry=retry_if_exception_type(HubUnavailable),
    wait=wait_random_exponential(multiplier=0.2, min=0.1, max=5),
    before_sleep=_log_failure,
)


def _redacted(value: Any, *, is_command: bool = False) -> Any:
    """Return a copy of a protocol value, with the secrets masked in every string inside it."""
    if type(value) is str:  # A `StrEnum` member must keep its type.
        return redact(value, is_command=is_command)
    if isinstance(value, tuple):
        return tuple(_redacted(item, is_command=is_command) for item in value)
    if isinstance(value, Asked):  # Its request has already been through `redacted_request`.
        return value
    if not is_dataclass(value) or isinstance(value, type):
        return value
    skipped = _SKIPPED_FIELDS.get(type(value), ())
    names = [field.name for field in fields(value) if field.name not in skipped]
    masked = {name: _redacted(getattr(value, name), is_command=is_command) for name in names}
    if isinstance(value, Finished | PastTurn):
        masked["answer"] = redact_and_say_so(value.answer)
    return replace(value, **masked)


def redacted_request(request: Request) -> Request:
    """Mask the secrets in a request, without hiding any part of a command that a person is asked to approve."""
    is_command = request.kind == "approval" and request.language != "diff"
    masked: Request = _redacted(request, is_command=is_command)
    return masked


class HubClient:
    """Makes the calls of the `Hub` protocol, apart from polls, with redaction and retries."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self.life = secrets.token_hex(8)  # Identifies this run of the bridge's process.
        self.pending_answers: dict[str, asyncio.Future[Answer]] = {}  # By the key of the request.
        self.background_tasks: set[asyncio.Task[None]] = set()

    def in_background(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        """Run `work` in a task, which is cancelled when the bridge closes."""
        task = asyncio.create_task(work)
        self.background_tasks.add(task)
        task.add_done_callback(self.background_tasks.discard)
        return task

    @retry_until_recorded
    async def start(self, start: Start) -> str | None:
        return await self._hub.start(replace(start, permissions=start.permissions and redact(start.permissions)))

    @retry_until_recorded
    async def report(self, report: Report) -> None:
        if not await self._hub.report(await large.run(_redacted, report)):
            log.warning("the hub refused a report, because a newer claim has the session", report=report.event.kind)

    @retry_until_recorded
    async def finish_call(self, result: CallResult) -> None:
        await self._hub.finish_call(await large.run(_redacted, result))

    @retry_until_recorded
    async def mirror(self, watch: Watch, turn: PastTurn) -> int | None:
        return await self._hub.mirror(watch, await large.run(_redacted, turn))

    @retry_until_recorded
    async def set_terminals(self, latest: Callable[[], TerminalStates]) -> None:
        """Send what `latest` returns. It is called again for each try, so that the hub never gets old states."""
        await self._hub.set_terminals(latest())

    @retry_until_recorded
    async def alert(self, alert: Alert) -> None:
        await self._hub.alert(await large.run(_redacted, alert))

    @retry_until_recorded
    async def get_file(self, file: FileRef) -> bytes:
        return await self._hub.get_file(file.id)

    async def put_file(self, name: str, data: bytes) -> FileRef:
        """Upload a file, and return the reference by which a report can name it.

        The data is sent as it is, so the caller must redact any text in it.
        """
        file = FileRef(id=secrets.token_hex(16), name=redact(name))
        await retry_until_recorded(self._hub.put_file)(file, data)
        return file
