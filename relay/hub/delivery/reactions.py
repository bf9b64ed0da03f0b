"""Shows each command's state as a reaction on its message. A reaction never delays a turn or a reply."""

import asyncio
from dataclasses import dataclass

import structlog
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from platforms.base import Mark, Place, Platform, PlatformError, RateLimited, Reacts, Unreachable
from relay.hub.delivery.sending import wait_to_retry
from relay.store.database import Store, Topic, Transaction
from relay.store.queries import reactions as queries
from relay.store.tables import State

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
    command_id: int
    due_since: float
    place: Place
    message_id: str | None
    old: str | None
    new: Mark


def _take_due(tx: Transaction, platform: str) -> list[_Change]:
    """Return a batch of changes to make, and record them as made. A reaction is tried once, and then dropped."""
    changes = []
    for due in queries.due_on(tx, platform, _BATCH):
        new = _MARKS[State(due.state)]
        is_top_level = due.thread == due.message_id
        place = Place(due.channel, None if is_top_level else due.thread)
        changes.append(_Change(due.command_id, due.since, place, due.message_id, old=due.shown, new=new))
        queries.mark_shown(tx, due.command_id, new if due.message_id else None)
    return changes


def _record_done(tx: Transaction, changes: list[_Change]) -> None:
    """A reaction stays due until its calls have ended, so that the store shows whether any work is left."""
    for change in changes:
        queries.mark_done(tx, change.command_id, change.due_since)


@retry(
    retry=retry_if_exception_type((RateLimited, Unreachable)),
    wait=wait_to_retry,
    stop=stop_after_attempt(3),
    reraise=True,
)
async def _set(platform: Reacts, place: Place, message_id: str, mark: Mark, *, on: bool) -> None:
    await platform.mark(place, message_id, mark, on=on)


class Reactions:
    def __init__(self, store: Store, name: str, platform: Platform) -> None:
        self._store, self._name, self._platform = store, name, platform
        self._changed = store.watch(Topic.REACTIONS)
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
                await self._store.run(_record_done, changes)

    async def _show(self, change: _Change) -> None:
        if not isinstance(self._platform, Reacts) or not change.message_id or change.old == change.new:
            return
        try:
            await _set(self._platform, change.place, change.message_id, change.new, on=True)
            if change.old:
                await _set(self._platform, change.place, change.message_id, Mark(change.old), on=False)
        except PlatformError as error:
            log.warning("a reaction was dropped", channel=change.place.channel, error=str(error))
