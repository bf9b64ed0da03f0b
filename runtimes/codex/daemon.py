"""Connect to the daemon in which plain `codex` runs its sessions.

The daemon is the user's, so the relay never starts or stops it.
"""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator, Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from runtimes.base import AgentLost, Blocked, Cause, Terminal
from runtimes.codex.home import daemon_socket, may_have_open_sessions
from runtimes.codex.records import PARSER
from runtimes.codex.records.responses import LoadedThreads
from runtimes.codex.server import AppServer
from runtimes.jsonrpc import RpcError, Transport
from runtimes.process import Unreadable, parse_line
from runtimes.records import Json

Client = TypeVar("Client", bound=AppServer)

_ANSWER_SECONDS = 5
_ANSWER_TAKES_EFFECT_SECONDS = 3
_REQUIRED_METHODS = ("thread/queue/add", "thread/queue/start", "thread/queue/delete")
_UNREACHABLE = "Codex's daemon does not answer, so this runs in a process of the relay's, and shows in no terminal."


class _Socket:
    """A JSON-RPC transport over the daemon's WebSocket."""

    def __init__(self, on_answer: Callable[[], None] = lambda: None) -> None:
        self._on_answer = on_answer  # called for each message that can settle a request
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
        if message.get("method") in (None, "turn/interrupt"):
            self._on_answer()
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
        self._answered_at: dict[str, float] = {}  # by reference

    def has_just_answered(self, reference: str) -> bool:
        """Return whether chat has just settled one of the session's requests. The daemon does not say who did."""
        return time.monotonic() - self._answered_at.pop(reference, -math.inf) < _ANSWER_TAKES_EFFECT_SECONDS

    def _note_answer(self, reference: str) -> None:
        self._answered_at[reference] = time.monotonic()

    @contextlib.asynccontextmanager
    async def connection(self, create_client: Callable[[Transport], Client]) -> AsyncIterator[Client]:
        """Stay connected for the length of the block. Raise `AgentLost` if the daemon does not answer."""
        socket = _Socket()
        self._sockets.add(socket)
        try:
            try:
                async with asyncio.timeout(_ANSWER_SECONDS):
                    await socket.connect(daemon_socket())
                    client = create_client(socket)
                    await client.initialize()
            except (TimeoutError, RpcError):
                raise socket.loss() from None
            yield client
        finally:
            await self._close(socket)

    def take_warning(self) -> str:
        """Return a warning for chat, once for each time that the daemon stops answering."""
        is_new = self._is_unreachable and not self._has_warned
        self._has_warned = self._is_unreachable
        return _UNREACHABLE if is_new else ""

    async def connect_if_loaded(self, reference: str) -> AppServer | None:
        """Return a new connection if the daemon has this session open, or else None. `leave` closes it."""
        path = daemon_socket()
        if not (path.exists() and may_have_open_sessions()):
            self._is_unreachable = False
            return None
        socket = _Socket(partial(self._note_answer, reference))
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
