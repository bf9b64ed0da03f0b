"""Showing each command's state on its message. A mark may be dropped, and never delays a turn or a reply."""

import asyncio
from dataclasses import dataclass

import structlog
from sqlmodel import col, select
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from platforms.base import Mark, Place, Platform, PlatformError, RateLimited, Unreachable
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
    place: Place
    message_id: str | None
    old: str | None
    new: Mark


def _take_due(tx: Transaction, platform: str) -> list[_Change]:
    due = select(Command).where(col(Command.mark_due).is_not(None), col(Command.channel).startswith(f"{platform}:"))
    changes = []
    for command in tx.exec(due.order_by(col(Command.mark_due)).limit(_BATCH)).all():
        place = Place(command.channel, None if command.thread == command.message_id else command.thread)
        changes.append(_Change(place, command.message_id, command.mark, _MARKS[command.state]))
        command.mark, command.mark_due = _MARKS[command.state] if command.message_id else None, None
    return changes


@retry(
    retry=retry_if_exception_type((RateLimited, Unreachable)),
    wait=wait_to_retry,
    stop=stop_after_attempt(3),
    reraise=True,
)
async def _set(platform: Platform, place: Place, message_id: str, mark: Mark, *, on: bool) -> None:
    await platform.mark(place, message_id, mark, on=on)


class Marks:
    def __init__(self, store: Store, name: str, platform: Platform) -> None:
        self._store, self._name, self._platform = store, name, platform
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
            while changes := await self._store.run(_take_due, self._name):
                await asyncio.gather(*map(self._show, changes))

    async def _show(self, change: _Change) -> None:
        if not change.message_id or change.old == change.new:
            return
        try:
            await _set(self._platform, change.place, change.message_id, change.new, on=True)
            if change.old:
                await _set(self._platform, change.place, change.message_id, Mark(change.old), on=False)
        except PlatformError as error:
            log.warning("a reaction was dropped", channel=change.place.channel, error=str(error))
