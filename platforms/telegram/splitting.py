"""Cuts Markdown into parts that each fit in one of Telegram's messages."""

from platforms import markdown
from platforms.base import Part

MOST_UNITS = 4096
_CHUNK_UNITS = 3600  # The rest is for the label, and for the names that the hub fills in later.
_LONGEST_BOT_NAME = 33  # In a group, each hint gets the bot's name.
_WIDEST_GRID = 50
_MOST_POSTS = 8


def units_in(text: str) -> int:
    """Return a text's length as Telegram counts it, in UTF-16."""
    return len(text.encode("utf-16-le", errors="surrogatepass")) // 2


def _size_of(chunk: str) -> int:
    return units_in(chunk) + chunk.count("`/") * _LONGEST_BOT_NAME


def _fenced(code: str, language: str) -> str:
    return f"~~~~{language}\n{code}~~~~"


def split(text: str) -> list[Part]:
    """Cut a text into at most eight posts. If it needs more, the last post is the whole text as a file."""
    from platforms import tables  # Imported late, since every command loads this module.

    most = _MOST_POSTS * MOST_UNITS * 2
    shown = tables.rewritten(text[:most], _WIDEST_GRID, _fenced) if "|" in text else text[:most]
    parts = [Part(chunk) for chunk in markdown.split_by_size(shown, _CHUNK_UNITS, _size_of)]
    if len(parts) <= _MOST_POSTS and len(text) <= most:
        return parts
    return [*parts[: _MOST_POSTS - 1], Part(text, as_file=True)]
