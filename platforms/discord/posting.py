"""Sends a post to the thread on its message or, where there can be no thread, as a reply beside that message."""

import contextlib
import logging
import re
from dataclasses import replace
from typing import TypeVar

from platforms.base import Outgoing, Part, Place, RateLimited, Refused, ThreadGone, Upload
from platforms.discord import history, ids, outgoing, permissions
from platforms.discord.api import INVALID_BODY, THREAD_EXISTS, Api, DiscordRefused, Json
from platforms.discord.channels import Channel, Channels
from platforms.discord.webhooks import WebhookGone, Webhooks, identity

T = TypeVar("T")

log = logging.getLogger(__name__)

_CLOCK_MARGIN_SECONDS = 3600
_MOST_REMEMBERED = 1_000
_TITLE_CHARS = 60
_MENTION = re.compile(r"[@#]discord:\d+|<@&\d+>")
_TOO_LARGE = 40005
_UPLOADS_LIMITED = 400001


class _UploadRefused(Refused):
    """Discord will not take the file in this channel or any of its threads."""


def remember(recent: dict[str, T], key: str, value: T) -> None:
    """Add an entry, and drop the oldest if there are too many."""
    recent[key] = value
    if len(recent) > _MOST_REMEMBERED:
        del recent[next(iter(recent))]


class Poster:
    """Sends and finds the bot's posts."""

    def __init__(self, api: Api, channels: Channels, webhooks: Webhooks) -> None:
        self.webhook_ids: dict[str, str] = {}  # for recent posts that went through a webhook, by their ids
        self._api = api
        self._channels = channels
        self._webhooks = webhooks
        self._titles: dict[str, str] = {}

    def note_title(self, message_id: str, text: str) -> None:
        """Remember what to call a thread on this message, in case it gets one. A name can show no mention."""
        words = _MENTION.sub("", text[: _TITLE_CHARS * 100]).split()
        remember(self._titles, message_id, " ".join(words)[:_TITLE_CHARS])

    async def post(self, post: Outgoing) -> str:
        channel = await self._channels.get(ids.local(post.place.channel))
        try:
            return await self._post(post, channel)
        except _UploadRefused:
            if post.upload or post.part.as_file or outgoing.fits(post):
                raise
            return await self._post_in_pieces(post)
        except DiscordRefused as refusal:
            if refusal.status == 403 and (lacking := await permissions.missing(self._api, channel)):
                raise Refused(await permissions.advice(self._api, lacking)) from None
            raise

    async def find(self, post: Outgoing) -> str | None:
        after = ids.first_at(post.created_at - _CLOCK_MARGIN_SECONDS)
        read_any = False
        for channel_id in await self.possible_channels(post.place):
            for raw in await history.read_if_there(self._api, channel_id, after):
                read_any = True
                if await self._api.is_own(raw) and outgoing.is_same_post(post, raw["content"]):
                    return str(raw["id"])
        if not read_any:
            await permissions.check_history(self._api, await self._channels.get(ids.local(post.place.channel)))
        return None

    async def channel_of(self, place: Place, message_id: str) -> str:
        """Return the id of the channel or thread that a post for this place went to."""
        possible = await self.possible_channels(place)
        for channel_id in possible[:-1]:
            if await history.read_one(self._api, channel_id, message_id):
                return channel_id
        return possible[-1] if possible else message_id  # A forum's post is in a thread with its own id.

    async def possible_channels(self, place: Place) -> list[str]:
        """Return the ids of the channels that a post for this place may have gone to."""
        channel = await self._channels.get(ids.local(place.channel))
        thread = [ids.thread_id(place.thread)] if place.thread and channel.has_threads else []
        return thread if channel.is_forum or ids.is_private(place.thread or "") else [*thread, channel.id]

    async def _post(self, post: Outgoing, channel: Channel) -> str:
        thread = post.place.thread
        if thread and channel.has_threads:
            if thread not in self._channels.known and not (channel.is_forum or ids.is_private(thread)):
                title = self._titles.get(thread) or f"Conversation with {post.agent or 'the relay'}"
                await self._start_thread(channel, thread, title)
            try:
                return await self._send(channel, ids.thread_id(thread), post)
            except DiscordRefused:  # The thread was never made, or is locked, or is closed to the bot.
                if channel.is_forum or ids.is_private(thread):
                    raise
        if channel.is_forum:
            raise Refused("A forum has no place for a post outside its threads")
        try:
            return await self._send(channel, None, post)
        except DiscordRefused as refusal:
            if thread:  # A reply needs Read Message History, and a plain post does not.
                raise ThreadGone(str(refusal)) from None
            raise

    async def _post_in_pieces(self, post: Outgoing) -> str:
        """Send a text that has outgrown one message, where it cannot go as a file. The last piece stands for it."""
        *pieces, last = outgoing.chunks(post.part.text)
        for number, text in enumerate(pieces):
            piece = replace(post, key=f"{post.key} {number}", part=Part(text), buttons=(), ping=None)
            if not await self.find(piece):
                await self.post(piece)
        channel = await self._channels.get(ids.local(post.place.channel))
        return await self._post(replace(post, part=Part(last)), channel)

    async def _start_thread(self, channel: Channel, message_id: str, title: str) -> None:
        """Try to start a thread on a message. If that fails, the post becomes a reply in the channel."""
        path = "/channels/{channel_id}/messages/{message_id}/threads"
        try:
            started = await self._api.call("POST", path, {"name": title}, channel_id=channel.id, message_id=message_id)
            self._channels.note(started)
        except RateLimited:  # The wait for a new thread can be minutes, and a reply in the channel has none.
            pass
        except DiscordRefused as refusal:
            if refusal.code == THREAD_EXISTS:
                with contextlib.suppress(Refused):
                    await self._channels.get(message_id)

    async def _send(self, channel: Channel, thread: str | None, post: Outgoing) -> str:
        """Send the post to this channel, or to this thread in it. A text that Discord cannot show goes as a file."""

        async def send(text: str, file: Upload | None = None) -> str:
            sent = await self._send_as_agent(channel, thread, post, text, file)
            return sent or await self._send_as_bot(channel, thread, post, text, file)

        if post.upload:
            return await send(post.part.text if outgoing.fits(post) else _cut(post.part.text), post.upload)
        file = Upload("answer.md", post.part.text.encode())
        if post.part.as_file:
            return await send("The whole text is in this file.", file)
        if outgoing.fits(post):
            try:
                return await send(post.part.text)
            except DiscordRefused as refusal:
                if refusal.code != INVALID_BODY:
                    raise
        return await send("Discord could not show this text, so it is in a file.", file)

    async def _send_as_agent(
        self, channel: Channel, thread: str | None, post: Outgoing, text: str, file: Upload | None
    ) -> str | None:
        """Send a message under the agent's name. Return None if it was certainly not sent, so that the bot can."""
        author, is_a_reply = identity(post.agent), post.place.thread and not thread
        if not (author and channel.has_threads) or is_a_reply:  # A webhook cannot reply to a message.
            return None
        body = outgoing.content(post, text, is_named=True) | author
        for _ in range(2):  # The second time is for a new webhook, in place of one that is gone.
            if not (webhook := await self._webhooks.of_channel(channel.id)):
                break
            try:
                message_id = await self._webhooks.post(webhook, thread, body, file)
            except WebhookGone:
                continue
            except (DiscordRefused, RateLimited) as error:
                log.info("a post goes under the bot's own name: %s", error)
                if isinstance(error, DiscordRefused):  # If the webhook was moved, Discord no longer finds the thread.
                    self._webhooks.forget(webhook)
                break
            remember(self.webhook_ids, message_id, webhook.id)
            return message_id
        return None

    async def _send_as_bot(
        self, channel: Channel, thread: str | None, post: Outgoing, text: str, file: Upload | None
    ) -> str:
        body: Json = outgoing.content(post, text) | outgoing.nonce(post)
        if post.place.thread and not thread:
            body["message_reference"] = {"message_id": post.place.thread, "fail_if_not_exists": False}
        path = "/channels/{channel_id}/messages"
        try:
            return str((await self._api.call("POST", path, body, file=file, channel_id=thread or channel.id))["id"])
        except DiscordRefused as refusal:
            if file and (reason := await self._why_no_upload(refusal, channel)):
                raise _UploadRefused(reason) from None
            raise

    async def _why_no_upload(self, refusal: DiscordRefused, channel: Channel) -> str:
        """Return why a file was refused, in words for anyone in the chat. Return "" if the file was not the cause."""
        if refusal.status == 413 or refusal.code == _TOO_LARGE:
            return "The file is larger than Discord allows here"
        if refusal.code == _UPLOADS_LIMITED:
            return "Discord has limited uploads in this server"
        if refusal.status == 403 and permissions.ATTACH_FILES in await permissions.missing(self._api, channel):
            return permissions.advice_for_anyone("attach files", permissions.ATTACH_FILES)
        return ""


def _cut(caption: str) -> str:
    return f"{outgoing.chunks(caption)[0]}\n(The rest of this text did not fit.)"
