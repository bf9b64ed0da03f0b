"""The lines of an agent's answer that direct the relay: hand-offs and decisions."""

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
    for token in _markdown().parse(text):
        if token.map and token.type in _NOT_ITS_OWN_WORDS:
            yield from range(*token.map)
        elif token.map and token.type == "inline":  # a code span can run over several lines
            for span in _SPAN.finditer(token.content):
                first = token.map[0] + token.content.count("\n", 0, span.start())
                yield from range(first + 1, first + 1 + span[0].count("\n"))


def may_have_any(answer: str) -> bool:
    return bool(_CANDIDATE.search(answer))


def lines_of(answer: str) -> list[tuple[str, bool]]:
    """Each with whether it may be a direction."""
    others = set(_in_code_or_quotes(text := re.sub(r"\r\n?", "\n", answer)))
    return [(line, bool(_CANDIDATE.match(line)) and at not in others) for at, line in enumerate(text.split("\n"))]
