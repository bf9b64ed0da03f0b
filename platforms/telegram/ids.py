"""Converts between Telegram's numbers, the hub's ids, and what people paste.

A channel is a chat, as in `telegram:-1001234`, or a topic of a forum, as in `telegram:-1001234/56`. A person's id is
also that of their private chat with the bot. A group's is negative.
"""

import re
from typing import Any

_SUPERGROUPS = -(10**12)  # Their ids lie below this one, and their links have the distance from it.
_GENERAL_TOPIC = 1  # Messages in it have no topic, and a post that names it is refused.
_NUMBER = r"[1-9][0-9]{0,15}"
_CHANNEL = re.compile(rf"(?:https://web\.telegram\.org/a/#)?(?P<chat>-?{_NUMBER})(?:[/_](?P<topic>{_NUMBER}))?")
_LINK = re.compile(rf"https://t\.me/c/(?P<chat>{_NUMBER})/(?P<first>{_NUMBER})(?:/(?P<second>{_NUMBER}))?/?(?:\?\S*)?")
# A small group gets a new id when it grows, and its messages are then counted from 1 again.
_IN_A_SMALL_GROUP = "g"


def person(user: int) -> str:
    return f"telegram:{user}"


def channel(chat: int, topic: int | None = None) -> str:
    return f"telegram:{chat}/{topic}" if topic and topic != _GENERAL_TOPIC else f"telegram:{chat}"


def channel_of(message: dict[str, Any]) -> str:
    """Return the channel of one of Telegram's messages. Outside a topic, `message_thread_id` marks replies."""
    return channel(message["chat"]["id"], message.get("message_thread_id") if message.get("is_topic_message") else None)


def chat_of(person_or_channel: str) -> int:
    return int(person_or_channel.removeprefix("telegram:").partition("/")[0])


def topic_of(channel_id: str) -> int | None:
    return int(channel_id.partition("/")[2] or 0) or None


def is_private(channel_id: str) -> bool:
    return chat_of(channel_id) > 0


def _is_small_group(channel_id: str) -> bool:
    return _SUPERGROUPS < chat_of(channel_id) < 0


def message(channel_id: str, number: int) -> str:
    """Return the hub's id for a message."""
    return f"{_IN_A_SMALL_GROUP}{number}" if _is_small_group(channel_id) else str(number)


def number_of(channel_id: str, message_id: str | None) -> int | None:
    """Return Telegram's number for a message, or None if the message stayed behind when its group got a new id."""
    if not message_id or message_id.startswith(_IN_A_SMALL_GROUP) != _is_small_group(channel_id):
        return None
    return int(message_id.removeprefix(_IN_A_SMALL_GROUP))


def link_to(channel_id: str, number: int) -> str | None:
    """Return a message's address. Only those in supergroups have one."""
    if chat_of(channel_id) >= _SUPERGROUPS:
        return None
    path = [_SUPERGROUPS - chat_of(channel_id), topic_of(channel_id), number]
    return "https://t.me/c/" + "/".join(str(each) for each in path if each)


def parse_person(text: str) -> str | None:
    return person(int(text)) if re.fullmatch(_NUMBER, text) else None


def parse_channel(text: str) -> str | None:
    """Return the channel that the text names or links to. Only a look-up can tell a topic's link from a message's."""
    if link := _LINK.fullmatch(text):
        return channel(_SUPERGROUPS - int(link["chat"]), int(link["first"]))
    found = _CHANNEL.fullmatch(text)
    return channel(int(found["chat"]), int(found["topic"] or 0)) if found else None


def parse_link(text: str) -> tuple[str, str] | None:
    """Return the channel and id of the message that the text links to, or None."""
    if not (link := _LINK.fullmatch(text)):
        return None
    topic = int(link["first"]) if link["second"] else None
    return channel(_SUPERGROUPS - int(link["chat"]), topic), link["second"] or link["first"]
