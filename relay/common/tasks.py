"""No background task dies unseen."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

import structlog

from relay.errors import RelayError

log = structlog.get_logger()

_LONGEST_WAIT_SECONDS = 5


async def supervised(name: str, work: Callable[[], Awaitable[None]]) -> None:
    """Run `work` until it returns, starting it again after each failure."""
    wait = 0.1
    while True:
        began = time.monotonic()
        try:
            return await work()
        except Exception as error:
            wait = 0.1 if time.monotonic() - began > 60 else min(wait * 2, _LONGEST_WAIT_SECONDS)
            expected = isinstance(error, RelayError)
            log.error("a task failed and will start again", task=name, error=str(error), exc_info=not expected)
        await asyncio.sleep(wait)


async def cancel(tasks: Iterable[asyncio.Task[Any]]) -> None:
    tasks = list(tasks)
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def wait_for(event: asyncio.Event, seconds: float | None) -> bool:
    """Whether the event was set in time."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
