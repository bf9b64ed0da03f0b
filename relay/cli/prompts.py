"""Asking at the terminal. With none, a missing answer is an error that names its flag."""

import getpass
import sys
from collections.abc import Mapping
from typing import TypeVar

from relay.cli import output
from relay.errors import UsageError

T = TypeVar("T")


def _ask(question: str, instead: str, *, hidden: bool = False) -> str:
    if not sys.stdin.isatty():
        raise UsageError(f"There is no terminal to ask at. {instead}.")
    return (getpass.getpass if hidden else input)(f"{question} ").strip()


def choose(question: str, choices: Mapping[str, T], flag: str) -> T:
    output.say(f"\n{question}")
    numbered = {str(number): label for number, label in enumerate(choices, 1)}
    for number, label in numbered.items():
        output.say(f"  {number}. {label}")
    while True:
        answer = _ask("Number [1]:", f"Give {flag}") or "1"
        if (label := numbered.get(answer.rstrip("."), answer.lower())) in choices:
            return choices[label]
        output.say(f"Write a number from 1 to {len(choices)}.")


def confirm(question: str, flag: str) -> bool:
    while (answer := _ask(f"{question} [Y/n]", f"Give {flag}").lower()) not in ("", "y", "yes", "n", "no"):
        output.say("Write y or n.")
    return not answer.startswith("n")


def secret(name: str) -> str:
    """People paste the whole line from a guide, too."""
    pasted = _ask(f"{name} (not shown):", f"Set {name} in the environment", hidden=True)
    return pasted.rpartition(f"{name}=")[2].strip("\"' ") or secret(name)


def agrees(question: str) -> bool:
    """Ask a question whose default is no. The answer may come from a pipe."""
    print(f"{question} [y/N] ", end="", flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
