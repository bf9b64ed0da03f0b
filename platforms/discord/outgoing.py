"""Turns Markdown into Discord's payloads, whose text never pings anyone."""

import hashlib
import re
from typing import Any

from platforms import markdown
from platforms.base import Outgoing, Part
from platforms.discord import ids, markup

MAX_CONTENT_CHARS = 2_000
CLICK_PREFIX = "relay"
_CHUNK_CHARS = 1_880  # the rest is for the label's line
_MOST_POSTS = 5
_BUTTONS_IN_A_ROW = 5
_NO_PREVIEWS = 1 << 2
_PERSON = re.compile(r"@discord:(\d+)")

QUIET: dict[str, Any] = {"allowed_mentions": {"parse": [], "replied_user": False}}


def _chunks(text: str) -> list[str]:
    return markdown.split(markup.readable(text), _CHUNK_CHARS, _CHUNK_CHARS)


def split(text: str) -> list[Part]:
    """Cut a text into at most five posts. If it needs more, the last post is the whole text as a file."""
    most = _MOST_POSTS * MAX_CONTENT_CHARS * 2
    parts = [Part(chunk) for chunk in _chunks(text[:most])]
    if len(parts) <= _MOST_POSTS and len(text) <= most:
        return parts
    return [*parts[: _MOST_POSTS - 1], Part(text, as_file=True)]


def _digest(post: Outgoing) -> str:
    return hashlib.sha256(f"{post.place.channel} {post.key}".encode()).hexdigest()


def label_line(post: Outgoing) -> str:
    """Return a post's first line. History does not show a nonce, so `find` recognises the post by this line's end."""
    label = post.label.replace("_", r"\_")
    return f"-# {label} · {_digest(post)[:6]}"


def is_same_post(post: Outgoing, content: str) -> bool:
    """Return whether a message with this content was made by an attempt to send this post."""
    return content.partition("\n")[0].partition(" <@")[0] == label_line(post)


def content(post: Outgoing, text: str) -> dict[str, Any]:
    """Return the payload that shows `text` with the post's label, ping and buttons."""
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


def nonce(post: Outgoing) -> dict[str, Any]:
    """Return the fields that make Discord drop a repeat of this post, for a few minutes."""
    return {"nonce": _digest(post)[:25], "enforce_nonce": True}


def private_texts(text: str) -> list[str]:
    """Cut a private text into messages. Discord shows its mentions as names, and notifies nobody of them."""
    return _chunks(_PERSON.sub(r"<@\1>", text))
