"""Keeps a Socket Mode connection alive.

The SDK's own reconnecting is not used, since it can loop for ever on an address that has expired.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable

import aiohttp
from slack_bolt.adapter.socket_mode.async_internals import run_async_bolt_app, send_async_response
from slack_bolt.async_app import AsyncApp
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.async_client import AsyncBaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest

from platforms.base import Link, RateLimited, Unreachable
from platforms.reconnecting import keep_connecting
from platforms.slack.api import SILENT, Api, Json

log = logging.getLogger(__name__)

_PING_SECONDS = 5
_HELLO_SECONDS = 10
_TICK_SECONDS = 2
_OVERLAP_SECONDS = 15  # Slack closes a socket about ten seconds after its warning.
_BETWEEN_SOCKETS_SECONDS = 2
_RECOUNT_SECONDS = 300  # Only the greeting on a new socket tells whether the other sockets have gone.
_REFRESHES = ("warning", "refresh_requested")
# Returns a fresh address for a socket, and the Bolt app that handles its events.
_Prepare = Callable[[], Awaitable[tuple[str, AsyncApp]]]


class _Socket(SocketModeClient):
    """One WebSocket, which reports that it has ended instead of reconnecting."""

    def __init__(self, api: Api, url: str, app: AsyncApp, on_hello: Callable[[int], Awaitable[None]]) -> None:
        super().__init__("", logger=SILENT, web_client=api.client, ping_interval=_PING_SECONDS)
        self.proxy = api.client.proxy
        self.wss_uri = url
        self._greeted = asyncio.Event()
        self._lost = asyncio.Event()
        self._expiring = asyncio.Event()
        self._app = app
        self._on_hello = on_hello
        self.socket_mode_request_listeners.append(self._dispatch)

    async def connect_to_new_endpoint(self, force: bool = False) -> None:
        self._lost.set()

    async def run_message_listeners(self, message: Json, raw_message: str) -> None:
        if message.get("type") == "hello":
            await self._on_hello(message.get("num_connections", 1))
            self._greeted.set()
        elif message.get("type") == "disconnect" and message.get("reason") in _REFRESHES:
            self._expiring.set()
        else:
            await super().run_message_listeners(message, raw_message)

    async def _dispatch(self, _: AsyncBaseSocketModeClient, request: SocketModeRequest) -> None:
        response = await run_async_bolt_app(self._app, request)
        await send_async_response(self, request, response, time.time())

    async def open(self) -> bool:
        """Connect, and return whether Slack's greeting came in time."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_HELLO_SECONDS):
                await self.connect()  # type: ignore[no-untyped-call]
                await self._greeted.wait()
        return self._greeted.is_set()

    async def wait_for_refresh(self, timeout: float | None) -> bool:
        """Wait until Slack asks for a new socket or the time is up, and return True. Return False if it is lost."""
        waits = [asyncio.create_task(each) for each in (self._expiring.wait(), self._until_lost())]
        try:
            done, _ = await asyncio.wait(waits, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
        return self._expiring.is_set() or not done

    async def _until_lost(self) -> None:
        while await self.is_connected():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._lost.wait(), _TICK_SECONDS)

    async def stays_connected_for(self, seconds: float) -> bool:
        """Wait for this long or until the socket is lost, and return whether it is still connected."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._until_lost(), max(seconds, 0))
        return await self.is_connected()

    async def is_connected(self) -> bool:
        return not self._lost.is_set() and await super().is_connected()

    async def discard(self) -> None:
        """Close the socket, and end the SDK's background tasks."""
        self.closed = True
        tasks = [task for task in (self.message_processor, self.current_session_monitor, self.message_receiver) if task]
        for task in tasks:
            task.cancel()
        try:
            await asyncio.gather(*tasks, return_exceptions=True)
            with contextlib.suppress(TimeoutError, aiohttp.ClientError):
                await asyncio.wait_for(self.disconnect(), 1)  # type: ignore[no-untyped-call]
        finally:
            await self.aiohttp_client_session.close()


class _Connection:
    """An unbroken connection to Slack, made of one socket after another.

    Each socket stays open until the next one is, because Slack does not send a slash command or a click again.
    """

    def __init__(self, api: Api, prepare: _Prepare, on_hello: Callable[[int], None], greeted: asyncio.Event) -> None:
        self._api = api
        self._prepare = prepare
        self._on_hello = on_hello
        self._greeted = greeted
        self._others = 0
        self._sockets: dict[_Socket, asyncio.Task[None] | None] = {}  # each with the task that will close it

    async def run(self) -> str:
        """Connect, replace the socket whenever Slack asks, and return the reason once the connection is lost."""
        try:
            current = await self._open_socket()
            not_before = 0.0
            while await current.wait_for_refresh(_RECOUNT_SECONDS if self._others else None):
                if not await current.stays_connected_for(not_before - time.monotonic()):
                    break
                pause: float = _BETWEEN_SOCKETS_SECONDS
                try:
                    expiring, current = current, await self._open_socket()
                    self._sockets[expiring] = asyncio.create_task(self._close_after_overlap(expiring))
                except (Unreachable, RateLimited) as error:
                    log.warning("Slack's socket could not be refreshed yet: %s", error)
                    pause = error.retry_after if isinstance(error, RateLimited) else pause
                not_before = time.monotonic() + pause
            return "the socket closed"
        finally:
            async with contextlib.AsyncExitStack() as closing:  # A cancellation must not leave any socket open.
                for socket, retiring in self._sockets.items():
                    closing.push_async_callback(socket.discard)
                    if retiring:
                        retiring.cancel()

    async def _open_socket(self) -> _Socket:
        url, app = await self._prepare()
        socket = _Socket(self._api, url, app, self._note_hello)
        self._sockets[socket] = None
        if not await socket.open():
            await self._drop(socket)
            raise Unreachable("the socket did not open")
        return socket

    async def _note_hello(self, count: int) -> None:
        others = count - sum([await each.is_connected() for each in list(self._sockets)])
        self._others = max(others, 0)
        self._on_hello(self._others)
        self._greeted.set()
        log.info("connected to Slack")

    async def _close_after_overlap(self, socket: _Socket) -> None:
        await socket.stays_connected_for(_OVERLAP_SECONDS)
        await self._drop(socket)

    async def _drop(self, socket: _Socket) -> None:
        await socket.discard()
        del self._sockets[socket]


async def stay_connected(api: Api, link: Link, prepare: _Prepare, on_hello: Callable[[int], None]) -> None:
    """Stay connected until cancelled. `on_hello` is given the number of the app's sockets that we are not reading."""
    await keep_connecting("Slack", link, lambda greeted: _Connection(api, prepare, on_hello, greeted).run())
