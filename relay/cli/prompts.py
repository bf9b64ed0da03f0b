"""Ask questions at the terminal. If there is no terminal, the error names the option that gives the answer."""

import getpass
import sys
from collections.abc import Mapping
from typing import TypeVar

from relay.cli import output
from relay.errors import UsageError

T = TypeVar("T")


def can_ask() -> bool:
    """Return whether there is a terminal to ask at. Without one, an optional step is skipped."""
    return sys.stdin.isatty()


def _ask(question: str, alternative: str, *, hidden: bool = False) -> str:
    if not can_ask():
        raise UsageError(f"There is no terminal to ask at. {alternative}.")
    read = getpass.getpass if hidden else input
    return read(f"{question} ").strip()


def choose(question: str, choices: Mapping[str, T], flag: str) -> T:
    """Offer numbered choices, and return the value of the one picked by its number or its label."""
    output.say(f"\n{question}")
    numbered = {str(number): label for number, label in enumerate(choices, 1)}
    for number, label in numbered.items():
        output.say(f"  {number}. {label}")
    while True:
        answer = _ask("Number [1]:", f"Give {flag}") or "1"
        label = numbered.get(answer.rstrip("."), answer.lower())
        if label in choices:
            return choices[label]
        output.say(f"Write a number from 1 to {len(choices)}.")


def confirm(question: str, flag: str) -> bool:
    """Ask a question whose default is yes."""
    while True:
        answer = _ask(f"{question} [Y/n]", f"Give {flag}").lower()
        if answer in ("", "y", "yes", "n", "no"):
            return not answer.startswith("n")
        output.say("Write y or n.")


def text(question: str, default: str, flag: str) -> str:
    """Ask for a line of text. An empty answer gives the default."""
    return _ask(f"{question} [{default}]:" if default else f"{question}:", f"Give {flag}") or default


def secret(name: str) -> str:
    """Ask for a secret without showing it. A whole `NAME=value` line, pasted from a guide, is accepted too."""
    while True:
        pasted = _ask(f"{name} (not shown):", f"Set {name} in the environment", hidden=True)
        if value := pasted.rpartition(f"{name}=")[2].strip("\"' "):
            return value


def password(question: str) -> str:
    """Ask for a password without showing it. Spaces at its ends are part of it."""
    return getpass.getpass(f"{question} (not shown): ")


def agrees(question: str) -> bool:
    """Ask a question whose default is no. The answer may come from a pipe."""
    print(f"{question} [y/N] ", end="", flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
