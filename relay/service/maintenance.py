"""What the service does for itself: saying how it is, ending hourly holds and lapsed leases, and pruning."""

import asyncio

from relay.common import tasks
from relay.hub.admin import clock_repair, overview, retention
from relay.hub.core import clocks
from relay.hub.dispatch import results
from relay.hub.features.teams import brakes
from relay.room import retention as rooms
from relay.store.backend import StoreUnavailable
from relay.store.database import Topic
from relay.web.calls import Relay

_PRUNE_SECONDS, _RELEASE_SECONDS = 3600, 30


async def status(relay: Relay) -> str:
    """A store that answers with an error is alive: a restart would lose the answers that wait for it."""
    try:
        work = await relay.store.run(overview.summary)
    except StoreUnavailable:
        work = "the database cannot be written"
    links = [f"{name} {'connected' if link.up else 'not connected'}" for name, link in relay.links.items()]
    return "; ".join([*["stopping"] * relay.stopping.is_set(), *links, work])


async def keep_releasing(relay: Relay) -> None:
    while True:
        await relay.store.run(clock_repair.correct_timers)
        await relay.store.run(brakes.release_due)
        await asyncio.sleep(_RELEASE_SECONDS)


async def keep_ending_lapsed(relay: Relay) -> None:
    with relay.store.watching(Topic.LAPSES) as changed:
        while True:
            changed.clear()
            await tasks.wait_for(changed, min(await relay.store.run(results.end_lapsed), _PRUNE_SECONDS))


async def keep_pruning(relay: Relay) -> None:
    keep = relay.installation.config.settings.retention
    while True:
        for prune, seconds in (
            (retention.prune_texts, keep.text),
            (retention.prune_streams, min(keep.streams, keep.text)),
            (rooms.prune, keep.text),
            (retention.prune_records, keep.records),
        ):
            now = min(map(clocks.now_on, relay.platforms.values()))  # a clock that is ahead must delete nothing early
            while await relay.store.run(prune, now - seconds):
                pass
        await asyncio.sleep(min(_PRUNE_SECONDS, max(min(keep.text, keep.streams, keep.records), 1)))
