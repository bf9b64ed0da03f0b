"""Rewrites Markdown tables for a service that cannot show them."""

import re
from collections.abc import Callable, Iterator

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table")


def rewritten(text: str, widest: int, fenced: Callable[[str, str], str], *, with_fences: bool = False) -> str:
    """Return the text with each table as a grid in a code block or, if that is wider than `widest`, as a list.

    `fenced` makes a code block from its code and language. With `with_fences`, it also rewrites each code block that
    needs more than three backticks.
    """
    try:
        nodes = list(SyntaxTreeNode(_PARSER.parse(text.removesuffix("\n") + "\n")).walk())
    except RecursionError:  # emphasis can nest without limit
        return text
    lines = re.split(r"\r\n|\r|\n", text)
    result: list[str] = []
    done = 0
    for node in nodes:
        if node.type == "table":
            block = _table([row.children for part in node.children for row in part.children], widest, fenced)
        elif with_fences and node.type == "fence" and (node.markup != "```" or "```" in node.content):
            block = fenced(node.content, node.info)
        else:
            continue
        assert node.map
        result += [*lines[done : node.map[0]], block]
        done = node.map[1]
    return "\n".join(result + lines[done:])


def _plain(cell: SyntaxTreeNode) -> str:
    return "".join(node.content for node in cell.walk() if node.type in ("text", "code_inline"))


def _table(rows: list[list[SyntaxTreeNode]], widest: int, fenced: Callable[[str, str], str]) -> str:
    """Return a table as aligned columns in a code block or, if it is wide or has links, as a list."""
    from rich.cells import cell_len, set_cell_size  # Imported late, since every command loads this module.

    cells = [[_plain(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) + 2 for column in zip(*cells, strict=True)]
    has_links = any(node.type in ("link", "image") for row in rows for cell in row for node in cell.walk())
    if len(rows) > 1 and (sum(widths) > widest or has_links):
        return "\n".join(_as_list(cells[0], rows[1:]))
    cells.insert(1, ["-" * (width - 2) for width in widths])
    lines = ["".join(map(set_cell_size, row, widths)).rstrip() for row in cells]
    return fenced("\n".join(lines) + "\n", "")


def _as_list(heads: list[str], rows: list[list[SyntaxTreeNode]]) -> Iterator[str]:
    """Yield a list item for each row's first cell, with the row's other cells indented under it."""
    for row in rows:
        for index, (head, cell) in enumerate(zip(heads, row, strict=True)):
            indent = "  " if index else ""
            heading = f"**{head}:** " if head else ""
            yield f"{indent}- {heading}{cell.children[0].content}"
