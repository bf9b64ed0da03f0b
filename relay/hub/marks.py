"""Showing each command's state on its message. A mark may be dropped, and never delays a turn or a reply."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

import structlog
from sqlmodel import col, select
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from platforms.base import Mark, Platform, PlatformError, RateLimited, Unreachable
from relay.addresses import platform_of
from relay.hub.sending import wait_to_retry
from relay.store.database import Store, Topic, Transaction
from relay.store.tables import Command, State

log = structlog.get_logger()

# Reactions have low rate limits. After this pause a quick turn needs one call, not five.
_GATHER_SECONDS = 0.3
_BATCH = 10
_MARKS = {
    State.QUEUED: Mark.QUEUED,
    State.CLAIMED: Mark.QUEUED,
    State.RUNNING: Mark.WORKING,
    State.COMPLETED: Mark.DONE,
    State.FAILED: Mark.FAILED,
    State.INTERRUPTED: Mark.STOPPED,
    State.CANCELLED: Mark.STOPPED,
    State.HELD: Mark.UNDECIDED,
    State.UNCERTAIN: Mark.UNDECIDED,
}


@dataclass(frozen=True, slots=True)
class _Change:
    channel: str
    message_id: str | None
    old: str | None
    new: Mark


def _take_due(tx: Transaction) -> list[_Change]:
    query = select(Command).where(col(Command.mark_due).is_not(None)).order_by(col(Command.mark_due)).limit(_BATCH)
    changes = []
    for command in tx.exec(query).all():
        changes.append(_Change(command.channel, command.message_id, command.mark, _MARKS[command.state]))
        command.mark, command.mark_due = _MARKS[command.state] if command.message_id else None, None
    return changes


@retry(
    retry=retry_if_exception_type((RateLimited, Unreachable)),
    wait=wait_to_retry,
    stop=stop_after_attempt(3),
    reraise=True,
)
async def _set(platform: Platform, channel: str, message_id: str, mark: Mark, *, on: bool) -> None:
    await platform.mark(channel, message_id, mark, on=on)


class Marks:
    def __init__(self, store: Store, platforms: Mapping[str, Platform]) -> None:
        self._store, self._platforms = store, platforms
        self._changed = store.watch(Topic.MARKS)
        self._showing = asyncio.Lock()

    async def run(self) -> None:
        while True:
            self._changed.clear()
            await self.flush()
            await self._changed.wait()
            await asyncio.sleep(_GATHER_SECONDS)

    async def flush(self) -> None:
        async with self._showing:
            while changes := await self._store.run(_take_due):
                await asyncio.gather(*map(self._show, changes))

    async def _show(self, change: _Change) -> None:
        platform = self._platforms.get(platform_of(change.channel))
        if not (platform and change.message_id) or change.old == change.new:
            return
        try:
            await _set(platform, change.channel, change.message_id, change.new, on=True)
            if change.old:
                await _set(platform, change.channel, change.message_id, Mark(change.old), on=False)
        except PlatformError as error:
            log.warning("a reaction was dropped", channel=change.channel, error=str(error))
