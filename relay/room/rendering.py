"""From Markdown to a tree of plain nodes. The page builds elements from it, and never parses markup.

A node is a string, or `[tag, attributes, *children]`.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from pygments.token import Comment, Generic, Keyword, Name, Number, String, is_token_subtype

Node = str | list[Any]

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_LINK_SCHEMES = ("http", "https", "mailto")
# Lexers are regular expressions, and the text is not ours. Only well-worn ones are used, on bounded input.
_LANGUAGES = frozenset(
    "bash c c# c++ cpp csharp css diff docker dockerfile go html ini java javascript js json jsx kotlin lua make "  # noqa: SIM905
    "makefile patch php py python rb rs ruby rust sh shell sql swift toml ts tsx typescript xml yaml yml zsh".split()
)
_ALIASES = {"patch": "diff", "yml": "yaml"}
_MOST_HIGHLIGHTED_CHARS, _LONGEST_HIGHLIGHTED_LINE = 20_000, 500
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
    try:
        return _children(SyntaxTreeNode(_PARSER.parse(text)))
    except RecursionError:  # emphasis can nest without limit
        return [["p", {}, text]]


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
            language = [*node.info.split(), ""][0].lower()
            return [["pre", {"language": language[:20]}, *_highlighted(node.content.removesuffix("\n"), language)]]
        case "link":
            return _link(str(node.attrs["href"]), _children(node))
        case "image":  # fetching it would tell its host what the agent put in the address
            return _link(str(node.attrs["src"]), [f"[image: {node.content}]" if node.content else "[image]"])
        case "ordered_list":
            return [["ol", {"start": node.attrs.get("start", 1)}, *_children(node)]]
    return _children(node) if node.type == "inline" or node.hidden else [[node.tag, {}, *_children(node)]]


def _link(target: str, words: list[Node]) -> list[Node]:
    try:
        followed = urlsplit(target).scheme in _LINK_SCHEMES
    except ValueError:
        followed = False
    # Agents link to files by their paths, which lead nowhere from a page.
    return [["a", {"href": target}, *words] if followed else ["span", {"class": "path", "title": target}, *words]]


def _highlighted(code: str, language: str) -> Iterator[Node]:
    modest = len(code) <= _MOST_HIGHLIGHTED_CHARS and max(map(len, code.split("\n"))) <= _LONGEST_HIGHLIGHTED_LINE
    if language not in _LANGUAGES or not modest:
        yield code
        return
    from pygments.lexers import get_lexer_by_name  # most relays never show code

    lexer = get_lexer_by_name(_ALIASES.get(language, language))
    rest = len(code)  # lexers need a last line end, which the code itself must not gain
    for _, kind, piece in lexer.get_tokens_unprocessed(code + "\n"):
        piece, rest = piece[: max(rest, 0)], rest - len(piece)
        colour = next((name for family, name in _COLOURS if is_token_subtype(kind, family)), None)
        yield ["span", {"class": colour}, piece] if colour else piece
