"""The room's seat, reached through the running relay, for `relay chat` and `relay post`."""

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

_PATIENCE_SECONDS = 30  # for a relay that is restarting
_RETRY_SECONDS = 0.5


class Seat:
    def __init__(self, http: aiohttp.ClientSession, page_access: PageAccess, room: str) -> None:
        self.room = room
        self._http, self._page_access = http, page_access

    async def call(self, method: str, path: str, body: object = None) -> Any:
        """Every call can be repeated, so each one outlasts a restart."""
        gone_since = None
        while True:
            try:
                return await self._call_once(method, path, body)
            except (aiohttp.ClientError, _Away) as error:
                # A wait for an outcome may have been served for hours before it was cut.
                if gone_since is None or (method == "GET" and isinstance(error, aiohttp.ServerDisconnectedError)):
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
                raise _Away
            if response.content_type != "application/json":
                raise RelayError(f"The relay answered {response.status}: {excerpt(await response.text(), 200)}")
            raise (UsageError if response.status == 400 else RelayError)((await response.json())["error"])

    async def send(self, text: str, key: str | None = None) -> Any:
        return await self.call("POST", "messages", {"key": key or uuid.uuid4().hex, "text": text})

    async def outcome(self, message_id: int) -> Any:
        """Waits for it, and meanwhile says what holds the queue up."""
        explaining = asyncio.create_task(self._explain_pauses())
        try:
            return await self.call("GET", f"messages/{message_id}/outcome")
        finally:
            await tasks.cancel([explaining])

    async def _explain_pauses(self) -> None:
        said = ""
        async for update in self.updates():
            agent = next(room["agent"] for room in update["rooms"] if room["name"] == self.room)
            asking = agent["state"] == "Waiting for approval"
            reason = (
                "The agent has a request: answer it in the room." if asking else agent["queued"] and agent["reason"]
            )
            if reason and reason != said:
                print(f"relay: waiting. {output.harmless(said := reason)}", file=sys.stderr)

    async def updates(self) -> AsyncIterator[Any]:
        """Without end. The first tells only how things stand."""
        resuming: dict[str, int] = {}
        while True:
            with contextlib.suppress(aiohttp.ClientError, _Away):
                url = f"{self._address()}/api/live"
                async with self._http.ws_connect(
                    url, params=resuming, headers=self._headers(), max_msg_size=0
                ) as socket:
                    async for frame in socket:
                        if frame.type is aiohttp.WSMsgType.TEXT:
                            resuming["cursor"] = (update := frame.json())["cursor"]
                            yield update
                print("relay: the connection was lost; waiting for the relay.", file=sys.stderr)
            await asyncio.sleep(_RETRY_SECONDS)

    def _address(self) -> str:
        try:
            return self._page_access.address()
        except RelayError:
            raise _Away from None

    def _headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._page_access.token()}"}


class _Away(Exception):
    pass


@contextlib.asynccontextmanager
async def take_seat(page_access: PageAccess, written: str) -> AsyncIterator[Seat]:
    if not (channel := qualify(local(written.strip()))):
        raise UsageError(f"'{written}' cannot name a room. {NAME_RULE}.")
    page_access.address()  # a relay that is not running at all is reported at once
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=None, sock_connect=5)) as http:
        yield Seat(http, page_access, local(channel))
