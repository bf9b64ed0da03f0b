"""Turns Matrix's events into the hub's messages."""

import re
from dataclasses import replace

from platforms.base import Attachment, Excerpt, Message
from platforms.http import Json
from platforms.matrix import events, ids, outgoing, typed_text
from platforms.matrix.api import Api
from platforms.matrix.rooms import Rooms

UNREADABLE = (LookupError, TypeError, ValueError, AttributeError)  # An event's content can have any shape.

_VOICE = "org.matrix.msc3245.voice"
_KINDS = ("m.text", "m.emote", "m.file", "m.image", "m.audio", "m.video")


def _attachments(content: Json) -> tuple[Attachment, ...]:
    if "url" not in content:
        return ()
    info = content.get("info") or {}
    attachment = Attachment(
        name=str(content.get("filename") or content.get("body") or "file"),
        source=str(content["url"]),
        size=int(info.get("size") or 0),
        is_voice=_VOICE in content,
        seconds=float(info.get("duration") or 0) / 1000,
    )
    return (attachment,)


def _left_out(content: Json) -> tuple[str, ...]:
    if "file" in content:
        return ("an encrypted file",)
    return ("a location",) if content.get("msgtype") == "m.location" else ()


def _not_input(event: Json, content: Json) -> str:
    """Return the reason why this message can never be an instruction, or "" if a person wrote it."""
    if "m.notice" in (event["content"].get("msgtype"), content.get("msgtype")) or outgoing.FIELD in event["content"]:
        return "it was posted by a bot"
    return "" if content.get("msgtype") in _KINDS or _left_out(content) else "it is not an ordinary message"


class Reader:
    def __init__(self, api: Api, rooms: Rooms) -> None:
        self._api = api
        self._rooms = rooms

    async def message(self, room: str, event: Json, edit: Json | None = None) -> Message:
        """Return the hub's form of a message, as it is after this edit or else after its last one."""
        edit = edit or events.latest_edit(event)
        content = events.current_content(event, edit)
        bare = Message(
            channel=ids.qualify(room),
            id=event["event_id"],
            author=ids.qualify(event["sender"]),
            written_at=event["origin_server_ts"] / 1000,
            thread=events.related(event, "m.thread"),
            edited_at=edit["origin_server_ts"] / 1000 if edit else 0,
            not_input=_not_input(event, content),
        )
        if bare.not_input:
            return bare
        try:
            message = await self._with_content(bare, event, content)
            return await self._as_a_reply(replace(message, direct=await self._rooms.is_direct(room)), event)
        except UNREADABLE:  # One odd message must not stop a catch-up.
            return replace(bare, not_input="it holds something that the relay could not read")

    async def excerpt(self, event: Json) -> Excerpt:
        """Return a message as context for another."""
        content, author = events.current_content(event), ids.qualify(event["sender"])
        try:
            text, _ = typed_text.restore(content, await self._own_server(), is_a_reply=bool(events.replied_to(event)))
            return Excerpt(event["event_id"], author, text, _attachments(content), _left_out(content))
        except UNREADABLE:
            return Excerpt(event["event_id"], author, "", left_out=("a message that the relay could not read",))

    async def _own_server(self) -> str:
        return (await self._api.bot()).partition(":")[2]

    async def _with_content(self, bare: Message, event: Json, content: Json) -> Message:
        bot = await self._api.bot()
        is_a_reply = bool(events.replied_to(event))
        typed, mentioned = typed_text.restore(content, await self._own_server(), is_a_reply=is_a_reply)
        whole, short = re.escape(f"@{ids.qualify(bot)}"), bot.partition(":")[0]
        ends = r"(?![\w-]|[.:]\w)"
        opening = re.match(rf"(?:{whole}|(?P<short>(?i:{re.escape(short)}))){ends}[,:]?\s*", typed)
        text = re.sub(rf"{whole}:?\Z", "", typed[opening.end() :] if opening else typed).rstrip()
        others = tuple(each for each in mentioned if each != ids.qualify(bot))
        # Some clients copy into a reply the mentions of the message that it answers.
        listed = [] if is_a_reply else (content.get("m.mentions") or {}).get("user_ids", [])
        attachments = _attachments(content)
        return replace(
            bare,
            text=text,
            files=tuple(each.name for each in attachments),
            attachments=attachments,
            left_out=_left_out(content),
            mentions=tuple(each for each in mentioned if f"@{each}" in text),
            mentions_bot=bool(opening) or others != mentioned or bot in listed,
            mentions_others=bool(others) or any(each != bot for each in listed),
            opens_with_other=not opening and typed.startswith("@matrix:"),
            typed_name=short[1:] if opening and opening["short"] else "",
        )

    async def _as_a_reply(self, message: Message, event: Json) -> Message:
        """Put a reply in the thread of what it answers. A client without threads can reply in no other way."""
        parent_id = events.replied_to(event)
        parent = await self._api.event(ids.local(message.channel), parent_id) if parent_id else None
        if not parent or events.is_deleted(parent):
            return message
        thread = message.thread or events.related(parent, "m.thread")
        if parent["sender"] == await self._api.bot():
            return replace(message, thread=thread or parent_id, mentions_bot=True, replies_to_post=parent_id)
        is_for_a_colleague = not (message.mentions_bot or message.direct) and parent["sender"] != event["sender"]
        return replace(
            message,
            thread=thread,
            replies_to=await self.excerpt(parent),
            opens_with_other=message.opens_with_other or is_for_a_colleague,
        )
