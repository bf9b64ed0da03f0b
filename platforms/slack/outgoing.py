"""From Markdown to Slack's payloads, with nothing left in them that could ping."""

import hashlib
import json
import re
from typing import Any

from platforms import markdown
from platforms.base import Outgoing, Part
from platforms.slack.ids import local

MAX_POSTED_CHARS = 100_000
MAX_TEXT_CHARS = 4_000
# Slack allows 12,000 characters and 50 blocks, and counts both after it has expanded the Markdown.
_CHUNK_CHARS, _CHUNK_BLOCKS = 10_000, 40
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
    return _MENTION.sub("\u200b", text)


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def split(text: str) -> list[Part]:
    parts = [Part(chunk) for chunk in markdown.split(defuse(text[:MAX_POSTED_CHARS]), _CHUNK_CHARS, _CHUNK_BLOCKS)]
    return [*parts, Part(text, as_file=True)] if len(text) > MAX_POSTED_CHARS else parts


def plain_text(post: Outgoing, length: int | None = None) -> str:
    return escape(defuse(f"{post.label}: {post.part.text}"[:length]))


def ping(post: Outgoing) -> str:
    return f"<@{local(post.ping)}> " if post.ping else ""


def rich(post: Outgoing) -> dict[str, Any]:
    blocks: list[dict[str, Any]] = [
        {"type": "context", "elements": [{"type": "plain_text", "text": post.label}]},
        {"type": "markdown", "text": defuse(post.part.text)},
    ]
    buttons = [
        {
            "type": "button",
            "action_id": f"relay_{index}",
            "text": {"type": "plain_text", "text": button.label},
            "value": json.dumps([button.control, button.token]),
        }
        for index, button in enumerate(post.buttons)
    ]
    if buttons:
        blocks.append({"type": "actions", "elements": buttons})
    if post.ping:
        blocks[0]["elements"].append({"type": "mrkdwn", "text": ping(post).strip()})
    return {"text": ping(post) + plain_text(post, _PREVIEW_CHARS), "blocks": blocks}


def forms(post: Outgoing) -> list[dict[str, Any]]:
    """Best first. A post with buttons is no use as mere text, so it gets a second try without Markdown."""
    plain, text = rich(post), defuse(post.part.text)
    plain["blocks"][1:2] = [
        {"type": "section", "text": {"type": "plain_text", "text": text[at : at + _SECTION_CHARS], "emoji": False}}
        for at in range(0, len(text), _SECTION_CHARS)
    ]
    return [rich(post), *[plain] * bool(post.buttons)]


def metadata(post: Outgoing) -> dict[str, Any]:
    return {"event_type": METADATA_TYPE, "event_payload": {"key": post.key}}


def file_name(post: Outgoing) -> str:
    """An upload takes no metadata, so its name carries the key."""
    return f"answer-{post.key}.md"


def upload_suffix(post: Outgoing) -> str:
    """For a file that keeps its own name: this ends its comment."""
    return f"({hashlib.sha256(post.key.encode()).hexdigest()[:6]})"


def private_text(text: str) -> str:
    """A private answer notifies nobody else, so people can be real mentions there."""
    return _PERSON.sub(r"<@\1>", escape(defuse(text)))[:MAX_TEXT_CHARS]
