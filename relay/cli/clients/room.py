"""Talk to a room through the running relay, as the page does, for `relay chat` and `relay post`."""

import asyncio
import contextlib
import sys
import time
import uuid
from collections.abc import AsyncIterator
from typing import Any

import aiohttp

from relay.cli import output
from relay.common import tasks
from relay.common.text import excerpt
from relay.config.page_token import PageAccess
from relay.config.room_notation import NAME_RULE, local, qualify
from relay.errors import RelayError, UsageError

_PATIENCE_SECONDS = 30  # This is long enough for a relay to restart.
_RETRY_SECONDS = 0.5


class _RelayDown(Exception):
    """The relay is not running, or is not ready to serve."""


class RoomClient:
    def __init__(self, http: aiohttp.ClientSession, page_access: PageAccess, room: str) -> None:
        self.room = room
        self._http = http
        self._page_access = page_access

    async def call(self, method: str, path: str, body: object = None) -> Any:
        """Call one of the room's routes. Every call is safe to repeat, so it is retried while the relay restarts."""
        gone_since = None
        while True:
            try:
                return await self._call_once(method, path, body)
            except (aiohttp.ClientError, _RelayDown) as error:
                # A GET that waits for an outcome may have been open for hours, so its timer starts again.
                was_cut_off = method == "GET" and isinstance(error, aiohttp.ServerDisconnectedError)
                if gone_since is None or was_cut_off:
                    gone_since = time.monotonic()
            if time.monotonic() - gone_since > _PATIENCE_SECONDS:
                raise RelayError("The relay has stopped answering. What it had stored runs when it is back.")
            await asyncio.sleep(_RETRY_SECONDS)

    async def _call_once(self, method: str, path: str, body: object) -> Any:
        url = f"{self._address()}/api/rooms/{self.room}/{path}"
        async with self._http.request(method, url, json=body, headers=self._headers()) as response:
            if response.ok:
                return await response.json()
            if response.status == 503:
                raise _RelayDown
            if response.content_type != "application/json":
                raise RelayError(f"The relay answered {response.status}: {excerpt(await response.text(), 200)}")
            message = (await response.json())["error"]
            if response.status == 400:
                raise UsageError(message)
            raise RelayError(message)

    async def send(self, text: str, key: str | None = None) -> Any:
        """Send a message to the room. A second message with the same key is not stored."""
        return await self.call("POST", "messages", {"key": key or uuid.uuid4().hex, "text": text})

    async def outcome(self, message_id: int) -> Any:
        """Wait for a message's outcome, and meanwhile print what holds up the queue."""
        explaining = asyncio.create_task(self._explain_pauses())
        try:
            return await self.call("GET", f"messages/{message_id}/outcome")
        finally:
            await tasks.cancel([explaining])

    async def _explain_pauses(self) -> None:
        last_printed = ""
        async for update in self.updates():
            if not (agent := self.agent_in(update)):
                continue
            if agent["state"] == "Waiting for approval":
                reason = "The agent has a request: answer it in the room."
            else:
                reason = agent["reason"] if agent["queued"] else ""
            if reason and reason != last_printed:
                print(f"relay: waiting. {output.harmless(reason)}", file=sys.stderr)
                last_printed = reason

    def agent_in(self, update: Any) -> Any:
        """Return the state of this room's agent from a live update, or None if it has none yet."""
        return next(room["agent"] for room in update["rooms"] if room["name"] == self.room)

    async def updates(self) -> AsyncIterator[Any]:
        """Yield live updates forever, reconnecting as needed. The first has the rooms' states, but no messages."""
        resuming: dict[str, int] = {}
        while True:
            with contextlib.suppress(aiohttp.ClientError, _RelayDown):
                url = f"{self._address()}/api/live"
                async with self._http.ws_connect(
                    url, params=resuming, headers=self._headers(), max_msg_size=0
                ) as socket:
                    async for frame in socket:
                        if frame.type is aiohttp.WSMsgType.TEXT:
                            update = frame.json()
                            resuming["cursor"] = update["cursor"]
                            yield update
                print("relay: the connection was lost; waiting for the relay.", file=sys.stderr)
            await asyncio.sleep(_RETRY_SECONDS)

    def _address(self) -> str:
        try:
            return self._page_access.address()
        except RelayError:
            raise _RelayDown from None

    def _headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._page_access.token()}"}


@contextlib.asynccontextmanager
async def connect(page_access: PageAccess, written: str) -> AsyncIterator[RoomClient]:
    """Yield a client for the room with this name."""
    if not (channel := qualify(local(written.strip()))):
        raise UsageError(f"'{written}' cannot name a room. {NAME_RULE}.")
    page_access.address()  # This raises at once if the relay is not running at all.
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=None, sock_connect=5)) as http:
        yield RoomClient(http, page_access, local(channel))
