"""Cutting Markdown into chunks that each render on their own."""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline")
_LONGEST_REPEAT = 500  # of a fence's opening line or a table's head


@dataclass(slots=True)
class _Line:
    text: str
    starts_block: bool = False
    # What a cut just before this line takes: `close` ends the earlier chunk, and `reopen` begins the next.
    reopen: str = ""
    close: str = ""


def split(text: str, max_chars: int, max_blocks: int) -> list[str]:
    """Cut between blocks where that is near, else between lines, else at a space. Fences and table heads carry over."""
    if len(text) <= max_chars and text.count("\n") < max_blocks:
        return [text]
    lines = [piece for line in _annotate(_lift_fences(text, max_chars // 2)) for piece in _shorten(line, max_chars)]
    chunks = []
    start = 0
    while start < len(lines):
        end = _chunk_end(lines, start, max_chars, max_blocks)
        chunks.append(_join(lines[start:end], lines[end].close if end < len(lines) else ""))
        start = end
    return [chunk for chunk in chunks if chunk.strip()]


def _lift_fences(text: str, longest_uncut: int) -> str:
    """Rewrite fences at the margin, and closed. In a list or quote that may be cut, indentation would undo them."""
    lines = re.split(r"\r\n|\r|\n", text)
    lifted: list[str] = []
    done, may_be_cut = 0, False
    for token in _PARSER.parse(text.removesuffix("\n") + "\n"):
        if token.map and token.level == 0:
            may_be_cut = sum(len(line) + 1 for line in lines[slice(*token.map)]) > longest_uncut
        if token.map and token.type == "fence" and (may_be_cut or token.level == 0):
            lifted += [*lines[done : token.map[0]], f"{token.markup}{token.info}\n{token.content}{token.markup}"]
            done = token.map[1]
    return "\n".join(lifted + lines[done:]).removesuffix("\n")


def _annotate(text: str) -> list[_Line]:
    lines = [_Line(line + "\n") for line in text.split("\n")]
    for token in _PARSER.parse(text):
        if not token.map or token.level:
            continue
        first, end = token.map
        lines[first].starts_block = True
        if token.type == "fence" and len(token.markup) < _LONGEST_REPEAT // 2:
            for line in lines[first + 1 : end]:
                line.reopen, line.close = f"{token.markup}{token.info[:40]}\n", token.markup
        elif token.type == "table_open":
            head = lines[first].text + lines[first + 1].text
            for line in lines[first + 2 : end] if len(head) <= _LONGEST_REPEAT else ():
                line.reopen = head
    return lines


def _shorten(line: _Line, max_chars: int) -> list[_Line]:
    room = max_chars - len(line.reopen) - len(line.close) - 1
    pieces: list[_Line] = []
    text, at = line.text, 0
    while len(text) - at > room:
        cut = text.rfind(" ", at + room // 2, at + room) + 1 or at + room
        pieces.append(_Line(text[at:cut], line.starts_block and not pieces, line.reopen, line.close))
        at = cut
    return [*pieces, _Line(text[at:], False, line.reopen, line.close)] if pieces else [line]


def _chunk_end(lines: list[_Line], start: int, max_chars: int, max_blocks: int) -> int:
    size, blocks, good_cut = len(lines[start].reopen), 0, None
    for index in range(start, len(lines)):
        line = lines[index]
        if line.starts_block and size >= max_chars // 3:
            good_cut = index
        blocks += line.starts_block or index == start
        if blocks > max_blocks:
            return index
        size += len(line.text)
        kept_for_closing = len(lines[index + 1].close) + 1 if index + 1 < len(lines) else 0
        if size + kept_for_closing > max_chars and index > start:
            return good_cut or index
    return len(lines)


def _join(lines: list[_Line], close: str) -> str:
    body = (lines[0].reopen + "".join(line.text for line in lines)).removesuffix("\n")
    return f"{body}\n{close}" if close else body
