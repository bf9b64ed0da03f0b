"""Discord's ids, as the hub writes them and as people paste them. An id holds the time at which it was made."""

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
    return f"discord:{discord_id}"


def local(qualified: str) -> str:
    return qualified.removeprefix("discord:")


def thread_key(thread_id: str, *, private: bool) -> str:
    return _PRIVATE + thread_id if private else thread_id


def thread_id(key: str) -> str:
    return key.removeprefix(_PRIVATE)


def is_private(key: str) -> bool:
    return key.startswith(_PRIVATE)


def time_of(discord_id: str) -> float:
    return ((int(discord_id) >> 22) + _EPOCH_MS) / 1000


def first_at(time: float) -> int:
    return max(int(time * 1000) - _EPOCH_MS, 0) << 22


def parse_person(text: str) -> str | None:
    person = _PERSON.fullmatch(text)
    return qualify(person[1]) if person else None


def parse_channel(text: str) -> str | None:
    channel = _LINK.fullmatch(text) or _CHANNEL.fullmatch(text)
    return qualify(channel[1]) if channel else None


def parse_link(text: str) -> tuple[str, str] | None:
    link = _LINK.fullmatch(text)
    return (qualify(link["channel"]), link["message"]) if link and link["message"] else None
