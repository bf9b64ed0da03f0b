"""Remembers what Telegram cannot be asked: a message's thread, a button's control, and the names of chats and people.

Telegram has no threads. A chain of replies is taken as one, and a reply names only the message just before it.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict

from platforms.base import Button, Place, Records
from platforms.http import Json
from platforms.telegram import ids


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]


def _key_of_text(channel: str, text: str) -> str:
    return f"text {channel} {_digest(''.join(text.split()))}"  # Telegram trims a text's spaces.


def _as_stored(place: Place, button: Button) -> str:
    return json.dumps({"place": asdict(place), "button": asdict(button)})


def data_of(place: Place, button: Button) -> str:
    """Return what a click on the button sends back. Telegram allows only 64 bytes."""
    return _digest(_as_stored(place, button))


class Memory:
    records: Records

    def __init__(self) -> None:
        self._usernames: dict[str, int] = {}  # These have been stored since the start.

    # Threads

    async def note_reply(self, channel: str, message_id: str, thread: str) -> None:
        await self.records.put({f"thread {channel} {message_id}": thread, f"latest {channel} {thread}": message_id})

    async def note_before_posting(self, shown_in: Place, text: str, place: Place, buttons: Sequence[Button]) -> None:
        """Store a post's thread and buttons. If the answer is lost, its text is all that the post can be known by.

        `place` is where its buttons act. Only for a private notice is that not where it is shown.
        """
        chat = ids.chat_of(shown_in.channel)
        texts = {f"button {chat} {data_of(place, each)}": _as_stored(place, each) for each in buttons}
        if shown_in.thread and text:
            texts[_key_of_text(shown_in.channel, text)] = shown_in.thread
        if texts:
            await self.records.put(texts)

    async def note_post(self, place: Place, message_id: str) -> None:
        await self.records.put({f"thread {place.channel} {message_id}": place.thread or message_id})

    async def thread_of(self, channel: str, message_id: str, text_of_a_post: str = "") -> str:
        """Return the thread that a reply to this message is in."""
        thread = await self.records.get(f"thread {channel} {message_id}")
        if not thread and text_of_a_post:
            thread = await self.records.get(_key_of_text(channel, text_of_a_post))
        return thread or message_id

    async def latest_in(self, place: Place) -> str | None:
        """Return the last message that a person has written in the thread."""
        return await self.records.get(f"latest {place.channel} {place.thread}") or place.thread

    # Buttons

    async def button(self, chat: int, data: str) -> tuple[Place, Button] | None:
        """Return a button that was shown in this chat, and where it acts."""
        if not (stored := await self.records.get(f"button {chat} {data}")):
            return None
        found = json.loads(stored)
        channel = found["place"]["channel"]
        place = Place(await self.records.get(f"moved {channel}") or channel, found["place"]["thread"])
        return place, Button(**found["button"])

    async def note_move(self, old: str, new: str) -> None:
        await self.records.put({f"moved {old}": new}, for_good=True)

    # Albums

    async def note_album(self, parts: list[Json]) -> None:
        await self.records.put({f"album {parts[0]['media_group_id']}": json.dumps(parts)})

    async def album_of(self, part: Json) -> list[Json]:
        parts: list[Json] = json.loads(await self.records.get(f"album {part['media_group_id']}") or "[]")
        return parts

    # Names

    async def note_username(self, user: Json) -> None:
        name = user.get("username", "").lower()
        if name and self._usernames.get(name) != user["id"]:
            await self.records.put({f"username {name}": str(user["id"])}, for_good=True)
            self._usernames[name] = user["id"]

    async def last_user_named(self, username: str) -> int | None:
        stored = await self.records.get(f"username {username.lower()}")
        return int(stored) if stored else None

    async def titles(self) -> dict[str, str]:
        """Return the title of each group and topic that is known, by its channel."""
        titles: dict[str, str] = json.loads(await self.records.get("titles") or "{}")
        return titles

    async def note_title(self, channel: str, title: str | None) -> None:
        """Store a channel's title, or with None forget the channel."""
        before = await self.titles()
        after = {key: value for key, value in (before | {channel: title}).items() if value}
        if after != before:
            await self.records.put({"titles": json.dumps(after)}, for_good=True)
