"""Cutting Markdown into chunks that each render on their own."""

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
    ends_fence: bool = False


def split(text: str, max_chars: int, max_blocks: int) -> list[str]:
    """Cut between blocks where that is near, else between lines, else at a space. Fences and table heads carry over."""
    if len(text) <= max_chars and text.count("\n") < max_blocks:
        return [text]
    lines = [piece for line in _annotate(text) for piece in _shorten(line, max_chars)]
    chunks = []
    start = 0
    while start < len(lines):
        end = _chunk_end(lines, start, max_chars, max_blocks)
        chunks.append(_join(lines[start:end], lines[end].close if end < len(lines) else ""))
        start = end
    return [chunk for chunk in chunks if chunk.strip()]


def _annotate(text: str) -> list[_Line]:
    text = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n")  # as the parser counts lines
    lines = [_Line(line + "\n") for line in text.split("\n")]
    for token in _PARSER.parse(text + "\n"):
        if not token.map:
            continue
        first, end = token.map
        lines[first].starts_block |= token.level == 0
        if token.type == "fence" and len(token.markup) < _LONGEST_REPEAT // 2:
            lead = lines[first].text.partition(token.markup)[0]
            close = "> " * min(lead.count(">"), 20) + token.markup + "\n"
            reopen = close[:-1] + token.info[:40] + "\n"
            for line in lines[first + 1 : end]:
                line.reopen, line.close = reopen, close
            if token.content.count("\n") == end - first - 2:
                lines[end - 1].ends_fence = True
            elif end == len(lines):  # the text stops inside it
                lines.append(_Line(close, reopen=reopen, close=close, ends_fence=True))
        elif token.type == "table_open":
            head = lines[first].text + lines[first + 1].text
            for line in lines[first + 2 : end] if len(head) <= _LONGEST_REPEAT else ():
                line.reopen = head
    return lines


def _shorten(line: _Line, max_chars: int) -> list[_Line]:
    room = max_chars - len(line.reopen) - 2 * len(line.close) - 1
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
        if line.starts_block and size >= max_chars // 2:
            good_cut = index
        blocks += line.starts_block or index == start
        if blocks > max_blocks:
            return index
        # The closing line of a fence costs nothing more: room for it is kept all along.
        size += len(line.close if line.ends_fence else line.text)
        kept = len(lines[index + 1].close) + 1 if index + 1 < len(lines) and lines[index + 1].close else 0
        if size + kept > max_chars and index > start:
            return good_cut or index
        size += max(0, len(line.text) - len(line.close)) if line.ends_fence else 0
    return len(lines)


def _join(lines: list[_Line], close: str) -> str:
    texts = [lines[0].reopen, *(line.text for line in lines)]
    for index, line in enumerate(lines if lines[0].close else ()):
        if not line.close:
            break
        if line.ends_fence:  # reopened outside its list, where its own indentation would not close it
            texts[index + 1] = line.close
            break
    body = "".join(texts)
    return (body.removesuffix("\n") + "\n" + close if close else body).removesuffix("\n")
