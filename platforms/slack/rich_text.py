"""Turns Markdown into a rich text block.

Slack refuses its own Markdown block in some places, such as at a response address, but takes rich text everywhere. The
text in it is literal, so nothing needs escaping.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

Json = dict[str, Any]

_PARSER = MarkdownIt("commonmark", {"html": False}).enable("strikethrough")
_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
_MENTION = re.compile(r"(@slack:[UW][A-Z0-9_]+|#slack:[CGD][A-Z0-9_]+)")
_ADDRESS = re.compile(r"(https?://[^\s<>]*[^\s<>.,;:!?)'\"])")
_DEEPEST_INDENT = 6


def block(markdown: str, *, with_mentions: bool) -> Json:
    """Return the block that shows this Markdown. A mention notifies its person, unless the block is private."""
    parts = list(_Renderer(with_mentions).parts(SyntaxTreeNode(_PARSER.parse(markdown)).children))
    return {"type": "rich_text", "elements": parts or [section([text(markdown or " ")])]}


def section(elements: list[Json]) -> Json:
    return {"type": "rich_text_section", "elements": elements or [text(" ")]}


def text(words: str, styles: Sequence[str] = ()) -> Json:
    element: Json = {"type": "text", "text": words}
    return element | {"style": dict.fromkeys(styles, True)} if styles else element


def with_names(words: str, styles: Sequence[str] = ()) -> Iterator[Json]:
    """Yield the elements for a plain text, in which Slack will show the hub's mentions as names."""
    for piece in filter(None, _MENTION.split(words)):
        if not _MENTION.fullmatch(piece):
            yield text(piece, styles)
        elif piece.startswith("@"):
            yield {"type": "user", "user_id": piece.removeprefix("@slack:")}
        else:
            yield {"type": "channel", "channel_id": piece.removeprefix("#slack:")}


class _Renderer:
    def __init__(self, with_mentions: bool) -> None:
        self._with_mentions = with_mentions

    def parts(self, nodes: Sequence[SyntaxTreeNode]) -> Iterator[Json]:
        """Yield the sections, lists, quotes and code blocks for a document's top level."""
        for node in nodes:
            if node.type in ("fence", "code_block"):
                yield {"type": "rich_text_preformatted", "elements": [text(node.content.removesuffix("\n") or " ")]}
            elif node.type.endswith("_list"):
                yield from self._list(node, 0)
            elif node.type == "blockquote":
                yield section(self._lines(node.children)) | {"type": "rich_text_quote"}
            else:
                is_followed = node.next_sibling and node.next_sibling.type in ("paragraph", "heading")
                yield section(self._lines([node]) + ([text("\n\n")] if is_followed else []))

    def _list(self, node: SyntaxTreeNode, depth: int) -> Iterator[Json]:
        """Yield a list. Slack cannot nest lists, so an inner one comes between two pieces of the outer one."""
        items: list[Json] = []
        offset = max(int(node.attrs.get("start", 1)) - 1, 0)
        for item in node.children:
            inner_lists = [child for child in item.children if child.type.endswith("_list")]
            items.append(section(self._lines([child for child in item.children if child not in inner_lists])))
            if inner_lists or not item.next_sibling:
                piece = {"type": "rich_text_list", "indent": min(depth, _DEEPEST_INDENT), "elements": items}
                yield piece | ({"style": "ordered", "offset": offset} if node.tag == "ol" else {"style": "bullet"})
                offset, items = offset + len(items), []
            for inner in inner_lists:
                yield from self._list(inner, depth + 1)

    def _lines(self, nodes: Sequence[SyntaxTreeNode]) -> list[Json]:
        """Return the elements of several blocks, each on a line of its own."""
        elements: list[Json] = []
        for node in nodes:
            if elements:
                elements.append(text("\n"))
            if node.type in ("paragraph", "heading"):
                elements += self._inline(node, ("bold",) if node.type == "heading" else ())
            elif node.children:
                elements += self._lines(node.children)
            elif node.content.strip():
                elements.append(text(node.content.removesuffix("\n"), ("code",)))
        return elements

    def _inline(self, node: SyntaxTreeNode, styles: tuple[str, ...]) -> Iterator[Json]:
        address = str(node.attrs.get("href") or node.attrs.get("src") or "")
        if node.type in ("softbreak", "hardbreak"):
            yield text("\n")
        elif node.type == "code_inline":
            yield from self._words(node.content, (*styles, "code"))
        elif node.type == "text":
            for piece in _ADDRESS.split(node.content):
                yield from [{"type": "link", "url": piece}] if _ADDRESS.fullmatch(piece) else self._words(piece, styles)
        elif address.startswith(("https://", "http://", "mailto:")):
            label = "".join(each.content for each in node.walk() if each.type in ("text", "code_inline"))
            yield text(label or address, styles) | {"type": "link", "url": address}
        else:
            for child in node.children:
                yield from self._inline(child, (*styles, _STYLES[node.type]) if node.type in _STYLES else styles)

    def _words(self, words: str, styles: Sequence[str]) -> Iterator[Json]:
        if self._with_mentions:
            yield from with_names(words, styles)
        elif words:
            yield text(words, styles)
