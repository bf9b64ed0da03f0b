"""Keeping one Socket Mode connection alive. The SDK's own reconnection can loop for ever on a spent address."""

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

from platforms.base import Link, Unreachable
from platforms.reconnecting import keep_connecting
from platforms.slack.api import SILENT, Api, Json

log = logging.getLogger(__name__)

_PING_SECONDS = 5
_HELLO_SECONDS = 10
_TICK_SECONDS = 2
_OVERLAP_SECONDS = 15  # Slack closes a socket about ten seconds after its warning
_REFRESHES = ("warning", "refresh_requested")


class _Socket(SocketModeClient):
    """One connection, which reports its end instead of reconnecting."""

    def __init__(self, api: Api, url: str, app: AsyncApp, on_hello: Callable[[int], None]) -> None:
        super().__init__("", logger=SILENT, web_client=api.client, ping_interval=_PING_SECONDS)
        self.proxy, self.wss_uri = api.client.proxy, url
        self._greeted, self._lost, self._expiring = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._app, self._on_hello = app, on_hello
        self.socket_mode_request_listeners.append(self._dispatch)

    async def connect_to_new_endpoint(self, force: bool = False) -> None:
        self._lost.set()

    async def run_message_listeners(self, message: Json, raw_message: str) -> None:
        if message.get("type") == "hello":
            self._on_hello(message.get("num_connections", 1))
            self._greeted.set()
        elif message.get("type") == "disconnect" and message.get("reason") in _REFRESHES:
            self._expiring.set()
        else:
            await super().run_message_listeners(message, raw_message)

    async def _dispatch(self, _: AsyncBaseSocketModeClient, request: SocketModeRequest) -> None:
        response = await run_async_bolt_app(self._app, request)
        await send_async_response(self, request, response, time.time())

    async def open(self) -> None:
        try:
            async with asyncio.timeout(_HELLO_SECONDS):
                await self.connect()  # type: ignore[no-untyped-call]
                await self._greeted.wait()
        except TimeoutError:
            raise Unreachable("the socket did not open") from None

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
        while not self._lost.is_set() and await self.is_connected():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._lost.wait(), _TICK_SECONDS)

    async def retire(self) -> None:
        """Slack may use it until it closes it."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._until_lost(), _OVERLAP_SECONDS)
        await self.discard()

    async def discard(self) -> None:
        self.closed = True
        tasks = [task for task in (self.message_processor, self.current_session_monitor, self.message_receiver) if task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        try:
            with contextlib.suppress(TimeoutError, aiohttp.ClientError):
                await asyncio.wait_for(self.disconnect(), 1)  # type: ignore[no-untyped-call]
        finally:
            await self.aiohttp_client_session.close()


async def stay_connected(
    api: Api, link: Link, prepare: Callable[[], Awaitable[tuple[str, AsyncApp]]], on_hello: Callable[[int], None]
) -> None:
    """`prepare` gives a fresh address each time, and the app that hears it.

    `on_hello` gets the number of sockets, less those that are being replaced. A socket stays open until its successor
    is, since Slack does not repeat a slash command or a click.
    """

    async def connect(greeted: asyncio.Event) -> str:
        sockets: dict[_Socket, asyncio.Task[None] | None] = {}  # each with what retires it

        def hear_hello(count: int) -> None:
            on_hello(count := max(count - len(sockets) + 1, 1))
            greeted.set()
            log.info("connected to Slack")
            if count > 1:
                log.warning("this Slack app has another open socket; two relays on one app each miss messages")

        async def add_socket() -> _Socket:
            sockets[socket := _Socket(api, *await prepare(), hear_hello)] = None
            await socket.open()
            return socket

        async def retire(socket: _Socket) -> None:
            await socket.retire()
            del sockets[socket]

        try:
            current = await add_socket()
            while await current.wants_a_successor():
                expiring, current = current, await add_socket()
                sockets[expiring] = asyncio.create_task(retire(expiring))
            return "the socket closed"
        finally:
            for retiring in filter(None, sockets.values()):
                retiring.cancel()
            await asyncio.gather(*(socket.discard() for socket in sockets))

    await keep_connecting("Slack", link, connect)
