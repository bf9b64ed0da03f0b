"""Rewrites the Markdown that chat would show badly: links to local files, and table rows that would lose words."""

import posixpath
import re
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import unquote

from relay.hub.core import notices

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_MOST_CELLS = 10_000
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_CODE = r"(?<!`)(?P<ticks>`+)(?!`)(?s:.{1,2000}?)(?<!`)(?P=ticks)(?!`)"
_CODE_OR_ESCAPE = re.compile(rf"\\.|{_CODE}")
_PIPE = re.compile(r"(?<!\\)\|")
_LINK = re.compile(
    rf"\\.|{_CODE}"  # These are matched so that no link is looked for inside them.
    r"|!?\[(?P<words>(?:\\.|[^\[\]\\\n]|\[[^\[\]\n]{0,100}\]){0,300})\]"
    r"\((?P<target>(?:[^()\n]|\([^()\n]{0,100}\)){1,1000})\)"
    r"|<(?P<angled>file://[^<>\s]{1,1000})>"
    r"|(?<![\w/=])(?P<bare>file:///[^\s<>()\[\]`|]{0,1000}[\w/])"
)
_TITLE = re.compile(r""" (?:"[^"]*"|'[^']*')$""")
_FILE_SCHEME = re.compile(r"file://(?:localhost)?(?=/)|file:(?=/[^/])|(?:vscode|cursor)://file(?=/)", re.IGNORECASE)
_POSITION = re.compile(
    r"(?::(?P<plain>\d+(?::\d+)?(?:[-\u2013]\d+)?)"
    r"|#L(?P<first>\d+)(?:C\d+)?(?:-L?(?P<last>\d+)(?:C\d+)?)?"
    r"| \(lines? (?P<spelled>\d+(?:[-\u2013]\d+)?)\))$"
)
_RELATIVE_PATH = re.compile(r"(?!www\.)[^\s:#?]*(?:/[^\s:#?]*|\.[A-Za-z]\w*)")


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # Most posts have neither a link nor a table.

    return MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline")


def with_plain_paths(text: str, directory: str) -> str:
    """Replace each link to a local file with `path:line`, relative to the directory. Code is left as it is."""
    if ("](" not in text and "file://" not in text) or has_huge_tables(text):
        return text
    lines = _LINE.findall(text)
    # All the cells of a table's row have that row's line.
    spans = {(token.map[0], token.map[1]) for token in _parser().parse(text) if token.type == "inline" and token.map}
    for first, end in sorted(spans, reverse=True):
        lines[first:end] = [_LINK.sub(lambda link: _as_path(link, directory), "".join(lines[first:end]))]
    return "".join(lines)


def _as_path(link: re.Match[str], directory: str) -> str:
    """Return what stands for a link in chat. Anything but a link to a local file stands for itself."""
    target = _TITLE.sub("", (link["target"] or link["angled"] or link["bare"] or "").strip()).strip().strip("<>")
    if scheme := _FILE_SCHEME.match(target):
        target = target[scheme.end() :]
    path, position = _split_position(target)
    is_local = not path.startswith("//") and (path.startswith(("/", "~/")) or _RELATIVE_PATH.fullmatch(path))
    if not is_local or not (path := unquote(path)).isprintable():
        return link[0]
    words = (link["words"] or "").strip()
    named, named_position = _split_position(re.sub(r"\\(?=\W|_)", "", words).strip("`*"))
    only_names_it = not named or f"/{path}".rstrip("/").endswith(f"/{named.removeprefix('./').strip('/')}")
    if only_names_it:
        position = position or named_position
    shown = notices.code(_relative(path, directory) + (f":{position}" if position else ""))
    return shown if only_names_it else f"{words} ({shown})"


def _split_position(target: str) -> tuple[str, str]:
    """Split `app.py:12` or `app.py#L12` into the path and the line."""
    if not (found := _POSITION.search(target)):
        return target, ""
    lines = f"{found['first']}-{found['last']}" if found["last"] else found["first"]
    return target[: found.start()], found["plain"] or found["spelled"] or lines


def _relative(path: str, directory: str) -> str:
    """Return the path from the directory, or the whole of it if it leads elsewhere."""
    path = posixpath.normpath(path)
    if directory and f"{path}/".startswith(f"{directory.rstrip('/')}/"):
        return posixpath.relpath(path, directory)
    return path


def has_huge_tables(text: str) -> bool:
    """Return whether the text's tables could have so many cells that parsing them would stall the relay.

    Markdown fills each short row up with empty cells, so a small text can have very many.
    """
    cells = columns = 0
    for line in text.splitlines() if "|" in text else ():
        if not line.strip():
            columns = 0
        elif "-" in line and not line.strip("|:-> \t"):
            columns = max(columns, line.count("|"))
        cells += columns
    return cells > _MOST_CELLS


def with_whole_rows(text: str) -> str:
    """Escape the pipes that give a table's row more cells than its head has. Markdown would drop those cells."""
    if "|" not in text:
        return text
    lines = _LINE.findall(text)
    columns = 0
    for token in _parser().parse(text):
        if token.type == "table_open":
            columns = 0
        elif token.type == "th_open":
            columns += 1
        elif token.type == "tr_open" and token.map and columns:
            lines[token.map[0]] = _whole_row(lines[token.map[0]], columns)
    return "".join(lines)


def _whole_row(row: str, columns: int) -> str:
    if len(_dividers(row)) < columns:
        return row
    row = _CODE_OR_ESCAPE.sub(lambda found: _PIPE.sub(r"\\|", found[0]), row)
    surplus = set(_dividers(row)[columns - 1 :])  # The cells after these join the last column.
    return _PIPE.sub(lambda pipe: r"\|" if pipe.start() in surplus else "|", row)


def _dividers(row: str) -> list[int]:
    """Return where a row has pipes between two cells. Those at its edges divide nothing."""
    start, end = len(row) - len(row.lstrip("> \t")), len(row.rstrip()) - 1
    return [pipe.start() for pipe in _PIPE.finditer(row) if start < pipe.start() < end]
