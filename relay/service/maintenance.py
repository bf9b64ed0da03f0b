"""Do the hub's periodic work: its status, hourly holds, reminders, expired leases, and pruning."""

import asyncio
import sqlite3
from pathlib import Path

import structlog

from relay.common import tasks
from relay.hub.admin import clock_repair, overview, retention
from relay.hub.core import clocks
from relay.hub.dispatch import results
from relay.hub.features.budgets import enforcing as budgets
from relay.hub.features.reminders import due as reminders
from relay.hub.features.teams import brakes
from relay.hub.queue import long_wait
from relay.room import retention as rooms
from relay.store import shrinking
from relay.store.backend import StoreUnavailable
from relay.store.database import Topic
from relay.web.calls import Relay

log = structlog.get_logger()

_PRUNE_SECONDS = 3600
_RELEASE_SECONDS = 30


async def status(relay: Relay) -> str:
    """Return one line of status for systemd, which also feeds its watchdog.

    A store that answers with an error counts as alive, since a restart would lose the answers that wait for it.
    """
    try:
        work = await relay.store.run(overview.summary)
    except StoreUnavailable:
        work = "the database cannot be written"
    parts = ["stopping"] if relay.stopping.is_set() else []
    parts += [f"{name} {'connected' if link.up else 'not connected'}" for name, link in relay.links.items()]
    return "; ".join([*parts, work])


async def keep_releasing(relay: Relay) -> None:
    """Keep correcting timers after a jump of the clock, and releasing commands whose hour or budget has room."""
    while True:
        await relay.store.run(clock_repair.correct_timers)
        await relay.store.run(brakes.release_due)
        await relay.store.run(budgets.release_those_with_room)
        await asyncio.sleep(_RELEASE_SECONDS)


async def keep_reminding(relay: Relay) -> None:
    """Keep reminding people of what has waited too long for them, and explaining their own long waits."""
    policy = relay.dispatch.policy
    while True:
        await asyncio.sleep(min(_RELEASE_SECONDS, max(policy.remind_after / 4, 0.1)))
        await relay.store.run(reminders.remind, policy)
        await relay.store.run(long_wait.tell)


async def keep_ending_lapsed(relay: Relay) -> None:
    """Keep ending the expired leases of external workers."""
    with relay.store.watching(Topic.LAPSES) as changed:
        while True:
            changed.clear()
            seconds_to_next = await relay.store.run(results.end_lapsed)
            await tasks.wait_for(changed, min(seconds_to_next, _PRUNE_SECONDS))


async def keep_pruning(relay: Relay) -> None:
    """Keep deleting what is older than its retention period, one batch at a time."""
    while True:
        keep = relay.installation.config.settings.retention
        for prune, seconds in (
            (retention.prune_texts, keep.text),
            (retention.prune_streams, min(keep.streams, keep.text)),
            (rooms.prune, keep.text),
            (retention.prune_records, keep.records),
        ):
            now = min(map(clocks.now_on, relay.platforms.values()))  # A clock that is ahead must delete nothing early.
            while await relay.store.run(prune, now - seconds):
                pass
        if not relay.installation.config.settings.database_url:
            await _give_space_back(relay.installation.state.database)
        shortest = min(keep.text, keep.streams, keep.records)
        await asyncio.sleep(min(_PRUNE_SECONDS, max(shortest, 1)))


async def _give_space_back(database: Path) -> None:
    try:
        while await asyncio.to_thread(shrinking.shrink, database):
            pass
    except sqlite3.OperationalError as error:
        log.info("the database will be shrunk later", error=str(error))
