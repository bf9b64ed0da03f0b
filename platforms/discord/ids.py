"""Converts between Discord's own ids, the hub's ids, and what people paste. An id holds the time when it was made."""

import re

_EPOCH_MS = 1_420_070_400_000
_ID = r"[0-9]{1,20}"
_PERSON = re.compile(rf"<?@?!?({_ID})>?")
_CHANNEL = re.compile(rf"(?:<#)?({_ID})>?")
_LINK = re.compile(
    rf"<?https://(?:\w+\.)?discord(?:app)?\.com/channels/(?:{_ID}|@me)/(?P<channel>{_ID})(?:/(?P<message>{_ID}))?/?>?"
)
# A private thread's answers must never fall back to its channel, even once the thread is gone and cannot be asked.
_PRIVATE = "private-"


def qualify(discord_id: str) -> str:
    """Return the hub's id for one of Discord's."""
    return f"discord:{discord_id}"


def local(qualified: str) -> str:
    """Return Discord's own id for one of the hub's."""
    return qualified.removeprefix("discord:")


def thread_key(thread_id: str, *, private: bool) -> str:
    """Return the hub's name for a thread, which also records whether the thread is private."""
    return _PRIVATE + thread_id if private else thread_id


def thread_id(key: str) -> str:
    """Return Discord's id for a thread key."""
    return key.removeprefix(_PRIVATE)


def is_private(key: str) -> bool:
    return key.startswith(_PRIVATE)


def time_of(discord_id: str) -> float:
    """Return the time at which an id was made."""
    return ((int(discord_id) >> 22) + _EPOCH_MS) / 1000


def first_at(time: float) -> int:
    """Return the lowest id that can be made at this time."""
    return max(int(time * 1000) - _EPOCH_MS, 0) << 22


def parse_person(text: str) -> str | None:
    """Return the id of the person whom the text names, or None."""
    person = _PERSON.fullmatch(text)
    return qualify(person[1]) if person else None


def parse_channel(text: str) -> str | None:
    """Return the id of the channel that the text names or links to, or None."""
    channel = _LINK.fullmatch(text) or _CHANNEL.fullmatch(text)
    return qualify(channel[1]) if channel else None


def parse_link(text: str) -> tuple[str, str] | None:
    """Return the channel and id of the message that the text links to, or None."""
    link = _LINK.fullmatch(text)
    return (qualify(link["channel"]), link["message"]) if link and link["message"] else None
