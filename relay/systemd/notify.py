"""Telling systemd how the service is doing."""

import asyncio
import contextlib
import itertools
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

from relay.common import tasks

BAD_SET_UP, RESTART = 78, 75  # exit statuses that the unit knows
_STATUS_SECONDS = 10


class Notifier:
    def __init__(self) -> None:
        """The variables leave the environment, or an agent's own programs would speak in our name."""
        self._address = os.environ.pop("NOTIFY_SOCKET", "")
        self._watchdog_seconds = int(os.environ.pop("WATCHDOG_USEC", 0)) / 1e6
        os.environ.pop("WATCHDOG_PID", None)
        self.is_service = bool(self._address)

    def tell(self, *lines: str) -> None:
        if self._address:
            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.setblocking(False)
                abstract = self._address.startswith("@")
                sender.sendto("\n".join(lines).encode(), f"\0{self._address[1:]}" if abstract else self._address)

    @contextlib.asynccontextmanager
    async def ready(self, status: Callable[[], Awaitable[str]]) -> AsyncIterator[None]:
        self.tell("READY=1")
        telling = asyncio.create_task(tasks.supervised("watchdog", partial(self._keep_telling, status)))
        try:
            yield
        finally:
            await tasks.cancel([telling])

    async def _keep_telling(self, status: Callable[[], Awaitable[str]]) -> None:
        """The watchdog is fed only as often as `status` returns."""
        for seconds in itertools.chain([1, 2], itertools.repeat(_STATUS_SECONDS)) if self.is_service else ():
            self.tell(f"STATUS={await status()}", *["WATCHDOG=1"] * bool(self._watchdog_seconds))
            await asyncio.sleep(min(self._watchdog_seconds / 4 or seconds, seconds))
