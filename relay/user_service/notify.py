"""Tell systemd how the service is doing, over the sd_notify protocol. launchd has no such protocol."""

import asyncio
import contextlib
import itertools
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

from relay.common import tasks

BAD_SET_UP = 78  # After this exit status, the unit does not restart the service.
RESTART = 75  # After this exit status, the unit restarts the service.
UNDER_LAUNCHD = "RELAY_UNDER_LAUNCHD"  # The launchd agent sets this variable.
_STATUS_SECONDS = 10


class Notifier:
    def __init__(self) -> None:
        """Take the manager's variables out of the environment, so that an agent's programs cannot pass for it."""
        self._address = os.environ.pop("NOTIFY_SOCKET", "")
        self._watchdog_seconds = int(os.environ.pop("WATCHDOG_USEC", 0)) / 1e6
        os.environ.pop("WATCHDOG_PID", None)
        self.is_under_launchd = bool(os.environ.pop(UNDER_LAUNCHD, ""))
        self.is_service = bool(self._address) or self.is_under_launchd

    def tell(self, *lines: str) -> None:
        if self._address:
            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.setblocking(False)
                is_abstract = self._address.startswith("@")
                address = f"\0{self._address[1:]}" if is_abstract else self._address
                sender.sendto("\n".join(lines).encode(), address)

    @contextlib.asynccontextmanager
    async def ready(self, status: Callable[[], Awaitable[str]]) -> AsyncIterator[None]:
        """Report that the service is ready, and keep reporting its status while the block runs."""
        self.tell("READY=1")
        telling = asyncio.create_task(tasks.supervised("watchdog", partial(self._keep_telling, status)))
        try:
            yield
        finally:
            await tasks.cancel([telling])

    async def _keep_telling(self, status: Callable[[], Awaitable[str]]) -> None:
        """Send the status again and again. The watchdog is fed only when `status` returns, so a hang is noticed."""
        if not self._address:
            return
        for seconds in itertools.chain([1, 2], itertools.repeat(_STATUS_SECONDS)):
            line = f"STATUS={await status()}"
            if self._watchdog_seconds:
                self.tell(line, "WATCHDOG=1")
                await asyncio.sleep(min(seconds, self._watchdog_seconds / 4))
            else:
                self.tell(line)
                await asyncio.sleep(seconds)
