"""Writes the text of a post. Tintwire takes 4,000 bytes, and has neither buttons nor files for agents."""

from platforms import markdown
from platforms.base import Outgoing, Part

_MOST_BYTES = 4000
_CHUNK_BYTES = 2900  # The rest is for the label, and for what to type in place of buttons.
_LONGEST_MENTION = 34  # The hub puts the bot's name before each hint.


def _size_of(text: str) -> int:
    return len(text.encode(errors="replace")) + text.count("`/") * _LONGEST_MENTION


def split(text: str) -> list[Part]:
    return [Part(chunk) for chunk in markdown.split_by_size(text, _CHUNK_BYTES, _size_of)]


def text_of(post: Outgoing, mention: str) -> str:
    """Return the post under its label, with what to type for each of its buttons."""
    text = f"**{post.label}**\n{post.part.text}"
    choices = "".join(f"\n- {each.label}: `{mention} /{each.typed}`" for each in post.buttons)
    if choices and len(f"{text}\n{choices}".encode()) > _MOST_BYTES:
        choices = f"\nWrite {mention} and one of: " + ", ".join(f"`/{each.typed}`" for each in post.buttons)
    return f"{text}\n{choices}".rstrip()
