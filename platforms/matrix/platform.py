"""Implements the platform contract for Matrix."""

import contextlib
import math
import secrets
from collections.abc import Mapping, Sequence

from platforms import markdown
from platforms.base import (
    Attachment,
    ChannelInfo,
    Excerpt,
    Inbox,
    Link,
    Mark,
    Message,
    Outgoing,
    Part,
    Place,
    Records,
    Refused,
)
from platforms.http import Json
from platforms.matrix import events, history, ids, outgoing
from platforms.matrix.api import Api
from platforms.matrix.incoming import Reader
from platforms.matrix.posting import Poster
from platforms.matrix.rooms import Rooms
from platforms.matrix.settings import Settings
from platforms.matrix.syncing import Syncer

# A reaction and its removal are both events, so only a command's end gets one. Until then, the bot marks it as read.
_REACTIONS = {Mark.DONE: "✅", Mark.FAILED: "❌", Mark.STOPPED: "🚫", Mark.UNDECIDED: "❓"}
_NOTICE_CHARS = 8000
_ENOUGH_REPLIES = 25
_NEEDED_VERSION = "v1.11"  # Since this version of the specification, downloads take a token.


class MatrixPlatform:
    """Sync is the backlog. The history covers what was written before the first sync, or before a restored backup."""

    command = outgoing.COMMAND
    backlog_seconds = math.inf
    typing_seconds: float = 6  # Nothing ends the sign early.

    def __init__(self, settings: Settings, token: str) -> None:
        self.link = Link()
        self._api = Api(settings, token)
        self._rooms = Rooms(self._api)
        self._reader = Reader(self._api, self._rooms)
        self._poster = Poster(self._api)

    def use_records(self, records: Records) -> None:
        self._records = records

    async def check(self) -> None:
        await self._api.bot(afresh=True)

    def now(self) -> float | None:
        return self._api.client.clock.now()

    async def listen(self, inbox: Inbox) -> None:
        await Syncer(self._api, self._rooms, self._reader, self._poster, self._records, inbox).run(self.link)

    async def diagnose(self, *, may_connect: bool) -> dict[str, str]:
        """Find nothing more. What can be wrong belongs to a room, and `find_channel` reports that."""
        return {}

    async def missing_extras(self) -> list[str]:
        versions = (await self._api.call("GET", "/_matrix/client/versions")).get("versions", [])
        too_old = f"The homeserver is older than Matrix {_NEEDED_VERSION}, so the bot gets no files. Upgrade it."
        return [] if _NEEDED_VERSION in versions else [too_old]

    async def channels(self) -> list[ChannelInfo]:
        return await self._rooms.usable()

    async def invitation(self) -> str:
        bot = await self._api.bot()
        return f"The bot is {bot}. It makes a private room for you. For a team, make an unencrypted room and invite it."

    async def post(self, post: Outgoing) -> str:
        return await self._poster.post(post)

    async def find(self, post: Outgoing) -> str | None:
        return await self._poster.find(post)

    async def edit(self, message_id: str, post: Outgoing) -> None:
        await self._poster.edit(message_id, post)

    async def whisper(self, place: Place, person: str, text: str) -> None:
        """Write in the person's direct room. The first notice for someone invites them to it."""
        room = ids.local(place.channel)
        text = text.replace("@matrix:@", "@")
        label = ""
        if room != (direct := await self._rooms.direct_with(ids.local(person))):
            place, label = Place(ids.qualify(direct)), f"In {await self._rooms.name(room)}"
            if f"`{self.command} " in text:
                text += "\n\nA command acts where you write it, so write it in that room."
        for chunk in markdown.split(text, _NOTICE_CHARS, _NOTICE_CHARS):
            await self._poster.post(Outgoing(secrets.token_hex(16), place, label, Part(chunk), 0))

    async def mark(self, place: Place, message_id: str, mark: Mark, *, on: bool) -> None:
        room = ids.local(place.channel)
        if mark in _REACTIONS:
            await (self._poster.react if on else self._poster.take_back)(room, message_id, _REACTIONS[mark])
        elif on:
            await self._api.call("POST", "rooms/{}/receipt/m.read/{}", room, message_id, json={})

    async def show_typing(self, place: Place) -> None:
        sign = {"typing": True, "timeout": int(self.typing_seconds * 1000)}
        await self._api.call("PUT", "rooms/{}/typing/{}", ids.local(place.channel), await self._api.bot(), json=sign)

    async def address_of(self, place: Place, message_id: str) -> str:
        return ids.link_to(ids.local(place.channel), message_id)

    async def history(self, channel: str, since: float, threads: Sequence[str]) -> list[Message]:
        """Return the newer messages. `threads` is not needed, since replies are in the room's own timeline."""
        room = ids.local(channel)
        found = await self._by_others(await history.messages_since(self._api, room, since))
        return [await self._reader.message(room, event) for event in found]

    async def reread(self, channel: str, messages: Mapping[str, str | None]) -> dict[str, Message]:
        room = ids.local(channel)
        found = [await self._api.event(room, event_id) for event_id in messages]
        present = [event for event in found if event and not events.is_deleted(event)]
        return {event["event_id"]: await self._reader.message(room, event) for event in present}

    async def fetch(self, attachment: Attachment, most_bytes: int) -> bytes:
        return await self._api.download(attachment.source, most_bytes)

    async def thread_before(self, place: Place, message_id: str) -> list[Excerpt]:
        assert place.thread
        room = ids.local(place.channel)
        end = await self._api.event(room, message_id)
        before = end["origin_server_ts"] if end else math.inf
        earlier: list[Json] = []
        with contextlib.suppress(Refused):  # The thread's first message may be older than the bot may see.
            async for page in history.replies_backwards(self._api, room, place.thread):
                earlier += await self._by_others([each for each in page if each["origin_server_ts"] < before])
                if len(earlier) >= _ENOUGH_REPLIES:
                    break
        first = await self._api.event(room, place.thread)
        found = [*await self._by_others([first] if first else []), *reversed(earlier)]
        return [await self._reader.excerpt(event) for event in found]

    async def name(self, person_or_channel: str) -> str:
        own_id = ids.local(person_or_channel)
        if not own_id.startswith("@"):
            return (await self._rooms.name(own_id)).removeprefix("#")
        return str((await self._api.call("GET", "profile/{}", own_id)).get("displayname") or own_id)

    async def find_channel(self, written: str) -> ChannelInfo:
        return await self._rooms.find(written)

    async def close(self) -> None:
        await self._poster.close()
        await self._api.client.close()

    async def _by_others(self, found: list[Json]) -> list[Json]:
        """Keep the messages that other people have written. An edit is not one, and its original shows it."""
        bot = await self._api.bot()
        messages = [each for each in found if each["type"] == "m.room.message" and "state_key" not in each]
        present = [each for each in messages if not (events.is_deleted(each) or events.related(each, "m.replace"))]
        return [each for each in present if each["sender"] != bot]
