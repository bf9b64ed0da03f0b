"""Reads the options that stand before a control's free text, as in `--quiet --profile fast run the tests`."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from relay.errors import UsageError
from relay.hub.core import notices

QUOTES = "\"'`\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb"
# Phones turn `--` into a dash, and straight quotation marks into curly ones.
_OPTION = re.compile(r"(?:--|[\u2013\u2014\u2212]-?)(?P<name>[A-Za-z][A-Za-z-]*)(?:=|\s+|$)")
_QUOTED = re.compile(rf"[{QUOTES}](?P<text>[^{QUOTES}]*)[{QUOTES}]\s*")
_WORD = re.compile(r"(?P<text>\S+)\s*")


@dataclass(frozen=True, slots=True)
class Options:
    flags: set[str]
    values: dict[str, list[str]]
    rest: str


def split_quoted(written: str) -> tuple[str, str] | None:
    """Return the quoted text that this begins with and what follows it, or None if it begins with no such text."""
    quoted = _QUOTED.match(written)
    return (quoted["text"], written[quoted.end() :]) if quoted else None


def split_options(written: str, flags: Collection[str], with_values: Collection[str]) -> Options:
    """Take the options off the front of a text. Refuse an unknown one, since it may be a mistyped safeguard."""
    found_flags: set[str] = set()
    values: dict[str, list[str]] = {name: [] for name in with_values}
    rest = written.strip()
    while option := _OPTION.match(rest):
        name, rest = option["name"].lower(), rest[option.end() :]
        if name in flags:
            found_flags.add(name)
        elif name not in with_values:
            known = ", ".join(f"`--{each}`" for each in (*flags, *with_values))
            raise UsageError(
                f"Nothing was done: there is no option {notices.short_code('--' + name, 40)}. Use {known}."
            )
        elif value := _QUOTED.match(rest) or _WORD.match(rest):
            values[name].append(value["text"])
            rest = rest[value.end() :]
        else:
            raise UsageError(f"Nothing was done: `--{name}` needs a value after it.")
    return Options(found_flags, values, rest)


def check_none_at_the_end(text: str, names: Collection[str]) -> None:
    """Refuse a text that ends with one of the options. It would be sent to the agent, and have no effect."""
    last = re.search(r"(?:^|\s)(?:--|[\u2013\u2014])([a-z-]+)(?:[ =]\S+)?\s*$", text[-200:], re.IGNORECASE)
    if last and last[1].lower() in names:
        raise UsageError(
            f"Nothing was done: `--{last[1].lower()}` comes after the text. Put it before the text. "
            "If it is a part of the text, put it in backticks."
        )
