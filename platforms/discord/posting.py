"""Sends a post to the thread on its message or, where there can be no thread, as a reply beside that message."""

import contextlib

from platforms.base import Outgoing, Place, RateLimited, Refused, ThreadGone, Upload
from platforms.discord import history, ids, outgoing, permissions
from platforms.discord.api import INVALID_BODY, THREAD_EXISTS, Api, DiscordRefused, Json
from platforms.discord.channels import Channel, Channels

_CLOCK_MARGIN_SECONDS = 3600
_MOST_TITLES = 1_000
_TITLE_CHARS = 60


class Poster:
    """Sends, finds and edits the bot's posts."""

    def __init__(self, api: Api, channels: Channels) -> None:
        self._api = api
        self._channels = channels
        self._titles: dict[str, str] = {}

    def note_title(self, message_id: str, text: str) -> None:
        """Remember what to call a thread on this message, in case it gets one."""
        self._titles[message_id] = " ".join(text[: _TITLE_CHARS * 10].split())[:_TITLE_CHARS]
        if len(self._titles) > _MOST_TITLES:
            del self._titles[next(iter(self._titles))]

    async def post(self, post: Outgoing) -> str:
        channel = await self._channels.get(ids.local(post.place.channel))
        try:
            return await self._post(post, channel)
        except DiscordRefused as refusal:
            if refusal.status == 403 and (lacking := await permissions.missing(self._api, channel)):
                raise Refused(await permissions.advice(self._api, lacking)) from None
            raise

    async def find(self, post: Outgoing) -> str | None:
        after = ids.first_at(post.created_at - _CLOCK_MARGIN_SECONDS)
        read_any = False
        for channel_id in await self._possible_channels(post.place):
            for raw in await history.read_if_there(self._api, channel_id, after):
                read_any = True
                if await self._api.is_own(raw) and outgoing.is_same_post(post, raw["content"]):
                    return str(raw["id"])
        if not read_any:
            await permissions.check_history(self._api, await self._channels.get(ids.local(post.place.channel)))
        return None

    async def edit(self, message_id: str, post: Outgoing) -> None:
        path = "/channels/{channel_id}/messages/{message_id}"
        body = outgoing.content(post, post.part.text)
        if post.part.as_file or len(body["content"]) > outgoing.MAX_CONTENT_CHARS:
            del body["content"]  # The text was sent as a file, and stays there.
        for channel_id in await self._possible_channels(post.place):
            try:
                await self._api.call("PATCH", path, body, channel_id=channel_id, message_id=message_id)
                return
            except DiscordRefused as refusal:
                if refusal.status != 404:
                    raise

    async def channel_of(self, place: Place, message_id: str) -> str:
        """Return the id of the channel or thread that a post for this place went to."""
        possible = await self._possible_channels(place)
        for channel_id in possible[:-1]:
            if await history.read_one(self._api, channel_id, message_id):
                return channel_id
        return possible[-1] if possible else message_id  # A forum's post is in a thread with its own id.

    async def _possible_channels(self, place: Place) -> list[str]:
        """Return the ids of the channels that a post for this place may have gone to."""
        channel = await self._channels.get(ids.local(place.channel))
        thread = [ids.thread_id(place.thread)] if place.thread and channel.has_threads else []
        return thread if channel.is_forum or ids.is_private(place.thread or "") else [*thread, channel.id]

    async def _post(self, post: Outgoing, channel: Channel) -> str:
        thread = post.place.thread
        if thread and channel.has_threads:
            if thread not in self._channels.known and not (channel.is_forum or ids.is_private(thread)):
                await self._start_thread(channel, thread, self._titles.get(thread) or post.label)
            try:
                return await self._send(ids.thread_id(thread), post, {})
            except DiscordRefused as refusal:  # The thread was never made, or is locked, or is closed to the bot.
                if channel.is_forum or ids.is_private(thread) or refusal.status == 413:
                    raise
        if channel.is_forum:
            raise Refused("A forum has no place for a post outside its threads")
        reference = {"message_reference": {"message_id": thread, "fail_if_not_exists": False}} if thread else {}
        try:
            return await self._send(channel.id, post, reference)
        except DiscordRefused as refusal:
            if thread and refusal.status != 413:  # A reply needs Read Message History, and a plain post does not.
                raise ThreadGone(str(refusal)) from None
            raise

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

    async def _send(self, channel_id: str, post: Outgoing, extra: Json) -> str:
        """Send the post to this channel. A text that Discord cannot show goes as a file."""

        async def send(text: str, file: Upload | None = None) -> str:
            body = outgoing.content(post, text) | outgoing.nonce(post) | extra
            sent = await self._api.call(
                "POST", "/channels/{channel_id}/messages", body, file=file, channel_id=channel_id
            )
            return str(sent["id"])

        if post.upload:
            return await send(post.part.text, post.upload)
        file = Upload("answer.md", post.part.text.encode())
        if post.part.as_file:
            return await send("The whole text is in this file.", file)
        if len(outgoing.content(post, post.part.text)["content"]) <= outgoing.MAX_CONTENT_CHARS:
            try:
                return await send(post.part.text)
            except DiscordRefused as refusal:
                if refusal.code != INVALID_BODY:
                    raise
        return await send("Discord could not show this text, so it is in a file.", file)
