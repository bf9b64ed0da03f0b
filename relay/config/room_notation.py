"""Defines the ids of rooms, which are the relay's own channels in the browser, and of the people in them."""

import re

from platforms.base import Notation, Part

ROOM = "room"
ROOM_USER = "room:operator"  # whoever has the page's token
NAME_RULE = "Use up to 40 letters, digits, dots, dashes and underscores"
MAX_POSTED_CHARS = 100_000

_NAME = re.compile(r"[#@]?(\w[\w.-]{0,39})")


def qualify(name: str) -> str | None:
    """Return the id for a room's or person's name, or None if the name is not allowed."""
    written = _NAME.fullmatch(name)
    return f"{ROOM}:{written[1].lower()}" if written else None


def local(qualified: str) -> str:
    """Return the name within a room's or person's id."""
    return qualified.removeprefix(f"{ROOM}:")


def _split(text: str) -> list[Part]:
    return [Part(text)] if len(text) <= MAX_POSTED_CHARS else [Part(text[:MAX_POSTED_CHARS]), Part(text, as_file=True)]


NOTATION = Notation(
    split=_split,
    parse_person=qualify,
    parse_channel=qualify,
    parse_link=lambda _: None,
    person_help="In a room, write the name under which they were invited, such as room:ann.",
    most_upload_bytes=2**30,
    seconds_between_edits=0.1,
    streams=True,
    has_plain_ids=True,
)
