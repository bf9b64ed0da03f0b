"""Finds where a text has an `@name`, also in scripts that put no space before or after it."""
# ruff: noqa: RUF001 (the look-alike characters here are meant)

import re
from collections.abc import Iterator
from typing import NamedTuple

from relay.common.keyboards import INVISIBLE, plain

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese have no spaces. Korean joins its particles to a name.
_UNSPACED = (
    "\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u3005-\u3007\u3040-\u31ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
    "\uff66-\uff9f\U00020000-\U0003ffff"
)
_MOST_CHARS = 32
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
# After a letter or a slash, the sign is a part of an email address or a path.
_SIGN = re.compile(rf"(?<![^\W{_UNSPACED}])(?<![@＠/\\])[@＠]")
_RUN = re.compile(rf"[@＠][{INVISIBLE}]?(\w(?:[\w.-]{{0,{_MOST_CHARS}}}\w)?+)")
_GOES_ON = re.compile(r"[\w@]|[./-]\w")
_DOMAIN = re.compile(rf"[{_UNSPACED}]{{1,10}}\.[a-z]{{2}}")


class WrittenName(NamedTuple):
    name: str
    end: int


def at(text: str, position: int) -> list[WrittenName]:
    """Return each name that an `@` at this position could begin, shortest first.

    In `@reviewer看一下`, the name could end before any of the last three characters, or after them.
    """
    run = _RUN.match(text, position)
    if not run:
        return []
    start = run.start(1)
    ends = [each.start() for each in _IS_UNSPACED.finditer(text, start + 1, run.end())]
    ends = [end for end in ends if text[end - 1] not in ".-" and not _DOMAIN.match(text, end)]
    if not _GOES_ON.match(text, run.end()):
        ends.append(run.end())
    return [WrittenName(plain(text[start:end]), end) for end in ends if end - start <= _MOST_CHARS]


def anywhere(text: str) -> Iterator[list[WrittenName]]:
    """Yield the possible names at each `@` that is not a part of an address or a path."""
    for sign in _SIGN.finditer(text):
        yield at(text, sign.start())


def likeliest(names: list[WrittenName]) -> str:
    """Choose among the possible names when no agent has any of them. A name in Latin letters ends where they do."""
    if not names:
        return ""
    return names[-1].name if _IS_UNSPACED.match(names[0].name) else names[0].name
