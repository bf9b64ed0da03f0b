"""Turns Markdown into plain text and Telegram's entities, so that nothing in the text needs escaping.

The ready-made converters drop whatever looks like HTML, such as the `<T>` in `Vec<T>`.
"""

import re
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from platforms.http import Json
from platforms.telegram.splitting import units_in

_PARSER = MarkdownIt("commonmark", {"html": False}).enable("strikethrough").disable("image")
_MOST_ENTITIES = 100  # Telegram ignores the rest.
_STYLES = {"strong": "bold", "em": "italic", "s": "strikethrough"}
# Telegram would make a ping of `@name` and a tappable command of `/word`, except in code and in an address.
_ADDRESS_OR_LIVE_WORD = re.compile(
    r'https?://[A-Za-z0-9.-]+\.[A-Za-z]{2,}(?::\d+)?[/?#][^\s"<>«»]*'
    r"|(?P<live>(?<!\w)@[A-Za-z0-9_]+|(?<![\w/<>])/\w++(?:@\w+)?(?![/<>]))"
)
_NOTHING_LIVE_IN = ("code", "pre", "text_link", "text_mention")
# Telegram refuses a post with a link to a host such as `localhost`. A `tg:` link could ping someone.
_LINKABLE = re.compile(r"https?://[A-Za-z0-9.-]+\.[A-Za-z]{2,}(?::\d+)?(?:[/?#]\S*)?")


class RichText:
    """A text that is being put together, with its entities."""

    def __init__(self) -> None:
        self.text = ""
        self.units = 0
        self._entities: list[Json] = []

    def add(self, text: str, kind: str = "", **fields: Any) -> None:
        """Append a piece as it is, with an entity of this kind if one is given."""
        start = self.units
        self.text += text
        self.units += units_in(text)
        if kind:
            self.mark(start, kind, **fields)

    def add_markdown(self, markdown: str) -> None:
        _Writer(self).write(_PARSER.parse(markdown))

    def mark(self, start: int, kind: str, **fields: Any) -> None:
        """Put an entity on all that was added since `start`."""
        if self.units > start:
            self._entities.append({"type": kind, "offset": start, "length": self.units - start, **fields})

    def entities(self) -> list[Json]:
        """Return as many entities as Telegram takes. Style is given up first, since the others prevent pings."""
        wanted = self._entities + self._code_for_live_words()
        needed = [each for each in wanted if each["type"] not in _STYLES.values()]
        for choice in (wanted, needed):
            if len(choice) <= _MOST_ENTITIES:
                return sorted(choice, key=lambda each: (each["offset"], -each["length"]))
        return self.as_one_block()

    def as_one_block(self) -> list[Json]:
        """Return the entities that show the whole text as code. Telegram never refuses those."""
        return [{"type": "pre", "offset": 0, "length": self.units}]

    def _code_for_live_words(self) -> list[Json]:
        """Return entities that keep words from pinging or running a command. A word can span several styles."""
        data = bytearray(self.text.encode("utf-16-le", errors="replace"))
        for each in self._entities:
            if each["type"] in _NOTHING_LIVE_IN:
                start, length = each["offset"], each["length"]
                data[2 * start : 2 * (start + length)] = " ".encode("utf-16-le") * length
        text = data.decode("utf-16-le")
        return [
            {"type": "code", "offset": units_in(text[: found.start()]), "length": units_in(found["live"])}
            for found in _ADDRESS_OR_LIVE_WORD.finditer(text)
            if found["live"]
        ]


class _Writer:
    """Writes Markdown's tokens into a text."""

    def __init__(self, target: RichText) -> None:
        self._target = target
        self._gap = ""  # This goes before whatever is written next.
        self._lists = 0
        self._quotes: list[int] = []  # Each is the start of an open quotation.
        self._is_after_bullet = False

    def write(self, tokens: list[Token]) -> None:
        heading = False
        for token in tokens:
            if token.type == "inline":
                start = self._begin()
                self._inline(token.children or [])
                if heading:
                    self._target.mark(start, "bold")
            elif token.type in ("fence", "code_block"):
                self._begin()
                language = {"language": token.info.split()[0]} if token.info.strip() else {}
                self._target.add(token.content.removesuffix("\n"), "pre", **language)
            elif token.type == "hr":
                self._begin()
                self._target.add("———")
            elif token.tag in ("ul", "ol"):
                self._lists += token.nesting
                self._gap = "\n\n" if self._gap and not self._lists else self._gap
            elif token.type == "list_item_open":
                self._begin()
                self._target.add("    " * (self._lists - 1) + (f"{token.info}. " if token.info else "• "))
                self._is_after_bullet = True
            elif token.type == "list_item_close":
                self._is_after_bullet = False
            elif token.tag == "blockquote":
                self._quote(is_opening=token.nesting > 0)
            heading = token.type == "heading_open"

    def _begin(self) -> int:
        """Separate a new block from the last one, and return where it starts."""
        if not self._is_after_bullet:
            self._target.add(self._gap)
        self._is_after_bullet = False
        self._gap = "\n" if self._lists else "\n\n"
        return self._target.units

    def _quote(self, *, is_opening: bool) -> None:
        if is_opening:
            self._quotes.append(self._target.units + (0 if self._is_after_bullet else len(self._gap)))
            return
        start = self._quotes.pop()
        if not self._quotes:  # Telegram's quotations do not nest.
            self._target.mark(start, "blockquote")

    def _inline(self, tokens: list[Token]) -> None:
        target = self._target
        opened: list[tuple[int, Token]] = []
        for token in tokens:
            is_in_link = any(_address_of(each) for _, each in opened)
            if token.nesting > 0:
                opened.append((target.units, token))
            elif token.nesting < 0:
                self._close(*opened.pop())
            elif token.type in ("softbreak", "hardbreak"):
                target.add("\n")
            elif token.type == "code_inline" and not is_in_link:  # A link can hold no code.
                target.add(token.content, "code")
            else:
                target.add(token.content)

    def _close(self, start: int, opening: Token) -> None:
        if opening.tag in _STYLES:
            self._target.mark(start, _STYLES[opening.tag])
        elif address := _address_of(opening):
            self._target.mark(start, "text_link", url=address)
        elif opening.markup != "autolink":
            self._target.add(" (")
            self._target.add(str(opening.attrs["href"]), "code")
            self._target.add(")")


def _address_of(token: Token) -> str:
    """Return a link's address, if Telegram can link to it."""
    address = str(token.attrs.get("href", ""))
    return address if _LINKABLE.fullmatch(address) else ""
