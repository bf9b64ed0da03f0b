"""Keeps one gateway connection alive.

It resumes where it can, and never uses up the day's new sessions (identifies).
"""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Mapping

import aiohttp
import discord
from discord.gateway import DiscordWebSocket, ReconnectWebSocket

from platforms.base import BadCredentials, Link, Refused
from platforms.discord.api import PORTAL, REJECTED, Api, Json, as_platform_errors
from platforms.reconnecting import keep_connecting

log = logging.getLogger(__name__)

_OPEN_SECONDS = 30
_LATE_HEARTBEAT_SECONDS = 10
_KEPT_IN_RESERVE = 0.05  # of the day's identifies
_BAD_TOKEN = 4004
_MISSING_INTENT = 4014
_FATAL_CLOSE_CODES = {
    4010: "it did not accept the shard",
    4011: "the bot is in over 2,500 servers, which one relay cannot serve",
    4012: "it no longer has this version of its API. Upgrade the relay",
    4013: "it does not know the intents. Upgrade the relay",
}
_LEAVING = 1000  # Closing with this code ends the session.
_COMING_BACK = 4000  # Closing with this code lets it be resumed.


def wait_before_identify(limit: Json) -> float:
    """Return the seconds to wait before starting a new session, so that the day's allowance lasts.

    Discord resets the token of a bot that passes the limit. Discord keeps the count, so this holds across restarts.
    """
    if limit["remaining"] > limit["total"] / 2:
        return 0
    usable = max(limit["remaining"] - limit["total"] * _KEPT_IN_RESERVE, 1)
    return float(limit["reset_after"] / 1000 / usable)


def missing_intent(application: object) -> str:
    """Return the advice for an application whose Message Content Intent is off."""
    return (
        "Discord does not let the bot read messages. Turn on Message Content Intent at "
        f"{PORTAL}/{application}/bot, and start the relay again."
    )


class Gateway:
    """Connects to Discord's gateway, and calls a handler for each event."""

    def __init__(
        self, api: Api, handlers: Mapping[str, Callable[[Json], None]], on_gap_end: Callable[[], None]
    ) -> None:
        self.replaying = False  # events that were missed are being sent again
        self._api = api
        self._handlers = handlers
        self._on_gap_end = on_gap_end
        self._session: Json = {}

    async def run(self, link: Link) -> None:
        await keep_connecting("Discord", link, self._connect)

    async def _connect(self, greeted: asyncio.Event) -> str:
        """Resume the last session or start a new one, and return the reason once the connection has ended."""
        client = await self._api.client()
        session, self._session = self._session, {}  # Resuming is tried only once.
        if not session:
            await self._pace_identify()
        try:
            with as_platform_errors():
                opening = DiscordWebSocket.from_client(client, initial=True, **session)
                await self._listen(await asyncio.wait_for(opening, _OPEN_SECONDS), greeted, resuming=bool(session))
        except ReconnectWebSocket as end:
            return "the socket closed" if end.resume else "Discord ended the session"
        except discord.ConnectionClosed as closed:
            if closed.code == _BAD_TOKEN:
                raise BadCredentials(REJECTED) from None
            if closed.code == _MISSING_INTENT:
                raise BadCredentials(missing_intent(client.application_id)) from None
            if closed.code in _FATAL_CLOSE_CODES:
                raise BadCredentials(
                    f"Discord closed the socket for good: {_FATAL_CLOSE_CODES[closed.code]}."
                ) from None
            return f"Discord closed the socket with {closed.code}"
        return "the socket fell silent"

    async def _pace_identify(self) -> None:
        try:
            limit = (await self._api.call("GET", "/gateway/bot"))["session_start_limit"]
        except Refused:
            return
        if wait := wait_before_identify(limit):
            log.warning("Discord allows %d more connections today, so this one waits %.0f s", limit["remaining"], wait)
            await asyncio.sleep(wait)

    async def _listen(self, socket: DiscordWebSocket, greeted: asyncio.Event, *, resuming: bool) -> None:
        """Handle the socket's events until it closes or falls silent, and remember how to resume its session."""

        def greet(_: Json) -> None:
            if not resuming:
                self._on_gap_end()
            self.replaying = False
            greeted.set()
            log.info("connected to Discord")

        # The library's own handlers would build a cache of every server, and stop at an event they cannot parse.
        socket._discord_parsers = {**self._handlers, "READY": greet, "RESUMED": greet}
        self.replaying = resuming
        if resuming:
            self._on_gap_end()
        heartbeat = socket._keep_alive.interval if socket._keep_alive else None
        code = _COMING_BACK
        try:
            with contextlib.suppress(TimeoutError):
                while True:
                    async with asyncio.timeout((heartbeat or 0) + _LATE_HEARTBEAT_SECONDS):
                        await socket.poll_event()
        except asyncio.CancelledError:
            code, socket.session_id = _LEAVING, None
            raise
        finally:
            if greeted.is_set() and socket.session_id:
                self._session = {"resume": True, "session": socket.session_id}
                self._session |= {"sequence": socket.sequence, "gateway": socket.gateway}
            with contextlib.suppress(TimeoutError, aiohttp.ClientError):
                await asyncio.wait_for(socket.close(code), 1)
