"""From Markdown to Discord's payloads, whose text never pings."""

import hashlib
import re
from typing import Any

from platforms import markdown
from platforms.base import Outgoing, Part
from platforms.discord import ids, markup

MAX_CONTENT_CHARS = 2_000
CLICK_PREFIX = "relay"
_CHUNK_CHARS = 1_880  # the rest is for the label's line
_MOST_POSTS, _BUTTONS_IN_A_ROW = 5, 5
_NO_PREVIEWS = 1 << 2
_PERSON = re.compile(r"@discord:(\d+)")

QUIET: dict[str, Any] = {"allowed_mentions": {"parse": [], "replied_user": False}}


def _chunks(text: str) -> list[str]:
    return markdown.split(markup.readable(text), _CHUNK_CHARS, _CHUNK_CHARS)


def split(text: str) -> list[Part]:
    most = _MOST_POSTS * MAX_CONTENT_CHARS * 2
    parts = [Part(chunk) for chunk in _chunks(text[:most])]
    if len(parts) <= _MOST_POSTS and len(text) <= most:
        return parts
    return [*parts[: _MOST_POSTS - 1], Part(text, as_file=True)]


def _digest(post: Outgoing) -> str:
    return hashlib.sha256(f"{post.place.channel} {post.key}".encode()).hexdigest()


def label_line(post: Outgoing) -> str:
    """History does not show a nonce, so a post is known again by the end of this line."""
    label = post.label.replace("_", r"\_")
    return f"-# {label} · {_digest(post)[:6]}"


def is_same_post(post: Outgoing, content: str) -> bool:
    return content.partition("\n")[0].partition(" <@")[0] == label_line(post)


def content(post: Outgoing, text: str) -> dict[str, Any]:
    buttons = [
        {"type": 2, "style": 2, "label": button.label, "custom_id": f"{CLICK_PREFIX}:{button.token}:{button.control}"}
        for button in post.buttons
    ]
    rows = [
        {"type": 1, "components": buttons[at : at + _BUTTONS_IN_A_ROW]}
        for at in range(0, len(buttons), _BUTTONS_IN_A_ROW)
    ]
    pinged = [ids.local(post.ping)] if post.ping else []
    return {
        "allowed_mentions": QUIET["allowed_mentions"] | ({"users": pinged} if pinged else {}),
        "content": label_line(post) + "".join(f" <@{person}>" for person in pinged) + f"\n{text}",
        "components": rows,
        "flags": _NO_PREVIEWS,
    }


def once(post: Outgoing) -> dict[str, Any]:
    return {"nonce": _digest(post)[:25], "enforce_nonce": True}


def private_texts(text: str) -> list[str]:
    """Discord shows these mentions as names, and notifies nobody of them."""
    return _chunks(_PERSON.sub(r"<@\1>", text))
