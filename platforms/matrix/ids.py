"""Converts between Matrix's ids, the hub's ids, and the matrix.to links that people paste."""

import re
from urllib.parse import quote, unquote

SERVER = r"[A-Za-z0-9](?:[A-Za-z0-9.-]*[A-Za-z0-9])?(?::[0-9]{1,5})?"
USER = rf"@[A-Za-z0-9_.=/+-]+:{SERVER}"
EVENT = r"\$[!-~]{1,254}"
_ROOM = rf"![A-Za-z0-9_.=+-]+(?::{SERVER})?"  # From room version 12 on, an id names no server.
_LINK = "https://matrix.to/#/"


def qualify(own_id: str) -> str:
    return f"matrix:{own_id}"


def local(qualified: str) -> str:
    return qualified.removeprefix("matrix:")


def without_link(text: str) -> str:
    """Return the ids that a link names, with a slash between them. Any other text is returned as it is."""
    return unquote(text.removeprefix(_LINK).partition("?")[0]) if text.startswith(_LINK) else text


def link_to(*own_ids: str) -> str:
    return _LINK + "/".join(quote(each, safe="@!$:") for each in own_ids)


def parse_person(text: str) -> str | None:
    user = without_link(text)
    return qualify(user) if re.fullmatch(USER, user) else None


def parse_channel(text: str) -> str | None:
    """Return the room that the text names or links to. An alias needs a look-up, so it gives None."""
    room = without_link(text).partition("/")[0] if text.startswith(_LINK) else text
    return qualify(room) if re.fullmatch(_ROOM, room) else None


def parse_link(text: str) -> tuple[str, str] | None:
    """Return the room and the id of the event that the text links to, or None."""
    room, event = parse_channel(text), without_link(text).partition("/")[2]
    return (room, event) if room and event.startswith("$") else None
