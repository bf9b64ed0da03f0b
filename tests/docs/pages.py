"""Read the manual's Markdown pages: their tables, links and headings."""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
_MARKDOWN = MarkdownIt("commonmark").enable("table")


@dataclass
class Row:
    heading: str  # the nearest heading above the table
    cells: dict[str, str]  # each cell's Markdown, by its column's title


def parse(page):
    return _MARKDOWN.parse((ROOT / page).read_text())


def rows(page, first_column):
    """Return the rows of every table on the page whose first column has this title."""
    tokens = parse(page)
    result, heading, titles, cells = [], "", [], []
    for token, following in itertools.pairwise(tokens):
        if token.type == "heading_open":
            heading = following.content
        elif token.type == "table_open":
            titles = []
        elif token.type == "th_open":
            titles.append(following.content)
        elif token.type == "td_open":
            cells.append(following.content)
        elif token.type == "tr_close" and cells:
            if titles[0] == first_column:
                result.append(Row(heading, dict(zip(titles, cells, strict=True))))
            cells = []
    return result


def links(page):
    """Return the target of every link and image on the page."""
    inline = [child for token in parse(page) for child in token.children or ()]
    return [token.attrs.get("href") or token.attrs["src"] for token in inline if token.type in ("link_open", "image")]


def anchors(page):
    """Return the anchors that GitHub gives the page's headings."""
    tokens = parse(page)
    result = set()
    for token, following in itertools.pairwise(tokens):
        if token.type != "heading_open":
            continue
        title = "".join(child.content for child in following.children)
        anchor = first = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
        repeats = 0
        while anchor in result:
            repeats += 1
            anchor = f"{first}-{repeats}"
        result.add(anchor)
    return result


def assert_same(page, documented, real):
    """Fail, saying what to edit, unless the page lists exactly what the code has, and each thing once."""
    edits = [f"add `{name}`" for name in sorted(set(real) - set(documented))]
    edits += [f"remove `{name}`, which the code does not have" for name in sorted(set(documented) - set(real))]
    edits += [f"list `{name}` only once" for name in sorted(set(documented)) if documented.count(name) > 1]
    if edits:
        raise AssertionError(f"Edit {page}: {'; '.join(edits)}.")
