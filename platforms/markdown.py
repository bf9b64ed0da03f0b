"""Cuts Markdown into chunks that each render on their own."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from markdown_it import MarkdownIt

_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline")
_MERGED = ("paragraph_open", "bullet_list_open", "ordered_list_open", "fence")
_LONGEST_REPEAT = 500  # the longest opening fence or table head that is repeated after a cut
_FEWEST_CHARS = 750  # A chunk needs room for that repeat, and for more.


@dataclass(slots=True)
class _Line:
    """One line of the text, with what a cut just before it would need."""

    text: str
    starts_block: bool = False
    blocks: int = 0  # how many more blocks the service counts from here on
    reopen: str = ""  # begins the next chunk
    close: str = ""  # ends the earlier chunk


def split(text: str, max_chars: int, max_blocks: int) -> list[str]:
    """Cut a text into chunks of at most `max_chars` characters and `max_blocks` blocks.

    A cut goes between blocks if that is near, or else between lines, or else at a space. A code fence or table head is
    repeated in the next chunk. Blocks are counted as Slack does, so a run of paragraphs, lists and fences is one.
    """
    most_blocks = (text.count("\n") + 1) * 3  # No line counts for more.
    if len(text) <= max_chars and most_blocks <= max_blocks:
        return [text]
    lines = []
    for line in _annotate(_lift_fences(text, max_chars // 2)):
        lines += _shorten(line, max_chars)
    chunks = []
    start = 0
    while start < len(lines):
        end = _chunk_end(lines, start, max_chars, max_blocks)
        chunks.append(_join(lines[start:end], lines[end].close if end < len(lines) else ""))
        start = end
    return [chunk for chunk in chunks if chunk.strip()]


def split_by_size(text: str, most: int, size_of: Callable[[str], int]) -> list[str]:
    """Cut a text for a service that does not count characters. No chunk's size is over `most`."""
    fitting: list[str] = []
    _add_fitting(fitting, text, most, most, size_of)
    return fitting


def _add_fitting(fitting: list[str], text: str, max_chars: int, most: int, size_of: Callable[[str], int]) -> None:
    for chunk in split(text, max_chars, max_chars):
        if size_of(chunk) <= most or max_chars <= _FEWEST_CHARS:
            fitting.append(chunk)
        else:
            _add_fitting(fitting, chunk, max(max_chars * 2 // 3, _FEWEST_CHARS), most, size_of)


def _lift_fences(text: str, longest_uncut: int) -> str:
    """Move code fences to the margin, and close any open one.

    Inside a list or quote that gets cut, a fence's indentation would keep it from being a fence.
    """
    lines = re.split(r"\r\n|\r|\n", text)
    lifted: list[str] = []
    done, may_be_cut = 0, False
    has_fences = "```" in text or "~~~" in text
    for token in _PARSER.parse(text.removesuffix("\n") + "\n") if has_fences else ():
        if token.map and token.level == 0:
            may_be_cut = sum(len(line) + 1 for line in lines[slice(*token.map)]) > longest_uncut
        if token.map and token.type == "fence" and (may_be_cut or token.level == 0):
            lifted += [*lines[done : token.map[0]], f"{token.markup}{token.info}\n{token.content}{token.markup}"]
            done = token.map[1]
    return "\n".join(lifted + lines[done:]).removesuffix("\n")


def _annotate(text: str) -> list[_Line]:
    """Return the text's lines, noting where blocks start and which lines are inside a fence or table."""
    lines = [_Line(line + "\n") for line in text.split("\n")]
    is_in_run = False
    for token in _PARSER.parse(text):
        if not token.map:
            continue
        first, end = token.map
        if token.level:
            if token.type in ("heading_open", "hr", "table_open"):
                lines[first].blocks += 2  # Slack may lift it out of its list or quote, which then goes on after it.
            continue
        # Only what Slack has been seen to merge is taken to merge. Quotes and tables are not.
        merges = token.type in _MERGED
        lines[first].starts_block = True
        lines[first].blocks = 0 if merges and is_in_run else 1
        is_in_run = merges
        if token.type == "fence" and len(token.markup) < _LONGEST_REPEAT // 2:
            for line in lines[first + 1 : end]:
                line.reopen = f"{token.markup}{token.info[:40]}\n"
                line.close = token.markup
        elif token.type == "table_open":
            head = lines[first].text + lines[first + 1].text
            if len(head) <= _LONGEST_REPEAT:
                for line in lines[first + 2 : end]:
                    line.reopen = head
    return lines


def _shorten(line: _Line, max_chars: int) -> list[_Line]:
    """Break a line that is too long for a chunk into pieces, at spaces where possible."""
    room = max_chars - len(line.reopen) - len(line.close) - 1
    pieces: list[_Line] = []
    text, at = line.text, 0
    while len(text) - at > room:
        space = text.rfind(" ", at + room // 2, at + room)
        cut = space + 1 if space >= 0 else at + room
        pieces.append(replace(line, text=text[at:cut]))
        line, at = replace(line, starts_block=False, blocks=0), cut
    return [*pieces, replace(line, text=text[at:])]


def _chunk_end(lines: list[_Line], start: int, max_chars: int, max_blocks: int) -> int:
    """Return the index of the first line that does not belong in the chunk which begins at `start`."""
    size = len(lines[start].reopen)
    blocks = 0
    good_cut = None
    for index in range(start, len(lines)):
        line = lines[index]
        if line.starts_block and size >= max_chars // 3:
            good_cut = index
        blocks += max(line.blocks, 1) if index == start else line.blocks
        if blocks > max_blocks and index > start:
            return index
        size += len(line.text)
        kept_for_closing = len(lines[index + 1].close) + 1 if index + 1 < len(lines) else 0
        if size + kept_for_closing > max_chars and index > start:
            return good_cut or index
    return len(lines)


def _join(lines: list[_Line], close: str) -> str:
    body = (lines[0].reopen + "".join(line.text for line in lines)).removesuffix("\n")
    return f"{body}\n{close}" if close else body
