"""Record the options that restricted a session in its terminal. No agent stores them with the session.

The record stays on the agent's machine, where no hub can change it. A later terminal adds to it, and only attaching the
session again removes an option.
"""

import contextlib
import hashlib
import json
import re
import shlex
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import platformdirs
import psutil

from runtimes.base import Blocked, Cause
from runtimes.process import marker_of

Restrictions = dict[str, list[str]]  # the values of each option, by its main name

_HOW_TO_LIFT = (
    "To go on without it, open the session in a terminal as you want it, and run `relay attach --here` there."
)


@dataclass(frozen=True, slots=True)
class Option:
    """A command-line option or environment variable that can restrict a session."""

    name: str
    aliases: tuple[str, ...] = ()
    takes: Literal["nothing", "one", "several"] = "one"
    adds_up: bool = False  # a later terminal's values are added to the earlier ones
    names_a_file: bool = False  # unless its value is JSON, or an address such as npm:name
    is_shown: bool = False  # its values hold no secret and no path, so chat may see them


def terminals_named(prefix: str) -> Iterator[psutil.Process]:
    """Yield the live processes whose name starts with `prefix`, except those that a relay started."""
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.name().lstrip(".").startswith(prefix) and process.environ() and not marker_of(process):
                yield process


def _is_a_path(option: Option, value: str) -> bool:
    return option.names_a_file and not re.match(r"\s*\{|\w+:", value)


def _full_path(written: str, started_in: str) -> str:
    return str(Path.home() / written[2:] if written.startswith("~/") else Path(started_in, written))


def _with_full_paths(option: Option, values: Sequence[str], started_in: str) -> list[str]:
    return [_full_path(value, started_in) if _is_a_path(option, value) else value for value in values]


def _start_directory(process: psutil.Process) -> str:
    return process.environ().get("PWD") or process.cwd()


def with_full_paths(option: Option, values: Sequence[str], process: psutil.Process) -> list[str]:
    """Make the option's file names absolute, starting from the directory in which the process was started."""
    return _with_full_paths(option, values, _start_directory(process))


def options_by_name(options: Sequence[Option]) -> dict[str, Option]:
    """Return the options by each of their names and aliases."""
    known = {}
    for option in options:
        for name in (option.name, *option.aliases):
            known[name] = option
    return known


def parse(arguments: Sequence[str], options: Sequence[Option], started_in: str) -> Restrictions:
    """Pick these options out of a command line's arguments."""
    known = options_by_name(options)
    restrictions: Restrictions = {}
    words = list(arguments)
    while words and (word := words.pop(0)) != "--":
        name, equals, value = word.partition("=")
        if not word.startswith("--") and name not in known:  # a short option with its value, as in -pname
            name, equals, value = word[:2], "=", word[2:]
        if not (option := known.get(name)):
            continue
        values = [value] if equals else []
        if option.takes != "nothing" and not equals and words:
            values.append(words.pop(0))
            while option.takes == "several" and words and not words[0].startswith("-"):
                values.append(words.pop(0))
        restrictions.setdefault(option.name, []).extend(_with_full_paths(option, values, started_in))
    return restrictions


def given_to(process: psutil.Process, options: Sequence[Option]) -> Restrictions:
    """Read these options from a process's command line. Raise `psutil.Error` if the process has ended."""
    return parse(process.cmdline()[1:], options, _start_directory(process))


def as_arguments(given: Mapping[str, Sequence[str]]) -> list[str]:
    """Return the restrictions as arguments. Values are joined with `=`, so that none is taken for an option."""
    words = []
    for name, values in given.items():
        words += [f"{name}={value}" for value in values] or [name]
    return words


def cannot_apply(name: str, reason: str) -> Blocked:
    """Return the error for a restriction that the relay cannot apply."""
    message = f"The session's terminal had `{name}`, which the relay cannot apply: {reason}. {_HOW_TO_LIFT}"
    return Blocked(Cause.PERMISSIONS, message)


class Store:
    """The stored restrictions of one runtime, in a file for each session."""

    def __init__(self, runtime: str, options: Sequence[Option]) -> None:
        self._runtime, self._options = runtime, {option.name: option for option in options}

    def _file(self, reference: str) -> Path:
        name = hashlib.sha256(f"{self._runtime} {reference}".encode()).hexdigest()[:32]
        return platformdirs.user_data_path("agent-relay") / "restrictions" / f"{name}.json"

    def has(self, reference: str) -> bool:
        return self._file(reference).exists()

    def read(self, reference: str) -> Restrictions:
        try:
            return dict(json.loads(self._file(reference).read_bytes()))
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, TypeError):
            message = f"The relay's record of the terminal's options cannot be read. {_HOW_TO_LIFT}"
            raise Blocked(Cause.PERMISSIONS, message) from None

    def _write(self, reference: str, restrictions: Restrictions) -> None:
        file = self._file(reference)
        try:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False) as temporary:  # with mode 0600
                json.dump(restrictions, temporary)
            Path(temporary.name).replace(file)
        except OSError as error:
            message = f"The terminal's options cannot be recorded in {file.parent}: {error.strerror}. Fix that."
            raise Blocked(Cause.PERMISSIONS, message) from None

    def add(self, reference: str, seen: Restrictions) -> None:
        """Add the options that were seen on a terminal to the session's record."""
        if not seen:
            return
        earlier = self.read(reference)
        merged = dict(earlier)
        for name, values in seen.items():
            kept = earlier.get(name, []) if self._options[name].adds_up else []
            merged[name] = [value for value in kept if value not in values] + values
        if merged != earlier:
            self._write(reference, merged)

    def note(self, reference: str, seen: Restrictions, *, is_attaching: bool) -> str:
        """Add what was seen to the record, or replace it at an attach. Return a remark if that lifts a restriction."""
        if not is_attaching:
            self.add(reference, seen)
            return ""
        lifted = []
        with contextlib.suppress(Blocked):
            lifted = [f"`{name}`" for name in self.read(reference) if name not in seen]
        self._write(reference, seen)
        return f"Its terminal no longer has {', '.join(lifted)}, so chat does not either." if lifted else ""

    def copy(self, original: str | None, new: str) -> str:
        """Give a new session the restrictions of the one that it was made from. Return the new session's reference."""
        self.add(new, self.read(original) if original else {})
        return new

    def pass_on(self, original: str, other: str) -> None:
        """Give `other` the restrictions of `original`, unless it has a record of its own."""
        if not self.has(other):
            self.copy(original, other)

    def to_apply(self, reference: str) -> Restrictions:
        """Return the session's restrictions.

        Raise `Blocked` if one names a file that is gone, because the agent might run without it.
        """
        restrictions = self.read(reference)
        for name, values in restrictions.items():
            for value in values:
                is_a_pipe = value.startswith(("/dev/", "/proc/"))  # which only the terminal's process could read
                if _is_a_path(self._options[name], value) and (is_a_pipe or not Path(value).exists()):
                    raise cannot_apply(name, f"its file `{Path(value).name}` is not there any more")
        return restrictions

    def describe(self, restrictions: Restrictions) -> str:
        """Return the words to add to the description of a session's permissions."""
        shown = [
            shlex.join([name, *values]) if self._options[name].is_shown else name
            for name, values in restrictions.items()
        ]
        listed = ", ".join(f"`{each.replace('`', '')}`" for each in shown)
        return f"; restricted as in its terminal, by {listed}" if shown else ""
