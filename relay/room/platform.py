"""Implements the platform contract for rooms. The relay's own database takes the place of a chat service."""

import asyncio
import re
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from platforms.base import (
    Attachment,
    Button,
    ChannelInfo,
    Excerpt,
    Inbox,
    Invocation,
    Mark,
    Message,
    Outgoing,
    Part,
    Place,
    Refused,
    Unreachable,
)
from relay.config.room_notation import NAME_RULE, ROOM, ROOM_USER, local, qualify
from relay.errors import RelayError
from relay.hub.core import files
from relay.room import addressees, messages
from relay.store.backend import StoreUnavailable
from relay.store.database import Store, Transaction
from relay.store.tables import RoomMessage

T = TypeVar("T")

_VOICE_NOTE = re.compile(r"voice-note\.\w+")  # The page's microphone button gives its recordings this name.


class NotListening(RelayError):
    """A message or click came while the hub was not taking any input."""

    def __init__(self) -> None:
        super().__init__("The relay is starting or stopping. Try again in a moment.")


def _as_input(tx: Transaction, row: RoomMessage) -> Message:
    return Message(
        channel=row.channel,
        id=str(row.id),
        author=row.author,
        written_at=row.written_at,
        text=row.text,
        thread=str(row.thread) if row.thread else None,
        mentions_bot=row.text.startswith("/"),  # so `/stop` is a control, and a bare "help" is for the agent
        direct=True,  # It needs no mention. Who reads the answer is decided in privacy.py.
        opens_with_other=bool(addressees.of(tx, row)),
        files=tuple(name for _, name in row.files),
        attachments=tuple(
            Attachment(name, file_id, is_voice=bool(_VOICE_NOTE.fullmatch(name))) for file_id, name in row.files
        ),
    )


def _with_names(text: str) -> str:
    """Write a notice's mentions as people type them in a room."""
    return text.replace(f"@{ROOM}:", "@")


class RoomPlatform:
    """The platform for rooms. The web server also calls it, to pass on what people send and click."""

    command = "/agent"

    def __init__(self, store: Store) -> None:
        self._store = store
        self._inbox: Inbox | None = None
        self.time_zones: dict[str, str] = {}  # The browser that each person used last has given these.

    async def time_zone(self, person: str) -> str:
        return self.time_zones.get(person, "")

    async def send(
        self,
        channel: str,
        key: str,
        text: str,
        thread: int | None = None,
        file_keys: Sequence[str] = (),
        *,
        author: str = ROOM_USER,
    ) -> int:
        """Store a person's message, pass it to the hub, and return its id.

        If the relay dies between those two steps, catch-up finds the message.
        """
        inbox = self._listening()
        message = await self._store.run(
            lambda tx: _as_input(tx, messages.write(tx, channel, key, text, thread, file_keys, author))
        )
        await inbox.message(message)
        return int(message.id)

    async def click(
        self, channel: str, key: str, control: str, token: str | None = None, *, author: str = ROOM_USER
    ) -> str:
        """Pass a click to the hub, and return the answer."""
        invocation = Invocation(f"click-{key}", Place(channel), author, control, token=token, direct=True)
        return _with_names(await self._listening().invoked(invocation))

    async def check(self) -> None:
        """Do nothing, since a room has no credentials."""

    async def mention(self) -> str:
        """Return no mention, since every message in a room is for the bot."""
        return ""

    async def listen(self, inbox: Inbox) -> None:
        inbox.connected()
        self._inbox = inbox
        try:
            await asyncio.Event().wait()
        finally:
            self._inbox = None

    async def post(self, post: Outgoing) -> str:
        return str(await self._run(lambda tx: messages.post(tx, post)))

    async def find(self, post: Outgoing) -> str | None:
        message = await self._run(lambda tx: messages.by_key(tx, post.place.channel, post.key))
        return str(message.id) if message else None

    async def edit(self, message_id: str, post: Outgoing) -> None:
        await self._run(lambda tx: messages.edit(tx, int(message_id), post))

    async def whisper(self, place: Place, person: str, text: str) -> None:
        await self.offer(place, person, text, ())

    async def offer(self, place: Place, person: str, text: str, buttons: Sequence[Button]) -> None:
        part = Part(_with_names(text))
        notice = Outgoing(secrets.token_hex(8), place, "relay", part, time.time(), buttons=tuple(buttons))
        await self._run(lambda tx: messages.post(tx, notice, only_for=person))

    async def mark(self, place: Place, message_id: str, mark: Mark, *, on: bool) -> None:
        """Tell open pages that the message has changed. They read its state from its command."""
        if on:
            await self._run(lambda tx: messages.touch(tx, tx.get_one(RoomMessage, int(message_id))))

    async def history(self, channel: str, since: float, threads: Sequence[str]) -> list[Message]:
        return await self._run(lambda tx: [_as_input(tx, row) for row in messages.written_since(tx, channel, since)])

    async def reread(self, channel: str, messages: Mapping[str, str | None]) -> dict[str, Message]:
        def read(tx: Transaction) -> dict[str, Message]:
            rows = [tx.get(RoomMessage, int(message_id)) for message_id in messages]
            return {str(row.id): _as_input(tx, row) for row in rows if row}

        return await self._run(read)

    async def fetch(self, attachment: Attachment, most_bytes: int) -> bytes:
        return (await self._run(lambda tx: files.read(tx, attachment.source))).data

    async def thread_before(self, place: Place, message_id: str) -> list[Excerpt]:
        """Return no context, since every message in a room has been addressed to an agent."""
        return []

    async def name(self, person_or_channel: str) -> str:
        return local(person_or_channel)

    async def find_channel(self, written: str) -> ChannelInfo:
        if not (channel := qualify(written)):
            raise Refused(f"That cannot name a room. {NAME_RULE}")
        return ChannelInfo(channel, f"#{local(channel)}", direct=True)

    async def close(self) -> None:
        """Do nothing, since the store belongs to the caller."""

    def _listening(self) -> Inbox:
        if not self._inbox:
            raise NotListening
        return self._inbox

    async def _run(self, operation: Callable[[Transaction], T]) -> T:
        try:
            return await self._store.run(operation)
        except StoreUnavailable as error:
            raise Unreachable(str(error)) from None
