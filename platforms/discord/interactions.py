"""Handles slash commands and clicks. Nothing about a button is kept in memory, so it still works after a restart."""

import asyncio
import logging
import time

from platforms.base import Inbox, Invocation, PlatformError
from platforms.discord import ids, outgoing
from platforms.discord.api import Api, Json
from platforms.discord.channels import Channels
from platforms.discord.commands import CONTROL, MORE
from platforms.discord.incoming import Decoder

log = logging.getLogger(__name__)

_SLASH_COMMAND = 2
_CLICK = 3
_ANSWER = 4
_ANSWER_LATER = 5
_PRIVATE = 1 << 6
_DEADLINE_SECONDS = 3
_DEFER_AFTER_SECONDS = 1.5
_NOT_STORED = "The relay could not record that, so nothing was done. Try again."


class Interactions:
    """Passes Discord's interactions to the hub, and sends back the answers."""

    def __init__(self, api: Api, channels: Channels, inbox: Inbox, command: str) -> None:
        self._api = api
        self._channels = channels
        self._inbox = inbox
        self._name = command.removeprefix("/")

    async def handle(self, raw: Json, *, replayed: bool) -> None:
        """Answer an interaction privately or, if Discord no longer allows that, in its channel."""
        if not (invocation := await self._parse(raw, replayed)):
            return
        answering = asyncio.create_task(self._answer(invocation))
        try:
            await asyncio.wait([answering], timeout=_DEFER_AFTER_SECONDS)
            await self._respond(raw, answering)
        except PlatformError as error:
            log.warning("a control is answered in its channel: %s", error)
            await self._inbox.answer_in_channel(invocation, await answering)
        finally:
            answering.cancel()

    async def _parse(self, raw: Json, replayed: bool) -> Invocation | None:
        """Return the interaction as an invocation, or None if it belongs to another part of the app."""
        data = raw.get("data") or {}
        decoder = Decoder({})
        token = None
        if raw["type"] == _SLASH_COMMAND and data["name"] == self._name:
            subcommand = (data.get("options") or [{"name": "help"}])[0]
            given = sorted(subcommand.get("options") or (), key=lambda option: option["name"] != CONTROL)
            arguments = [str(option["value"]) for option in given]
            text = decoder.text(" ".join([subcommand["name"], *arguments]).removeprefix(f"{MORE} "))
        elif raw["type"] == _CLICK and data["custom_id"].startswith(f"{outgoing.CLICK_PREFIX}:"):
            _, token, text = data["custom_id"].split(":", 2)
        else:
            return None
        if "type" in raw.get("channel", ()):
            self._channels.note(raw["channel"], raw.get("guild_id"))
        channel = await self._channels.get(raw.get("channel_id") or raw["channel"]["id"])
        author = ids.qualify((raw.get("member") or raw)["user"]["id"])
        age = (self._api.clock.now() or time.time()) - ids.time_of(raw["id"])
        return Invocation(
            key=raw["id"],
            place=channel.place,
            author=author,
            text=text,
            mentions=tuple(decoder.mentions),
            token=token,
            missed=replayed and age > _DEADLINE_SECONDS,
            direct=channel.is_direct,
        )

    async def _answer(self, invocation: Invocation) -> str:
        try:
            return await self._inbox.invoked(invocation)
        except Exception as error:
            log.error("a control was not stored: %s: %s", type(error).__name__, error)
            return _NOT_STORED

    async def _respond(self, raw: Json, answering: asyncio.Task[str]) -> None:
        """Send the answer. If it is not ready yet, first tell Discord that it will follow."""

        def private(text: str) -> Json:
            return outgoing.QUIET | {"content": text, "flags": _PRIVATE}

        async def first_response(kind: int, data: Json) -> None:
            path = "/interactions/{webhook_id}/{webhook_token}/callback"
            body = {"type": kind, "data": data}
            await self._api.call("POST", path, body, webhook_id=raw["id"], webhook_token=raw["token"])

        if answering.done():
            first, *texts = outgoing.private_texts(answering.result())
            await first_response(_ANSWER, private(first))
        else:
            await first_response(_ANSWER_LATER, {"flags": _PRIVATE})
            first, *texts = outgoing.private_texts(await answering)
            await self._follow_up("PATCH", "/messages/@original", raw, outgoing.QUIET | {"content": first})
        for text in texts:
            await self._follow_up("POST", "", raw, private(text))

    async def _follow_up(self, method: str, suffix: str, raw: Json, body: Json) -> None:
        path = "/webhooks/{webhook_id}/{webhook_token}" + suffix
        await self._api.call(method, path, body, webhook_id=raw["application_id"], webhook_token=raw["token"])
