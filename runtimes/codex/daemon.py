"""Reaching the daemon in which plain `codex` runs its sessions. It is the user's: we never start or stop it."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from pathlib import Path

from runtimes.base import AgentLost, Blocked, Cause, Terminal
from runtimes.codex.server import AppServer
from runtimes.jsonrpc import RpcError
from runtimes.records import Json

_ANSWER_SECONDS = 5
_NEEDED = ("thread/queue/add", "thread/queue/start", "thread/queue/delete")
_UNREACHED = "Codex's daemon does not answer, so this runs in a process of the relay's, and shows in no terminal."


class _Socket:
    def __init__(self) -> None:
        self._outgoing = asyncio.Queue[Json]()
        self._held = contextlib.AsyncExitStack()

    async def connect(self, path: Path) -> None:
        import aiohttp  # slow to import, and most `relay` commands have no use for it

        http = await self._held.enter_async_context(aiohttp.ClientSession(connector=aiohttp.UnixConnector(str(path))))
        try:
            self._socket = await self._held.enter_async_context(http.ws_connect("http://localhost/", max_msg_size=0))
        except aiohttp.ClientError:
            raise self.loss() from None
        self._held.callback(asyncio.create_task(self._write()).cancel)

    def send(self, message: Json) -> None:
        self._outgoing.put_nowait(message)

    async def _write(self) -> None:
        while message := await self._outgoing.get():
            with contextlib.suppress(ConnectionError):
                await self._socket.send_json(message)

    async def messages(self) -> AsyncIterator[Json]:
        async for frame in self._socket:
            if isinstance(frame.data, str):
                yield frame.json()

    def loss(self) -> AgentLost:
        return AgentLost("Codex's daemon has gone away")

    async def stop(self) -> None:
        await asyncio.sleep(0)  # for the writer
        await self._held.aclose()

    kill = stop


class Daemon:
    def __init__(self) -> None:
        self._sockets: set[_Socket] = set()
        self.unreached = self._told = False

    def news(self) -> str:
        """Once each time that it stops answering."""
        news, self._told = _UNREACHED * (self.unreached and not self._told), self.unreached
        return news

    async def holding(self, reference: str) -> AppServer | None:
        """A connection of its own, which `leave` ends. None unless the daemon has the session."""
        home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
        path = (home / "app-server-control" / "app-server-control.sock").resolve()
        if not path.exists():
            self.unreached = False
            return None
        self._sockets.add(socket := _Socket())
        server = None
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                server = await self._join(socket, path, reference)
            self.unreached = self._told = False
        except (AgentLost, TimeoutError, RpcError):
            self.unreached = True
        finally:
            if not server:
                await self._close(socket)
        return server

    async def _join(self, socket: _Socket, path: Path, reference: str) -> AppServer | None:
        await socket.connect(path)
        await (server := AppServer(socket, shared=True)).greet()
        if reference not in (await server.call("thread/loaded/list"))["data"]:
            return None
        for method in _NEEDED:
            try:
                await server.call(method)  # with no arguments it does nothing, but its refusal tells
            except RpcError as error:
                if "unknown variant" in str(error):
                    why = f"Codex's daemon has the session, but cannot share it: it lacks `{method}`. Update Codex."
                    raise Blocked(Cause.BUSY, why, Terminal()) from None
        return server

    async def leave(self, server: AppServer) -> None:
        assert isinstance(server.process, _Socket)
        await self._close(server.process)

    async def close(self) -> None:
        await asyncio.gather(*map(self._close, list(self._sockets)))

    async def _close(self, socket: _Socket) -> None:
        self._sockets.discard(socket)
        await socket.stop()
