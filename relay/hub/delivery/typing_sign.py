"""Shows the bot as typing in the thread of each turn that is working. Nothing else ever waits for this."""

import asyncio
import time

import structlog

from platforms.base import Place, PlatformError, RateLimited, Refused, ShowsTyping
from relay.hub import outbox
from relay.hub.bindings import turn_states
from relay.store.database import Store, Topic, Transaction

log = structlog.get_logger()

_AFTER_SECONDS = 2  # A shorter turn shows nothing, so no thread is made merely to type in it.
_LOOK_SECONDS = 1
_RENEW_AT = 0.7  # The sign is renewed once this share of its time has passed.


def _working(tx: Transaction, platform: str) -> dict[Place, float]:
    """Return each thread in which a turn is working, with the seconds for which that turn has run."""
    return {
        outbox.place_of(command): tx.now - (command.started_at or tx.now)
        for command in turn_states.running_on(tx, platform)
        if outbox.real_thread(command.thread) and turn_states.of(tx, command) == turn_states.WORKING
    }


class TypingSign:
    """Keeps the sign up on one platform."""

    def __init__(self, store: Store, name: str, platform: ShowsTyping) -> None:
        self._store = store
        self._name = name
        self._platform = platform
        self._next_at: dict[Place, float] = {}  # By the monotonic clock.

    async def run(self) -> None:
        """Renew the signs until cancelled. While no turn works, this only waits for a change."""
        with self._store.watching(Topic.VIEWS) as changed:
            while True:
                changed.clear()
                working = await self._store.run(_working, self._name)
                self._next_at = {place: at for place, at in self._next_at.items() if place in working}
                due = [
                    place
                    for place, seconds in working.items()
                    if seconds >= _AFTER_SECONDS and self._next_at.get(place, 0) <= time.monotonic()
                ]
                pauses = await asyncio.gather(*map(self._show, due))
                if not working:
                    await changed.wait()
                await asyncio.sleep(max([_LOOK_SECONDS, *pauses]))

    async def _show(self, place: Place) -> float:
        """Show the sign once. Return the seconds for which the platform wants no more calls."""
        lasts = self._platform.typing_seconds
        self._next_at[place] = time.monotonic() + lasts * _RENEW_AT
        try:
            async with asyncio.timeout(lasts):
                await self._platform.show_typing(place)
        except RateLimited as error:
            return error.retry_after
        except Refused as error:
            log.info("the bot may not show that it is typing", channel=place.channel, error=str(error))
            self._next_at[place] = float("inf")
        except (PlatformError, TimeoutError) as error:
            log.debug("the sign of typing was not shown", channel=place.channel, error=str(error))
        return 0
