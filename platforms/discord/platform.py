"""Implements the platform contract for Discord."""

import contextlib
from collections import defaultdict
from collections.abc import Mapping, Sequence

from platforms.base import (
    Attachment,
    Button,
    ChannelInfo,
    Excerpt,
    Inbox,
    Link,
    Mark,
    Message,
    Outgoing,
    Place,
    Refused,
)
from platforms.discord import direct, history, ids, permissions
from platforms.discord.api import Api, DiscordRefused, Json
from platforms.discord.channels import Channel, Channels
from platforms.discord.editing import Editor
from platforms.discord.events import Events
from platforms.discord.forwards import Forwards
from platforms.discord.gateway import missing_intent
from platforms.discord.incoming import Reader, is_stand_in
from platforms.discord.posting import Poster
from platforms.discord.settings import Settings
from platforms.discord.webhooks import Webhooks

_MAY_READ_CONTENT = 1 << 18 | 1 << 19  # the flags of a verified application and of a small one
_REACTIONS = {
    Mark.QUEUED: "⏳",
    Mark.WORKING: "👀",
    Mark.DONE: "✅",
    Mark.FAILED: "❌",
    Mark.STOPPED: "🚫",
    Mark.UNDECIDED: "❓",
}


class DiscordPlatform:
    """Implements `Platform`, and every capability in `platforms.base` except `KeepsBacklog`."""

    typing_seconds: float = 10

    def __init__(self, settings: Settings, token: str) -> None:
        self.command = settings.command
        self.link = Link()
        self._api = Api(settings, token)
        self._channels = Channels(self._api)
        self._reader = Reader(self._api, self._channels)
        self._forwards = Forwards()
        self._webhooks = Webhooks(self._api)
        self._poster = Poster(self._api, self._channels, self._webhooks)
        self._editor = Editor(self._api, self._poster, self._webhooks)

    async def check(self) -> None:
        await self._api.client()

    def now(self) -> float | None:
        return self._api.clock.now()

    async def listen(self, inbox: Inbox) -> None:
        events = Events(
            self._api,
            self._channels,
            self._read,
            inbox,
            self.command,
            note_title=self._note_title,
            forwards=self._forwards,
        )
        await events.run(self.link)

    async def diagnose(self, *, may_connect: bool) -> dict[str, str]:
        application = await self._api.call("GET", "/oauth2/applications/@me")
        return {"intent": "" if application["flags"] & _MAY_READ_CONTENT else missing_intent(application["id"])}

    async def channels(self) -> list[ChannelInfo]:
        found = await self._channels.list_all()
        return [
            ChannelInfo(ids.qualify(each.id), f"#{each.name} in {guild}") for guild, each in found if each.has_threads
        ]

    async def invitation(self) -> str:
        return f"To add the bot to your server, open {await permissions.invitation(self._api)}"

    async def missing_extras(self) -> list[str]:
        return await permissions.missing_extras(self._api, await self._channels.guilds())

    async def post(self, post: Outgoing) -> str:
        return await self._poster.post(post)

    async def find(self, post: Outgoing) -> str | None:
        return await self._poster.find(post)

    async def edit(self, message_id: str, post: Outgoing) -> None:
        await self._editor.edit(message_id, post)

    async def whisper(self, place: Place, person: str, text: str) -> None:
        await direct.notify(self._api, self._channels, place, person, text)

    async def offer(self, place: Place, person: str, text: str, buttons: Sequence[Button]) -> None:
        await direct.notify(self._api, self._channels, place, person, text, buttons)

    async def show_typing(self, place: Place) -> None:
        """Type in the thread, or in its channel for as long as no post has started that thread."""
        possible = await self._poster.possible_channels(place)
        if started := [each for each in possible[:-1] if each in self._channels.known] + possible[-1:]:
            await self._api.call("POST", "/channels/{channel_id}/typing", channel_id=started[0])

    async def pin(self, place: Place, message_id: str, *, on: bool) -> None:
        path = "/channels/{channel_id}/messages/pins/{message_id}"
        channel_id = await self._poster.channel_of(place, message_id)
        try:
            await self._api.call("PUT" if on else "DELETE", path, channel_id=channel_id, message_id=message_id)
        except DiscordRefused as refusal:
            if refusal.status == 403:
                raise Refused(permissions.advice_for_anyone("pin messages", "Pin Messages")) from None
            if on or refusal.status != 404:
                raise

    async def mark(self, place: Place, message_id: str, mark: Mark, *, on: bool) -> None:
        path = "/channels/{channel_id}/messages/{message_id}/reactions/{emoji}/@me"
        where = {"channel_id": await self._channel_id_of(place, message_id), "message_id": message_id}
        try:
            await self._api.call(
                "PUT" if on else "DELETE", path, None, query=None, file=None, emoji=_REACTIONS[mark], **where
            )
        except DiscordRefused as refusal:
            if refusal.status != 404:
                raise

    async def history(self, channel: str, since: float, threads: Sequence[str]) -> list[Message]:
        """Return the newer messages. `threads` is not needed, since Discord tells which threads have any."""
        described = await self._describe(ids.local(channel))
        parent, after = self._channels.note(described), ids.first_at(since)
        top_level = [] if parent.is_forum else await history.read(self._api, parent.id, after)
        if not top_level and int(described.get("last_message_id") or 0) > after:
            await permissions.check_history(self._api, parent)  # Otherwise the cursor could pass unread messages.
        messages = [(raw, parent) for raw in top_level]
        if parent.has_threads:
            for raw_thread in await history.threads_with_news(self._api, parent, since):
                thread = self._channels.note(raw_thread, parent.guild)
                with contextlib.suppress(Refused):  # One closed thread must not hide the others.
                    messages += [(raw, thread) for raw in await history.read(self._api, thread.id, after)]
        return [await self._read(raw, where) for raw, where in messages if not await self._api.is_own(raw)]

    async def reread(self, channel: str, messages: Mapping[str, str | None]) -> dict[str, Message]:
        by_channel = defaultdict(list)
        for message_id, thread in messages.items():
            by_channel[await self._channel_id_of(Place(channel, thread), message_id)].append(message_id)
        present = {}
        for channel_id, wanted in by_channel.items():
            listed = []
            if len(wanted) > 1:  # One list is cheaper than a call for each message.
                listed = await history.read_if_there(self._api, channel_id, min(map(int, wanted)) - 1)
            by_id = {raw["id"]: raw for raw in listed}
            for message_id in wanted:
                if raw := by_id.get(message_id) or await history.read_one(self._api, channel_id, message_id):
                    present[message_id] = await self._read(raw, await self._channels.get(channel_id))
        return present

    async def fetch(self, attachment: Attachment, most_bytes: int) -> bytes:
        return await self._api.download(attachment.source, most_bytes)

    async def thread_before(self, place: Place, message_id: str) -> list[Excerpt]:
        assert place.thread
        thread = ids.thread_id(place.thread)
        # A thread has the id of the message that it hangs on, which is in the channel above it.
        first = await history.read_one(self._api, await self._channel_id_of(Place(place.channel), thread), thread)
        by_id = {first["id"]: first} if first else {}
        by_id |= {raw["id"]: raw for raw in await history.read_before(self._api, thread, message_id)}
        others = [raw for raw in by_id.values() if not await self._api.is_own(raw)]
        return [self._reader.excerpt(raw) for raw in others if not is_stand_in(raw)]

    async def excerpt(self, place: Place, message_id: str) -> Excerpt:
        # The message that a thread hangs on is in the channel above it.
        where = Place(place.channel) if place.thread == message_id else place
        channel = await self._channels.get(ids.local(place.channel))
        channel_id = await self._channel_id_of(where, message_id)
        try:
            raw = await history.read_one(self._api, channel_id, message_id)
        except DiscordRefused:
            await permissions.check_history(self._api, channel)
            raise
        if not raw:
            raise Refused("The message was deleted, or only one person can see it")
        return self._reader.excerpt(raw)

    async def mention(self) -> str:
        return f"@{await self._api.bot_name()}"

    async def address_of(self, place: Place, message_id: str) -> str:
        guild = (await self._channels.get(ids.local(place.channel))).guild
        channel_id = await self._poster.channel_of(place, message_id)
        return f"https://discord.com/channels/{guild or '@me'}/{channel_id}/{message_id}"

    async def name(self, person_or_channel: str) -> str:
        discord_id = ids.local(person_or_channel)
        if discord_id not in self._channels.known:
            with contextlib.suppress(DiscordRefused):  # An id does not show whether it is a person's.
                user = await self._api.call("GET", "/users/{user_id}", user_id=discord_id)
                return str(user.get("global_name") or user["username"])
        return (await self._channels.get(discord_id)).name

    async def find_channel(self, written: str) -> ChannelInfo:
        channel = await self._look_up(written)
        if channel.is_thread:
            raise Refused(f"That is a thread. Attach its channel, {channel.place.channel}, which covers its threads")
        if channel.is_direct:
            return ChannelInfo(ids.qualify(channel.id), "direct messages", direct=True)
        lacking = await permissions.missing(self._api, channel)
        warning = await permissions.advice(self._api, lacking) if lacking else ""
        return ChannelInfo(ids.qualify(channel.id), f"#{channel.name}", warning)

    async def close(self) -> None:
        await self._webhooks.close()
        await self._api.close()

    async def _read(self, raw: Json, channel: Channel, *, redelivered: bool = False) -> Message:
        message = await self._reader.message(raw, channel, redelivered=redelivered)
        if not message.thread:
            self._poster.note_title(message.id, message.text)
        if message.not_input:
            return message
        if raw.get("message_snapshots") and not message.text:
            self._forwards.note(self._reader.excerpt(raw))
        return self._forwards.paired(message)

    def _note_title(self, raw: Json) -> None:
        self._poster.note_title(raw["id"], self._reader.excerpt(raw).text)

    async def _channel_id_of(self, place: Place, message_id: str) -> str:
        """Return the id of the Discord channel or thread whose history holds this message."""
        channel = await self._channels.get(ids.local(place.channel))
        if place.thread and not channel.is_direct:  # In a direct conversation, a thread is only a chain of replies.
            return ids.thread_id(place.thread)
        return message_id if channel.is_forum else channel.id

    async def _describe(self, channel_id: str) -> Json:
        try:
            return await self._channels.fetch(channel_id)
        except DiscordRefused as refusal:
            if refusal.status != 403:
                raise
            raise Refused(await permissions.advice(self._api, ["View Channel"])) from None

    async def _look_up(self, written: str) -> Channel:
        """Find a channel by its id, link or name, or the direct messages with a person."""
        channel, person = ids.parse_channel(written), ids.parse_person(written)
        if channel:
            with contextlib.suppress(DiscordRefused):
                return self._channels.note(await self._describe(ids.local(channel)))
        if person:
            with contextlib.suppress(DiscordRefused):
                return await self._channels.direct_with(ids.local(person))
        if channel or person:
            raise Refused("Discord knows no channel or person with that id. Use Copy Link in the channel's menu")
        try:
            return await self._channels.named(written.removeprefix("#").lower())
        except Refused as refusal:
            raise Refused(
                f"{refusal}. To add the bot to a server, open {await permissions.invitation(self._api)}"
            ) from None
