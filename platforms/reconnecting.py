"""One connection after another, with back-off. The libraries' own loops can wait a quarter of an hour, or for ever."""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Coroutine

from platforms.base import Link, RateLimited, Refused, Unreachable

log = logging.getLogger(__name__)

_TICK_SECONDS = 2
_SLEPT_SECONDS = 10  # a tick this late means that the machine slept
_STABLE_SECONDS = 5
_LONGEST_WAIT_SECONDS = 30


async def keep_connecting(
    service: str, link: Link, connect: Callable[[asyncio.Event], Coroutine[None, None, str]]
) -> None:
    """`connect` sets the event once the service has greeted it, and returns why its connection is over."""
    failures = 0
    while True:
        began, wait, greeted = time.monotonic(), 0.0, asyncio.Event()
        noting = asyncio.create_task(_note_greeting(greeted, link))
        try:
            reason = await _until_sleep(connect(greeted))
        except (Unreachable, Refused, RateLimited) as error:
            reason, wait = str(error), error.retry_after if isinstance(error, RateLimited) else 0
        finally:
            noting.cancel()
            link.up, link.losses = False, link.losses + link.up
        failures = 0 if greeted.is_set() and time.monotonic() - began > _STABLE_SECONDS else failures + 1
        wait = max(wait, min(0.1 * (2 ** min(failures, 10) - 1), _LONGEST_WAIT_SECONDS) * random.uniform(0.5, 1))
        log.warning("not connected to %s: %s; trying again in %.1f s", service, reason, wait)
        await asyncio.sleep(wait)


async def _note_greeting(greeted: asyncio.Event, link: Link) -> None:
    link.up = await greeted.wait()


async def _until_sleep(connection: Coroutine[None, None, str]) -> str:
    task = asyncio.create_task(connection)
    try:
        while not task.done():
            before = time.time()  # the wall clock, since the monotonic one stops with the machine
            await asyncio.wait([task], timeout=_TICK_SECONDS)
            if time.time() - before > _SLEPT_SECONDS:
                return "the machine slept"
        return task.result()
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
