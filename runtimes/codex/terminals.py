"""Keep one connection to the user's daemon whenever it is running, to see the open terminals."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from runtimes.base import AgentLost, OpenTerminal
from runtimes.codex import home
from runtimes.jsonrpc import RpcError

if TYPE_CHECKING:
    from runtimes.codex.daemon import Daemon
    from runtimes.codex.observer import Observer

_LOOK_SECONDS = 1
_LONGEST_RETRY_SECONDS = 60


def _socket_identity() -> tuple[int, int] | None:
    """Return a value that changes whenever a daemon starts, or None if there is no socket."""
    try:
        status = home.daemon_socket().stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


class DaemonTerminals:
    """The terminals whose sessions run in the daemon."""

    def __init__(self, get_daemon: Callable[[], "Daemon"]) -> None:
        self._get_daemon = get_daemon
        self._observer: Observer | None = None

    def is_waiting(self, reference: str) -> bool:
        """Return whether the session is known to be waiting for a person's answer."""
        terminal = self._observer.terminals.get(reference) if self._observer else None
        return terminal is not None and terminal.state == "waiting"

    def has_moved(self, reference: str, file: str) -> bool:
        """Return whether the session is known to be in another file now."""
        return self._observer is not None and self._observer.last_known_file(reference) not in (None, file)

    async def file_of(self, reference: str) -> str | None:
        """Return the file of an open terminal's session. Asking the daemon saves starting a process."""
        if self._observer and reference in self._observer.terminals:
            with contextlib.suppress(AgentLost, RpcError):
                return (await self._observer.client.read_thread(reference)).file
        return None

    async def observe(self, on_change: Callable[[Sequence[OpenTerminal]], None]) -> None:
        """Report the open terminals whenever they change, until cancelled."""
        last_socket = None
        retry_at, retry_seconds = 0.0, _LOOK_SECONDS
        while True:
            socket = _socket_identity()
            if socket != last_socket:
                last_socket, retry_at, retry_seconds = socket, 0, _LOOK_SECONDS
            # The daemon labels all its sessions with the name of its first client, so let a terminal connect first.
            if socket and time.monotonic() >= retry_at and home.may_have_open_sessions():
                await self._observe_while_connected(on_change)
                # A daemon that was killed leaves its socket behind.
                retry_at = time.monotonic() + retry_seconds
                retry_seconds = min(retry_seconds * 2, _LONGEST_RETRY_SECONDS)
            await asyncio.sleep(_LOOK_SECONDS)

    async def _observe_while_connected(self, on_change: Callable[[Sequence[OpenTerminal]], None]) -> None:
        from runtimes.codex.observer import Observer, StatusClient

        daemon = self._get_daemon()
        try:
            with contextlib.suppress(AgentLost, RpcError):
                async with daemon.connection(StatusClient) as client:
                    self._observer = Observer(daemon, client, on_change)
                    await self._observer.run()
            if self._observer and self._observer.terminals:
                on_change([])
        finally:
            self._observer = None
