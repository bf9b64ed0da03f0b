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

from platforms.base import Link
from platforms.reconnecting import keep_connecting
from platforms.slack.api import SILENT, Api, Json

log = logging.getLogger(__name__)

_PING_SECONDS = 5
_HELLO_SECONDS = 10
_TICK_SECONDS = 2


class _Socket(SocketModeClient):
    """One connection, which reports its end instead of reconnecting."""

    def __init__(
        self, api: Api, url: str, app: AsyncApp, on_hello: Callable[[int], None], greeted: asyncio.Event
    ) -> None:
        super().__init__("", logger=SILENT, web_client=api.client, ping_interval=_PING_SECONDS)
        self.proxy, self.wss_uri = api.client.proxy, url
        self.greeted, self.lost = greeted, asyncio.Event()
        self._app, self._on_hello = app, on_hello
        self.message_listeners.append(self._greet)
        self.socket_mode_request_listeners.append(self._dispatch)

    async def connect_to_new_endpoint(self, force: bool = False) -> None:
        self.lost.set()

    async def _greet(self, _: AsyncBaseSocketModeClient, frame: Json, raw: str | None) -> None:
        if frame.get("type") == "hello":
            self._on_hello(frame.get("num_connections", 1))
            self.greeted.set()
            log.info("connected to Slack")
            if frame.get("num_connections", 1) > 1:
                log.warning("this Slack app has another open socket; two relays on one app each miss messages")

    async def _dispatch(self, _: AsyncBaseSocketModeClient, request: SocketModeRequest) -> None:
        response = await run_async_bolt_app(self._app, request)
        await send_async_response(self, request, response, time.time())

    async def hold(self) -> str:
        """Connect, and return why the connection is over."""
        try:
            async with asyncio.timeout(_HELLO_SECONDS):
                await self.connect()  # type: ignore[no-untyped-call]
                await self.greeted.wait()
        except TimeoutError:
            return "the socket did not open"
        while await self.is_connected():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.lost.wait(), _TICK_SECONDS)
                break
        return "the socket closed"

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
    """`prepare` gives a fresh address each time, and the app that hears it. `on_hello` gets the number of sockets."""

    async def connect(greeted: asyncio.Event) -> str:
        socket = _Socket(api, *await prepare(), on_hello, greeted)
        try:
            return await socket.hold()
        finally:
            await socket.discard()

    await keep_connecting("Slack", link, connect)
