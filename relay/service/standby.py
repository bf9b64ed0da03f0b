"""Run a hub on PostgreSQL: it stands by until it gets the lock, is active while it has it, and stands by again."""

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable

import structlog

from relay.common import tasks
from relay.installation.installation import Installation
from relay.service.reloading import Reloader
from relay.store import postgres  # noqa: F401 (imported first, since its error names the extra to install)
from relay.store.backend import StoreUnavailable
from relay.store.database import Store
from relay.store.hub_lock import keeping_the_lock, wait_for_the_lock
from relay.user_service.notify import Notifier
from relay.web import server

log = structlog.get_logger()


async def _standing_by() -> str:
    return "standing by"


async def run(
    installation: Installation,
    listener: socket.socket,
    notifier: Notifier,
    stopping: asyncio.Event,
    reloader: Reloader,
    run_active: Callable[[Store, asyncio.Event], Awaitable[None]],
) -> None:
    """Alternate between standing by and `run_active`, until the hub is stopped."""
    state = installation.state
    url = installation.config.settings.database_url
    assert url
    if state.database.exists():
        log.warning(f"{state.database} is not used, since `database_url` is set. `relay db copy` moves it there")

    async def apply_settings() -> None:
        installation.update_policy()

    while not stopping.is_set():
        with state.listening(lambda: None):
            async with server.serving(listener, server.standby()), notifier.ready(_standing_by):
                reloading = asyncio.create_task(reloader.run(apply_settings))
                try:
                    store = await wait_for_the_lock(url, stopping)
                finally:
                    await tasks.cancel([reloading])
                if not store:
                    return
        with contextlib.closing(store), contextlib.suppress(StoreUnavailable):
            async with keeping_the_lock(store) as lock_lost:
                await run_active(store, lock_lost)
