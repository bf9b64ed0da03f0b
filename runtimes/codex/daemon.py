"""Connect to the daemon in which plain `codex` runs its sessions.

The daemon is the user's, so the relay never starts or stops it.
"""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from pathlib import Path

from runtimes.base import AgentLost, Blocked, Cause, Terminal
from runtimes.codex.records import PARSER
from runtimes.codex.records.responses import LoadedThreads
from runtimes.codex.server import AppServer
from runtimes.jsonrpc import RpcError
from runtimes.process import Unreadable, parse_line
from runtimes.records import Json

_ANSWER_SECONDS = 5
_REQUIRED_METHODS = ("thread/queue/add", "thread/queue/start", "thread/queue/delete")
_UNREACHABLE = "Codex's daemon does not answer, so this runs in a process of the relay's, and shows in no terminal."


class _Socket:
    """A JSON-RPC transport over the daemon's WebSocket."""

    def __init__(self) -> None:
        self._outgoing = asyncio.Queue[Json]()
        self._resources = contextlib.AsyncExitStack()

    async def connect(self, path: Path) -> None:
        import aiohttp  # slow to import, and most `relay` commands have no use for it

        http = await self._resources.enter_async_context(
            aiohttp.ClientSession(connector=aiohttp.UnixConnector(str(path)))
        )
        try:
            self._socket = await self._resources.enter_async_context(
                http.ws_connect("http://localhost/", max_msg_size=0)
            )
        except aiohttp.ClientError:
            raise self.loss() from None
        self._resources.callback(asyncio.create_task(self._write()).cancel)

    def send(self, message: Json) -> None:
        self._outgoing.put_nowait(message)

    async def _write(self) -> None:
        while message := await self._outgoing.get():
            with contextlib.suppress(ConnectionError):
                await self._socket.send_json(message)

    async def messages(self) -> AsyncIterator[Json | Unreadable]:
        async for frame in self._socket:
            if isinstance(frame.data, str):
                message = parse_line(frame.data.encode())
                if isinstance(message, Unreadable):
                    PARSER.malformed("WebSocket frame", "it is not a JSON object")
                yield message

    def loss(self) -> AgentLost:
        return AgentLost("Codex's daemon has gone away")

    async def stop(self) -> None:
        await asyncio.sleep(0)  # let the writer send what is queued
        await self._resources.aclose()

    kill = stop


class Daemon:
    """The relay's connections to Codex's daemon."""

    def __init__(self) -> None:
        self._sockets: set[_Socket] = set()
        self._is_unreachable = self._has_warned = False

    def take_warning(self) -> str:
        """Return a warning for chat, once for each time that the daemon stops answering."""
        is_new = self._is_unreachable and not self._has_warned
        self._has_warned = self._is_unreachable
        return _UNREACHABLE if is_new else ""

    async def connect_if_loaded(self, reference: str) -> AppServer | None:
        """Return a new connection if the daemon has this session open, or else None. `leave` closes it."""
        home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
        path = (home / "app-server-control" / "app-server-control.sock").resolve()
        if not path.exists():
            self._is_unreachable = False
            return None
        socket = _Socket()
        self._sockets.add(socket)
        server = None
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                server = await self._join(socket, path, reference)
            self._is_unreachable = self._has_warned = False
        except (AgentLost, TimeoutError, RpcError):
            self._is_unreachable = True
        finally:
            if not server:
                await self._close(socket)
        return server

    async def _join(self, socket: _Socket, path: Path, reference: str) -> AppServer | None:
        await socket.connect(path)
        server = AppServer(socket, shared=True)
        await server.initialize()
        if reference not in (await server.fetch("thread/loaded/list", LoadedThreads)).data:
            return None
        for method in _REQUIRED_METHODS:
            try:
                await server.call(method)  # without arguments it does nothing, but the error shows if it exists
            except RpcError as error:
                if "unknown variant" in str(error):
                    message = f"Codex's daemon has the session, but cannot share it: it lacks `{method}`. Update Codex."
                    raise Blocked(Cause.BUSY, message, Terminal()) from None
        return server

    async def leave(self, server: AppServer) -> None:
        assert isinstance(server.transport, _Socket)
        await self._close(server.transport)

    async def close(self) -> None:
        await asyncio.gather(*map(self._close, list(self._sockets)))

    async def _close(self, socket: _Socket) -> None:
        self._sockets.discard(socket)
        await socket.stop()
