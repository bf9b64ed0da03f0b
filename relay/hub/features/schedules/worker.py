"""The task that starts schedules' runs, and asks the platforms for the time zones of new schedules' authors."""

import asyncio
import math
from collections.abc import Mapping

import structlog
from sqlmodel import select

from platforms.base import KnowsTimeZones, Place, Platform, PlatformError
from relay.common import tasks
from relay.config.addresses import platform_of
from relay.errors import RelayError
from relay.hub import outbox
from relay.hub.core import notices
from relay.hub.core.access import Policy
from relay.hub.features.schedules import managing, reading, running
from relay.store.database import Store, Topic, Transaction
from relay.store.tables import Schedule

log = structlog.get_logger()

_LOOK_UP_SECONDS = 5
_LONGEST_SLEEP_SECONDS = 30  # A timer stands still while the machine sleeps, and the clock does not.
RELAYS_ZONE = "That is the relay's own time zone. For another, end the time with its name, such as `Europe/Berlin`."


async def run(store: Store, policy: Policy, platforms: Mapping[str, Platform]) -> None:
    with store.watching(Topic.SCHEDULES) as changed:
        while True:
            changed.clear()
            for schedule_id, author in await store.run(_without_a_zone):
                zone = await _zone_of(platforms.get(platform_of(author)), author)
                await store.run(_confirm, schedule_id, zone)
            seconds = await store.run(running.run_due, policy)
            await tasks.wait_for(changed, None if seconds == math.inf else min(seconds, _LONGEST_SLEEP_SECONDS))


def _without_a_zone(tx: Transaction) -> list[tuple[int, str]]:
    return [(each.id, each.author) for each in tx.exec(select(Schedule).where(Schedule.zone == ""))]


async def _zone_of(platform: Platform | None, person: str) -> str:
    if not isinstance(platform, KnowsTimeZones):
        return ""
    try:
        async with asyncio.timeout(_LOOK_UP_SECONDS):
            return reading.known_zone(await platform.time_zone(person))
    except (PlatformError, TimeoutError) as error:
        log.warning("a person's time zone was not found", error=str(error))
        return ""


def _confirm(tx: Transaction, schedule_id: int, zone: str) -> None:
    if not (schedule := tx.get(Schedule, schedule_id)):  # Its room has been deleted.
        return
    place, label = Place(schedule.channel, schedule.thread), schedule.binding.name
    try:
        managing.begin(tx, schedule, zone or reading.machines_zone())
    except RelayError as error:
        outbox.say(tx, place, label, str(error), ping=schedule.author)
        tx.delete(schedule)
    else:
        outbox.say(
            tx, place, label, notices.paragraphs(managing.confirmation(tx, schedule), "" if zone else RELAYS_ZONE)
        )
