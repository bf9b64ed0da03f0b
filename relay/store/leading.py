"""Being the one active hub on a PostgreSQL database, or standing by."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

import psycopg
import structlog

from relay.common import tasks
from relay.store.backend import StoreUnavailable
from relay.store.database import Store, Topic
from relay.store.postgres import CHANNEL, CONNECTING, SILENCE_SECONDS, Postgres

log = structlog.get_logger()

_BEAT_SECONDS = 1
_LONGEST_SILENCE = SILENCE_SECONDS - 3  # so that this hub has stopped before the server gives its lock to another


async def wait_for_the_lock(url: str, stopping: asyncio.Event) -> Store | None:
    said = ""
    while not stopping.is_set():
        try:
            return await asyncio.to_thread(Store, Postgres(url, as_hub=True))
        except StoreUnavailable as why:
            if said != (said := str(why)):
                log.warning(f"standing by. {said}")
        await tasks.wait_for(stopping, _BEAT_SECONDS)
    return None


@contextlib.asynccontextmanager
async def keeping_the_lock(store: Store) -> AsyncIterator[asyncio.Event]:
    """The event is set once the lock is lost, or may be."""
    backend, lost = store.backend, asyncio.Event()
    assert isinstance(backend, Postgres)

    async def beat() -> None:
        while not backend.is_lost:
            with contextlib.suppress(StoreUnavailable):
                await store.run(lambda tx: None)
            await asyncio.sleep(_BEAT_SECONDS)

    async def watch() -> None:
        while not backend.is_lost and time.monotonic() - backend.heard_at < _LONGEST_SILENCE:
            await asyncio.sleep(0.1)
        log.error("this hub has lost its lock on the database, and stops acting")
        backend.hang_up()
        lost.set()

    backend.heard_at = time.monotonic()
    running = [asyncio.create_task(work) for work in (beat(), watch(), _listen(store, backend.url))]
    try:
        yield lost
    finally:
        await tasks.cancel(running)


async def _listen(store: Store, url: str) -> None:
    """For changes by the CLI, on any machine."""
    while True:
        with contextlib.suppress(psycopg.OperationalError):
            async with await psycopg.AsyncConnection.connect(url, autocommit=True, **CONNECTING) as connection:
                await connection.execute(f"LISTEN {CHANNEL}")
                store.wake(*Topic)
                async for _ in connection.notifies():
                    store.wake(*Topic)
        store.wake(*Topic)
        await asyncio.sleep(_BEAT_SECONDS)
