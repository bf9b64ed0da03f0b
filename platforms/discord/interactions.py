"""Handles commands, clicks and forms. Nothing about a button or form is kept in memory, so it survives a restart."""

import asyncio
import contextlib
import logging
import re
import time
from collections.abc import Callable
from dataclasses import replace

from platforms.base import Inbox, Invocation, Place, PlatformError, Reply
from platforms.discord import buttons, commands, completion, direct, forms, ids
from platforms.discord.api import Api, Json
from platforms.discord.channels import Channel, Channels
from platforms.discord.incoming import Decoder
from platforms.discord.responses import AUTOCOMPLETE, CLICK, COMMAND, FORM_SENT, Response

log = logging.getLogger(__name__)

_DEADLINE_SECONDS = 3
_DEFER_AFTER_SECONDS = 1.5
_NOT_STORED = "The relay could not record that, so nothing was done. Try again."


class Interactions:
    """Passes Discord's interactions to the hub, and sends back the answers."""

    def __init__(
        self, api: Api, channels: Channels, inbox: Inbox, command: str, note_title: Callable[[Json], None]
    ) -> None:
        self._note_title = note_title
        self._api = api
        self._channels = channels
        self._inbox = inbox
        self._name = command.removeprefix("/")

    async def handle(self, raw: Json, *, replayed: bool) -> None:
        """Answer an interaction privately or, if Discord no longer allows that, in its channel."""
        if raw["type"] == AUTOCOMPLETE:
            await self._complete(raw)
            return
        filled = forms.read(raw["data"]) if raw["type"] == FORM_SENT else None
        if not (invocation := await self._parse(raw, filled, replayed)):
            return
        response = Response(self._api, raw)
        answering = asyncio.create_task(self._answer(invocation))
        try:
            await asyncio.wait([answering], timeout=_DEFER_AFTER_SECONDS)
            if not answering.done():
                await response.defer()
            await response.send(_with_what_was_typed(await answering, filled))
        except PlatformError as error:
            log.warning("a control could not be answered where it was used: %s", error)
            await self._answer_late(invocation, await answering, filled)
        finally:
            answering.cancel()

    async def _complete(self, raw: Json) -> None:
        if raw["data"]["name"] != self._name:
            return
        with contextlib.suppress(PlatformError):  # The next key that is pressed asks again.
            place = (await self._channel_of(raw)).place
            choices = await completion.choices(self._inbox, place, _author_of(raw), raw["data"])
            await Response(self._api, raw).offer_choices(choices)

    async def _parse(self, raw: Json, filled: forms.Filled | None, replayed: bool) -> Invocation | None:
        """Return the interaction as an invocation, or None if it belongs to another part of the app."""
        data = raw.get("data") or {}
        decoder = Decoder({})
        token = about = None
        if filled:
            text, token, about = f"{filled.control} {decoder.text(filled.text)}", filled.token, filled.about
        elif raw["type"] == COMMAND and data["name"] == commands.ASK["name"] and "target_id" in data:
            text, about = "ask", data["target_id"]
            if target := data.get("resolved", {}).get("messages", {}).get(about):
                self._note_title(target)
        elif raw["type"] == COMMAND and data["name"] == self._name:
            text = decoder.text(" ".join(filter(None, commands.read(data))))
        elif raw["type"] == CLICK and (click := buttons.read(data["custom_id"])):
            text, token = click
        else:
            return None
        channel = await self._channel_of(raw)
        age = (self._api.clock.now() or time.time()) - ids.time_of(raw["id"])
        return Invocation(
            key=raw["id"],
            place=Place(channel.place.channel, channel.place.thread or about),
            author=_author_of(raw),
            text=text,
            mentions=tuple(decoder.mentions),
            token=token,
            missed=replayed and age > _DEADLINE_SECONDS,
            direct=channel.is_direct,
            about=about,
        )

    async def _channel_of(self, raw: Json) -> Channel:
        if "type" in raw.get("channel", ()):
            self._channels.note(raw["channel"], raw.get("guild_id"))
        return await self._channels.get(raw.get("channel_id") or raw["channel"]["id"])

    async def _answer(self, invocation: Invocation) -> Reply:
        try:
            return await self._inbox.respond(invocation)
        except Exception as error:
            log.error("a control was not stored: %s: %s", type(error).__name__, error)
            return Reply(_NOT_STORED)

    async def _answer_late(self, invocation: Invocation, reply: Reply, filled: forms.Filled | None) -> None:
        """Answer in the channel. What was typed in a form is not for the channel, and goes back as a direct message."""
        if filled and not reply.is_needless:
            with contextlib.suppress(PlatformError):
                text = _with_what_was_typed(reply, filled).text
                await direct.notify(self._api, self._channels, invocation.place, invocation.author, text, reply.buttons)
                return
        await self._inbox.answer_in_channel(invocation, reply.text)


def _author_of(raw: Json) -> str:
    return ids.qualify((raw.get("member") or raw)["user"]["id"])


def _with_what_was_typed(reply: Reply, filled: forms.Filled | None) -> Reply:
    """Add a form's text to a refusal. Discord closes the form, and its text would be lost."""
    if not filled or reply.is_needless or reply.has_worked:
        return reply
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", filled.text))])
    return replace(reply, text=f"{reply.text}\n\nYou wrote:\n{fence}\n{filled.text}\n{fence}")
