"""Recognises a message that asks to run read-only.

The option stays in the command's text, so that it follows edits and retries.
"""

import re

from relay.store.database import Transaction
from relay.store.queries import permissions as queries
from relay.store.tables import Command

OPTION = "--read-only"
# Phones turn `--` into a dash. Agents' names and the word `ask` may be left in front of the option.
_DASH = "[-\u2010-\u2015\u2212]"
_NAMES = r"(?:@[\w.-]+[,:]?\s+)*+"
_OPTION = re.compile(
    rf"\s*(?P<names>{_NAMES})(?:(?:/\w+\s+)?/?ask\s+)?(?P<more_names>{_NAMES})"
    rf"{_DASH}{{1,2}}read(?:{_DASH}|[_ ])?only\b(?!-)[,:]?\s*",
    re.IGNORECASE,
)


def is_in(text: str) -> bool:
    """Return whether the text begins with the option."""
    return bool(_OPTION.match(text))


def text_of(command: Command) -> str:
    """Return the command's text without the option."""
    found = None if command.origin.is_skill_or_compact else _OPTION.match(command.text)
    return found["names"] + found["more_names"] + command.text[found.end() :] if found else command.text


def applies_to(tx: Transaction, command: Command) -> bool:
    """Return whether the command has the option, or follows from one that had it."""
    if not command.origin.is_skill_or_compact and is_in(command.text):
        return True
    return command.origin.is_automatic and queries.was_sent_by_a_narrowed_turn(tx, command.id)
