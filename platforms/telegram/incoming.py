"""Turns Telegram's messages into the hub's."""

import contextlib
import re
from collections.abc import Collection
from dataclasses import replace

from platforms.base import Attachment, Excerpt, Message, Refused
from platforms.http import Json
from platforms.telegram import ids, typed_text
from platforms.telegram.api import Api
from platforms.telegram.memory import Memory

PAIRING_PREFIX = "pair-"

# The name of each kind of file, for when it has none. An animation also comes as a document.
_FILES = {
    "document": "file",
    "video": "video.mp4",
    "audio": "audio.mp3",
    "voice": "voice-note.ogg",
    "video_note": "video-note.mp4",
}
_LEFT_OUT = {
    "poll": "a poll",
    "location": "a location",
    "contact": "a contact",
    "checklist": "a checklist",
    "story": "a story",
    "game": "a game",
    "paid_media": "paid media",
    "rich_message": "a rich message",
}
_COMMAND = re.compile(r"(?P<marks>[`*_]*)/(?P<word>\w+)(?:@(?P<bot>\w+))?")
_MOST_USERNAMES = 10


def _attachments(raw: Json) -> list[Attachment]:
    found = [(kind, raw[kind], name) for kind, name in _FILES.items() if kind in raw]
    if "photo" in raw:  # The last of its sizes is the largest.
        found.append(("photo", raw["photo"][-1], f"photo-{raw.get('message_id', 1)}.jpg"))
    return [
        Attachment(
            name=file.get("file_name") or name,
            source=file["file_id"],
            size=file.get("file_size", 0),
            is_voice=kind in ("voice", "video_note") and "forward_origin" not in raw,
            seconds=file.get("duration", 0),
        )
        for kind, file, name in found
    ]


def _left_out(raw: Json) -> tuple[str, ...]:
    return tuple(what for kind, what in _LEFT_OUT.items() if kind in raw)


def _emoji_of(raw: Json) -> str:
    """Return the emoji that a sticker or a die stands for."""
    emoji: str = (raw.get("sticker") or raw.get("dice") or {}).get("emoji", "")
    return emoji


def _not_input(raw: Json) -> str:
    """Return the reason why this message can never be an instruction, or "" if a person wrote it."""
    if "sender_chat" in raw or "from" not in raw:
        return "it was sent anonymously, or in the name of a channel. Turn off Remain Anonymous"
    if raw["from"]["is_bot"] or "via_bot" in raw:
        return "it was posted by a bot, or through one"
    has_content = "text" in raw or _attachments(raw) or _left_out(raw) or _emoji_of(raw)
    return "" if has_content else "it is a service message"


def _original_author(raw: Json) -> str:
    """Return who wrote a message, which for a forwarded one is not its sender."""
    origin = raw.get("forward_origin") or {"sender_user": raw.get("from"), "chat": raw.get("sender_chat")}
    chat, user = origin.get("chat") or origin.get("sender_chat"), origin.get("sender_user")
    if user and not (chat or user["is_bot"]):
        return ids.person(user["id"])
    name = (chat or {}).get("title") or (user or {}).get("first_name") or origin.get("sender_user_name") or "Someone"
    return str(name).replace(":", " ")


def _replied_to(raw: Json) -> Json | None:
    """Return the message that this one replies to. In a topic, every other message points at the topic's first."""
    parent: Json | None = raw.get("reply_to_message")
    return None if not parent or "forum_topic_created" in parent else parent


def _excerpt(channel: str, raw: Json) -> Excerpt:
    text = typed_text.restore(raw, {})[0] or _emoji_of(raw)
    message_id = ids.message(channel, raw["message_id"])
    return Excerpt(message_id, _original_author(raw), text, tuple(_attachments(raw)), _left_out(raw))


class Reader:
    def __init__(self, api: Api, memory: Memory, controls: Collection[str]) -> None:
        self._api = api
        self._memory = memory
        self._controls = controls

    async def message(self, parts: list[Json]) -> Message:
        """Return the hub's form of a message. An album has several parts, and the first stands for them all."""
        raw = parts[0]
        channel = ids.channel_of(raw)
        message = Message(
            channel=channel,
            id=ids.message(channel, raw["message_id"]),
            author=ids.person((raw.get("from") or raw["chat"])["id"]),
            # Within a second the hub goes by the ids as text, which is their order only while they are equally long.
            written_at=raw["date"] + len(str(raw["message_id"])) / 1000,
            direct=ids.is_private(channel),
            not_input=_not_input(raw),
        )
        if message.not_input:
            return message
        message = replace(message, left_out=_left_out(raw))
        attachments = tuple(each for part in parts for each in _attachments(part))
        if "forward_origin" in raw:
            text = "\n".join(filter(None, (typed_text.restore(part, {})[0] for part in parts))) or _emoji_of(raw)
            author = _original_author(raw)
            quoted = f"{'@' if author.startswith('telegram:') else ''}{author} wrote:\n{text}"
            return replace(message, quoted=quoted, quoted_attachments=attachments)
        message = replace(message, attachments=attachments, files=tuple(each.name for each in attachments))
        return await self._as_a_reply(await self._with_text(message, parts), raw)

    async def _with_text(self, message: Message, parts: list[Json]) -> Message:
        bot = await self._api.bot()
        name = bot["username"].lower()
        usernames = [each for part in parts for each in typed_text.usernames_in(part)]
        people = await self._people_named(message.channel, [each for each in usernames if each != name])
        restored = [typed_text.restore(part, people) for part in parts]
        text = "\n".join(text for text, _ in restored if text).strip() or _emoji_of(parts[0])
        mentions = tuple(dict.fromkeys(each for _, mentions in restored for each in mentions))
        first = min(typed_text.entities_of(parts[0]), key=lambda each: each["offset"], default=None)
        opens_with_a_mention = bool(first and first["offset"] == 0 and "mention" in first["type"])

        without_opening = re.sub(rf"(?i)\A@{name}\b[,:]?\s*", "", text)
        message = replace(
            message,
            text=re.sub(rf"(?i)\s@{name}\Z", "", without_opening),
            mentions=mentions,
            mentions_bot=name in usernames or without_opening != text,
            mentions_others=bool(mentions) or any(each != name for each in usernames),
            opens_with_other=bool(mentions) and opens_with_a_mention and text.startswith("@telegram:"),
        )
        return self._as_a_command(message, name)

    def _as_a_command(self, message: Message, bot: str) -> Message:
        """Take the bot's name out of `/word@bot`. In a group, a command without a name may be another bot's."""
        if not (command := _COMMAND.match(message.text)):
            return message
        if command["bot"] and command["bot"].lower() != bot:
            return replace(message, not_input="it is a command for another bot")
        text = f"{command['marks']}/{command['word']}{message.text[command.end() :]}"
        if text == "/start":  # Clients send this when someone first opens the bot.
            text = "/help"
        is_ours = bool(command["bot"]) or command["word"].lower() in self._controls
        return replace(message, text=text, mentions_bot=message.mentions_bot or is_ours)

    async def _as_a_reply(self, message: Message, raw: Json) -> Message:
        message = replace(message, quoted=(raw.get("quote") or {}).get("text", ""))
        if not (parent := _replied_to(raw)):
            return message
        excerpt = _excerpt(message.channel, parent)
        sender = ids.person((parent.get("from") or {}).get("id", 0))
        if sender == ids.person((await self._api.bot())["id"]):
            shown = parent.get("text") or parent.get("caption", "")
            thread = await self._memory.thread_of(message.channel, excerpt.id, shown)
            return replace(message, thread=thread, mentions_bot=True, replies_to_post=excerpt.id)
        is_for_a_colleague = not (message.mentions_bot or message.direct) and sender != message.author
        return replace(
            message,
            thread=await self._memory.thread_of(message.channel, excerpt.id),
            replies_to=excerpt,
            opens_with_other=message.opens_with_other or is_for_a_colleague,
        )

    async def _people_named(self, channel: str, usernames: list[str]) -> dict[str, int]:
        """Return the ids of those who have written before. Each is checked, since a username can change hands."""
        people = {}
        for username in list(dict.fromkeys(usernames))[:_MOST_USERNAMES]:
            if user := await self._memory.last_user_named(username):
                with contextlib.suppress(Refused):
                    member = await self._api.call("getChatMember", chat_id=ids.chat_of(channel), user_id=user)
                    if member["user"].get("username", "").lower() == username:
                        people[username] = user
        return people
