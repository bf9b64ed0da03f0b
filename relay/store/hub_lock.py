"""Takes and keeps the PostgreSQL lock that makes a hub the active one. Hubs without it stand by."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

import psycopg
import structlog

from relay.common import tasks
from relay.store.backend import StoreUnavailable
from relay.store.database import Store, Topic
from relay.store.postgres import CONNECT_OPTIONS, NOTIFY_CHANNEL, SILENCE_SECONDS, Postgres

log = structlog.get_logger()

_HEARTBEAT_SECONDS = 1
# A hub that hears nothing must have stopped before the server gives its lock to another.
_GIVE_UP_AFTER_SECONDS = SILENCE_SECONDS - 3


async def wait_for_the_lock(url: str, stopping: asyncio.Event) -> Store | None:
    """Try for the lock until this hub has it, and return its store. Return None if `stopping` is set first."""
    logged_reason = ""
    while not stopping.is_set():
        try:
            return await asyncio.to_thread(Store, Postgres(url, as_hub=True))
        except StoreUnavailable as error:
            if str(error) != logged_reason:
                logged_reason = str(error)
                log.warning(f"standing by. {logged_reason}")
        await tasks.wait_for(stopping, _HEARTBEAT_SECONDS)
    return None


@contextlib.asynccontextmanager
async def keeping_the_lock(store: Store) -> AsyncIterator[asyncio.Event]:
    """Keep the lock's connection alive during the block. Yield an event that is set once the lock may be lost."""
    backend = store.backend
    assert isinstance(backend, Postgres)
    lost = asyncio.Event()

    async def heartbeat() -> None:
        while not backend.is_lost:
            with contextlib.suppress(StoreUnavailable):
                await store.run(lambda tx: None)
            await asyncio.sleep(_HEARTBEAT_SECONDS)

    async def watch() -> None:
        while not backend.is_lost and time.monotonic() - backend.last_answer_at < _GIVE_UP_AFTER_SECONDS:
            await asyncio.sleep(0.1)
        log.error("this hub has lost its lock on the database, and stops acting")
        backend.hang_up()
        lost.set()

    backend.last_answer_at = time.monotonic()
    running = [asyncio.create_task(work) for work in (heartbeat(), watch(), _listen(store, backend.url))]
    try:
        yield lost
    finally:
        await tasks.cancel(running)


async def _listen(store: Store, url: str) -> None:
    """Wake every worker when the CLI, on any machine, changes the database, or when a notice may have been missed."""
    while True:
        with contextlib.suppress(psycopg.OperationalError):
            async with await psycopg.AsyncConnection.connect(url, autocommit=True, **CONNECT_OPTIONS) as connection:
                await connection.execute(f"LISTEN {NOTIFY_CHANNEL}")
                store.wake(*Topic)
                async for _ in connection.notifies():
                    store.wake(*Topic)
        store.wake(*Topic)
        await asyncio.sleep(_HEARTBEAT_SECONDS)
