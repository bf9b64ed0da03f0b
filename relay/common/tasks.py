"""Helps with asyncio tasks: restarting one that fails, cancelling several, and waiting with a timeout."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

import structlog

from relay.errors import RelayError

log = structlog.get_logger()

_FIRST_WAIT_SECONDS = 0.1
_LONGEST_WAIT_SECONDS = 5
_HEALTHY_AFTER_SECONDS = 60  # A task that has run this long starts again with the shortest wait.


async def supervised(name: str, work: Callable[[], Awaitable[None]]) -> None:
    """Run `work` until it returns. After each failure, log the error and start it again, waiting longer each time."""
    wait = _FIRST_WAIT_SECONDS
    while True:
        began = time.monotonic()
        try:
            return await work()
        except Exception as error:
            was_healthy = time.monotonic() - began > _HEALTHY_AFTER_SECONDS
            wait = _FIRST_WAIT_SECONDS if was_healthy else min(wait * 2, _LONGEST_WAIT_SECONDS)
            is_expected = isinstance(error, RelayError)
            log.error("a task failed and will start again", task=name, error=str(error), exc_info=not is_expected)
        await asyncio.sleep(wait)


async def cancel(tasks: Iterable[asyncio.Task[Any]]) -> None:
    """Cancel tasks and wait for them to end. Their results and errors are discarded."""
    tasks = list(tasks)
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def wait_for(event: asyncio.Event, seconds: float | None) -> bool:
    """Wait up to `seconds` for an event, and return whether it is set."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
