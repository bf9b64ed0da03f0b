"""Keeping a Socket Mode connection alive. The SDK's own reconnection can loop for ever on a spent address."""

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
_OVERLAP_SECONDS = 15  # Slack closes a socket about ten seconds after its warning
_BETWEEN_SOCKETS_SECONDS = 2
_REFRESHES = ("warning", "refresh_requested")
_Prepare = Callable[[], Awaitable[tuple[str, AsyncApp]]]  # a fresh address each time, and the app that hears it


class _Socket(SocketModeClient):
    """One connection, which reports its end instead of reconnecting."""

    def __init__(self, api: Api, url: str, app: AsyncApp, on_hello: Callable[[int], Awaitable[None]]) -> None:
        super().__init__("", logger=SILENT, web_client=api.client, ping_interval=_PING_SECONDS)
        self.proxy, self.wss_uri = api.client.proxy, url
        self._greeted, self._lost, self._expiring = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._app, self._on_hello = app, on_hello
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
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_HELLO_SECONDS):
                await self.connect()  # type: ignore[no-untyped-call]
                await self._greeted.wait()
        return self._greeted.is_set()

    async def wants_a_successor(self) -> bool:
        """Waits until Slack says so, or else until the connection is over."""
        waits = [asyncio.create_task(each) for each in (self._expiring.wait(), self._until_lost())]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
        return self._expiring.is_set()

    async def _until_lost(self) -> None:
        while await self.is_connected():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._lost.wait(), _TICK_SECONDS)

    async def lasts(self, seconds: float) -> bool:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._until_lost(), max(seconds, 0))
        return await self.is_connected()

    async def is_connected(self) -> bool:
        return not self._lost.is_set() and await super().is_connected()

    async def discard(self) -> None:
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


class _Succession:
    """A socket stays open until its successor is, since Slack does not repeat a slash command or a click."""

    def __init__(self, api: Api, prepare: _Prepare, on_hello: Callable[[int], None], greeted: asyncio.Event) -> None:
        self._api, self._prepare, self._on_hello, self._greeted = api, prepare, on_hello, greeted
        self._sockets: dict[_Socket, asyncio.Task[None] | None] = {}  # each with what retires it

    async def hold(self) -> str:
        """Connect, and return why the connection is over."""
        try:
            current, not_before = await self._add(), 0.0
            while await current.wants_a_successor() and await current.lasts(not_before - time.monotonic()):
                pause: float = _BETWEEN_SOCKETS_SECONDS
                try:
                    expiring, current = current, await self._add()
                    self._sockets[expiring] = asyncio.create_task(self._retire(expiring))
                except (Unreachable, RateLimited) as error:
                    log.warning("Slack's socket could not be refreshed yet: %s", error)
                    pause = error.retry_after if isinstance(error, RateLimited) else pause
                not_before = time.monotonic() + pause
            return "the socket closed"
        finally:
            async with contextlib.AsyncExitStack() as closing:  # so that a cancellation skips none
                for socket, retiring in self._sockets.items():
                    closing.push_async_callback(socket.discard)
                    if retiring:
                        retiring.cancel()

    async def _add(self) -> _Socket:
        self._sockets[socket := _Socket(self._api, *await self._prepare(), self._hear_hello)] = None
        if not await socket.open():
            await self._drop(socket)
            raise Unreachable("the socket did not open")
        return socket

    async def _hear_hello(self, count: int) -> None:
        others = count - sum([await each.is_connected() for each in list(self._sockets)])
        self._on_hello(1 + max(others, 0))
        self._greeted.set()
        log.info("connected to Slack")
        if others > 0:
            log.warning("this Slack app has another open socket; two relays on one app each miss messages")

    async def _retire(self, socket: _Socket) -> None:
        await socket.lasts(_OVERLAP_SECONDS)
        await self._drop(socket)

    async def _drop(self, socket: _Socket) -> None:
        await socket.discard()
        del self._sockets[socket]


async def stay_connected(api: Api, link: Link, prepare: _Prepare, on_hello: Callable[[int], None]) -> None:
    """`on_hello` gets the number of the app's sockets, with all of ours as one."""
    await keep_connecting("Slack", link, lambda greeted: _Succession(api, prepare, on_hello, greeted).hold())
