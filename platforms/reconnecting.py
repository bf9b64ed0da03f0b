"""Reconnects to a chat service, with back-off.

The chat libraries' own loops are not used, since they can wait for a quarter of an hour, or for ever.
"""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Coroutine

from platforms.base import Link, RateLimited, Refused, Unreachable

log = logging.getLogger(__name__)

_TICK_SECONDS = 2
_SLEPT_SECONDS = 10  # A tick this late means that the machine slept.
_STABLE_SECONDS = 5
_LONGEST_WAIT_SECONDS = 30


async def keep_connecting(
    service: str, link: Link, connect: Callable[[asyncio.Event], Coroutine[None, None, str]]
) -> None:
    """Call `connect` again whenever its connection ends, and keep `link` up to date, until cancelled.

    `connect` sets its event once the service has greeted it, and returns the reason why the connection ended.
    """
    failures = 0
    while True:
        began = time.monotonic()
        retry_after = 0.0
        greeted = asyncio.Event()
        noting = asyncio.create_task(_note_greeting(greeted, link))
        try:
            reason = await _until_sleep(connect(greeted))
        except RateLimited as error:
            reason, retry_after = str(error), error.retry_after
        except (Unreachable, Refused) as error:
            reason = str(error)
        finally:
            noting.cancel()
            if link.up:
                link.losses += 1
            link.up = False
        was_stable = greeted.is_set() and time.monotonic() - began > _STABLE_SECONDS
        failures = 0 if was_stable else failures + 1
        backoff = min(0.1 * (2 ** min(failures, 10) - 1), _LONGEST_WAIT_SECONDS)
        wait = max(retry_after, backoff * random.uniform(0.5, 1))
        log.warning("not connected to %s: %s; trying again in %.1f s", service, reason, wait)
        await asyncio.sleep(wait)


async def _note_greeting(greeted: asyncio.Event, link: Link) -> None:
    link.up = await greeted.wait()


async def _until_sleep(connection: Coroutine[None, None, str]) -> str:
    """Run a connection, and return why it ended. End it if the machine has slept, since it is then probably dead."""
    task = asyncio.create_task(connection)
    try:
        while not task.done():
            before = time.time()  # The monotonic clock would stop while the machine sleeps.
            await asyncio.wait([task], timeout=_TICK_SECONDS)
            if time.time() - before > _SLEPT_SECONDS:
                return "the machine slept"
        return task.result()
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
