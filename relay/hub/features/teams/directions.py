"""Finds the lines of an agent's answer that direct the relay: hand-offs and decisions."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

DECISION = "Decision:"
_CANDIDATE = re.compile(rf"^(@|{DECISION})", re.MULTILINE)
_SPAN = re.compile(r"(?<!`)(`++).+?(?<!`)\1(?!`)", re.DOTALL)
_NOT_ITS_OWN_WORDS = ("fence", "code_block", "blockquote_open", "html_block")


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt().disable("inline")


def _in_code_or_quotes(text: str) -> Iterator[int]:
    """Yield the numbers of the lines that are code or quotation, and so not the agent's own words."""
    for token in _markdown().parse(text):
        if token.map and token.type in _NOT_ITS_OWN_WORDS:
            yield from range(*token.map)
        elif token.map and token.type == "inline":  # A code span can run over several lines.
            for span in _SPAN.finditer(token.content):
                first = token.map[0] + token.content.count("\n", 0, span.start())
                yield from range(first + 1, first + 1 + span[0].count("\n"))


def may_have_any(answer: str) -> bool:
    """Return False for most answers that have no direction, without parsing their Markdown."""
    return ("@" in answer or DECISION in answer) and bool(_CANDIDATE.search(answer))


def lines_of(answer: str) -> list[tuple[str, bool]]:
    """Return each line of the answer, and whether it may be a direction."""
    text = re.sub(r"\r\n?", "\n", answer)
    quoted = set(_in_code_or_quotes(text))
    return [
        (line, bool(_CANDIDATE.match(line)) and number not in quoted) for number, line in enumerate(text.split("\n"))
    ]
