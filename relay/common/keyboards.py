"""Undoes what phones, input methods and copying do to a word that a person meant to type plainly.

Use it to recognise a word, a name or a path. Never use it on text that goes to an agent.
"""
# ruff: noqa: RUF001 (the look-alike characters here are meant)

import re
import unicodedata

# These are zero-width characters, direction marks and the soft hyphen, as the inside of a character class.
INVISIBLE = "\u00ad\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff"
GAP = rf"[\s{INVISIBLE}]"
# These end a statement. A question mark is left out, because `approve?` asks something and orders nothing.
FULL_STOPS = ".,;:!…。、，．；：！｡।॥۔،؛"
QUESTION_MARKS = "?？؟"

_QUOTES = "\"'‘’‚‛“”„‟«»‹›「」『』＂＇"
_PLAIN = str.maketrans(
    dict.fromkeys("‘’‚‛‹›ʼ", "'")
    | dict.fromkeys("“”„‟«»「」『』", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
)
_INVISIBLE = re.compile(f"[{INVISIBLE}]")
_GAPS = re.compile(f"{GAP}*")
_EMPHASIS = ("```", "`", "｀", "**", "*", "__", "_")
_MOST_WRAPPINGS = 4


def plain(text: str) -> str:
    """Return the text with ordinary letters, digits, signs, quotes, dashes and spaces, and nothing invisible."""
    if text.isascii():
        return text
    text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).translate(_PLAIN)
    return re.sub(r"\d", lambda digit: str(int(digit[0])), text)


def trimmed(text: str) -> str:
    """Return the text without spaces or invisible characters at either end."""
    before, after = _GAPS.match(text), _GAPS.match(text[::-1])
    assert before and after
    return text[before.end() : len(text) - after.end()]


def without_full_stop(text: str) -> str:
    """Return the text without the punctuation that ends it."""
    return trimmed(trimmed(text).rstrip(FULL_STOPS))


def inside_marks(text: str) -> str | None:
    """Return what stands inside the quotes, backticks or bold marks that enclose the whole text, if any do."""
    text = without_full_stop(text)
    if len(text) > 2 and text[0] in _QUOTES and text[-1] in _QUOTES:
        return trimmed(text[1:-1])
    for mark in _EMPHASIS:
        inside = text[len(mark) : -len(mark)]
        if inside and text.startswith(mark) and text.endswith(mark) and mark not in inside:
            return trimmed(inside)
    return None


def unwrapped(text: str) -> str:
    """Return the text without any of the marks that enclose it."""
    for _ in range(_MOST_WRAPPINGS):
        if not (inside := inside_marks(text)):
            break
        text = inside
    return trimmed(text)


def bare(text: str) -> str:
    """Return a word or a short phrase in plain characters, with no marks around it and no full stop."""
    return plain(without_full_stop(unwrapped(text)))
