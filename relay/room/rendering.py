"""Turns Markdown into a tree of plain nodes. The page builds elements from the tree, and never parses markup.

A node is a string, or `[tag, attributes, *children]`.
"""

import asyncio
from collections.abc import Iterator
from dataclasses import asdict
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from pygments.token import Comment, Generic, Keyword, Name, Number, String, is_token_subtype

from relay.room import bare_links, large_tables

Node = str | list[Any]

_INLINE_TAGS = ("a", "code", "del", "em", "s", "span", "strong")
_PARSER = (
    MarkdownIt("commonmark", {"html": False})
    .enable(["table", "strikethrough"])
    .use(bare_links.plugin)
    .use(large_tables.plugin)
)
_LINK_SCHEMES = ("http", "https", "mailto")
# Lexers are regular expressions, and the text is not ours. Only well-worn ones are used, on bounded input.
_LANGUAGES = frozenset(
    "bash c c# c++ cpp csharp css diff docker dockerfile go html ini java javascript js json jsx kotlin lua make "  # noqa: SIM905
    "makefile patch php py python rb rs ruby rust sh shell sql swift toml ts tsx typescript xml yaml yml zsh".split()
)
_ALIASES = {"patch": "diff", "yml": "yaml"}
_MOST_HIGHLIGHTED_CHARS = 20_000
_LONGEST_HIGHLIGHTED_LINE = 500
_COLOURS = [
    (Comment, "comment"),
    (Keyword, "keyword"),
    (String, "string"),
    (Number, "number"),
    (Name.Function, "name"),
    (Name.Class, "name"),
    (Name.Tag, "name"),
    (Generic.Inserted, "added"),
    (Generic.Deleted, "removed"),
    (Generic.Subheading, "comment"),
]


@lru_cache(maxsize=256)
def render(text: str) -> list[Node]:
    """Return the nodes for a Markdown text."""
    try:
        return _children(SyntaxTreeNode(_PARSER.parse(text)))
    except RecursionError:  # emphasis can nest without limit
        return [["p", {}, text]]


def plain(text: str) -> str:
    """Return the words of a Markdown text without its signs, for a preview."""
    return "".join(map(_words_of, render(text)))


def _words_of(node: Node) -> str:
    if isinstance(node, str):
        return node
    tag, _, *children = node
    return "".join(map(_words_of, children)) + ("" if tag in _INLINE_TAGS else " ")


def as_typed(text: str) -> list[Node]:
    """Return the nodes for what a person wrote. Every character stays, and only addresses become links."""
    pieces: list[Node] = [
        ["a", {"href": piece}, piece] if is_address else piece for piece, is_address in bare_links.split(text)
    ]
    return [["p", {"class": "typed"}, *pieces]] if pieces else []


def _children(parent: SyntaxTreeNode) -> list[Node]:
    return [node for child in parent.children for node in _nodes(child)]


def _nodes(node: SyntaxTreeNode) -> list[Node]:
    match node.type:
        case "text":
            return [node.content]
        case "softbreak" | "hardbreak":
            return [["br", {}]]
        case "code_inline":
            return [["code", {}, node.content]]
        case "fence" | "code_block":
            info = node.info.lower().split()
            language = info[0] if info else ""
            return [["pre", {"language": language[:20]}, *_highlighted(node.content.removesuffix("\n"), language)]]
        case "link":
            return _link(str(node.attrs["href"]), _children(node))
        case "image":  # Fetching an image would tell its host whatever the agent put in the address.
            return _link(str(node.attrs["src"]), [f"[image: {node.content}]" if node.content else "[image]"])
        case "ordered_list":
            return [["ol", {"start": node.attrs.get("start", 1)}, *_children(node)]]
    return _children(node) if node.type == "inline" or node.hidden else [[node.tag, {}, *_children(node)]]


def _link(target: str, words: list[Node]) -> list[Node]:
    """Return a link if its scheme is safe to follow, and otherwise only its words."""
    try:
        followed = urlsplit(target).scheme in _LINK_SCHEMES
    except ValueError:
        followed = False
    # Agents link to files by their paths, which lead nowhere from a page.
    return [["a", {"href": target}, *words] if followed else ["span", {"class": "path", "title": target}, *words]]


def _highlighted(code: str, language: str) -> Iterator[Node]:
    """Yield the code as pieces, each with its colour. Large code and unknown languages stay plain."""
    is_small = len(code) <= _MOST_HIGHLIGHTED_CHARS and max(map(len, code.split("\n"))) <= _LONGEST_HIGHLIGHTED_LINE
    if language not in _LANGUAGES or not is_small:
        yield code
        return
    from pygments.lexers import get_lexer_by_name  # most relays never show code

    lexer = get_lexer_by_name(_ALIASES.get(language, language))
    chars_left = len(code)  # Lexers need a final newline, which must not be added to the output.
    for _, kind, piece in lexer.get_tokens_unprocessed(code + "\n"):
        length = len(piece)
        piece = piece[: max(chars_left, 0)]
        chars_left -= length
        colour = next((name for family, name in _COLOURS if is_token_subtype(kind, family)), None)
        yield ["span", {"class": colour}, piece] if colour else piece


async def with_nodes(view: Any) -> dict[str, Any]:
    """Return a dataclass that has `messages` as a dict, with each message's text rendered to nodes for the page."""
    shown = asdict(view)
    rendered = await asyncio.to_thread(
        lambda: [as_typed(each.text) if each.author else render(each.text) for each in view.messages]
    )
    for message, nodes in zip(shown["messages"], rendered, strict=True):
        message["nodes"] = nodes
    return shown
