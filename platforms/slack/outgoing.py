"""Turns Markdown into Slack's payloads, and leaves nothing in the text that could ping anyone."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from platforms import markdown
from platforms.base import Button, Outgoing, Part, Place
from platforms.slack import rich_text, tables
from platforms.slack.ids import local

_MOST_POSTS = 8
MAX_TEXT_CHARS = 4_000
# Slack allows 12,000 characters and 50 blocks, and counts both after it has expanded the Markdown.
_CHUNK_CHARS = 10_000
_CHUNK_BLOCKS = 40
_SECTION_CHARS = 3_000
_PREVIEW_CHARS = 150
METADATA_TYPE = "agent_relay_post"

# Entities are shown undecoded inside code, so a mention is broken with a zero-width space instead.
_MENTION = re.compile(
    r"(?<=<)(?=@|!(?!--|doctype|\[CDATA\[))"  # <@U0123>, <!channel>
    r"|(?<=[;\\(])(?=(?-i:@[UW][A-Z0-9]{2})|!(?:here|channel|everyone|subteam))"  # escaped, or as a link
    r"|(?<=@)(?=(?:here|channel|everyone)\b)",
    re.IGNORECASE,
)
_PERSON = re.compile(r"@slack:([UW][A-Z0-9_]+)")


def defuse(text: str) -> str:
    """Break every mention in the text, so that it notifies nobody."""
    return _MENTION.sub("\u200b", text)


def escape(text: str) -> str:
    """Escape the characters that Slack reads as markup."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def split(text: str) -> list[Part]:
    """Cut a text into posts. If it needs too many, the last one is the whole text as a file."""
    longest = _MOST_POSTS * _CHUNK_CHARS
    chunks = markdown.split(tables.within_limits(defuse(text[:longest])), _CHUNK_CHARS, _CHUNK_BLOCKS)
    parts = [Part(chunk) for chunk in chunks]
    if len(parts) <= _MOST_POSTS and len(text) <= longest:
        return parts
    return [*parts[: _MOST_POSTS - 1], Part(text, as_file=True)]


def plain_text(post: Outgoing, length: int | None = None) -> str:
    """Return the post's label and text without formatting, cut to `length` if that is given."""
    return escape(defuse(f"{post.label}: {post.part.text}"[:length]))


def ping(post: Outgoing) -> str:
    """Return the mention that notifies `post.ping`, or ""."""
    return f"<@{local(post.ping)}> " if post.ping else ""


def actions(buttons: Sequence[Button], place: Place | None = None) -> dict[str, Any]:
    """Return a block of buttons. They act at `place` if that is given, and otherwise where they are clicked."""
    acts_at = [place.channel, place.thread] if place else []
    elements = [
        {
            "type": "button",
            "action_id": f"relay_{index}",
            "text": {"type": "plain_text", "text": button.label},
            "value": json.dumps([button.control, button.token, *acts_at]),
        }
        for index, button in enumerate(buttons)
    ]
    return {"type": "actions", "elements": elements}


def rich(post: Outgoing) -> dict[str, Any]:
    """Return the payload that shows the post as Markdown, with its label and buttons."""
    blocks: list[dict[str, Any]] = [
        {"type": "context", "elements": [{"type": "plain_text", "text": post.label}]},
        {"type": "markdown", "text": defuse(post.part.text)},
    ]
    if post.buttons:
        blocks.append(actions(post.buttons))
    if post.ping:
        blocks[0]["elements"].append({"type": "mrkdwn", "text": ping(post).strip()})
    return {"text": ping(post) + plain_text(post, _PREVIEW_CHARS), "blocks": blocks}


def payloads(post: Outgoing) -> list[dict[str, Any]]:
    """Return the payloads to try, best first.

    A post with buttons would be useless as plain text, so it gets a second payload that has blocks but no Markdown.
    """
    if not post.buttons:
        return [rich(post)]
    plain = rich(post)
    text = defuse(post.part.text)
    plain["blocks"][1:2] = [
        {"type": "section", "text": {"type": "plain_text", "text": text[at : at + _SECTION_CHARS], "emoji": False}}
        for at in range(0, len(text), _SECTION_CHARS)
    ]
    return [rich(post), plain]


def edit_payloads(post: Outgoing) -> Iterator[dict[str, Any]]:
    """Yield the payloads to try for an edit. Slack stores Markdown as rich text, and may let only that replace it."""
    yield from payloads(post)
    payload = rich(post)
    payload["blocks"][1] = rich_text.block(defuse(post.part.text), with_mentions=False)
    yield payload


def metadata(post: Outgoing) -> dict[str, Any]:
    """Return the hidden data by which `find` recognises the post."""
    return {"event_type": METADATA_TYPE, "event_payload": {"key": post.key}}


def file_name(post: Outgoing) -> str:
    """Return the name for a text that is sent as a file. An upload takes no metadata, so the name carries the key."""
    return f"answer-{post.key}.md"


def upload_suffix(post: Outgoing) -> str:
    """Return the ending of an upload's comment. `find` recognises it when the file keeps its own name."""
    return f"({hashlib.sha256(post.key.encode()).hexdigest()[:6]})"


def private_text(text: str) -> str:
    """Return what stands in for a private answer's blocks. Nobody else sees it, so it can have real mentions."""
    return _PERSON.sub(r"<@\1>", escape(defuse(text)))[:MAX_TEXT_CHARS]
