"""The options that restricted a session in its terminal. No agent stores them with the session, so the relay does.

They stay on the agent's machine, where no hub can change them. A later terminal adds to them, and only attaching the
session again takes one away.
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

Restrictions = dict[str, list[str]]  # each option's values, by its usual name

_HOW_TO_LIFT = (
    "To go on without it, open the session in a terminal as you want it, and run `relay attach --here` there."
)


@dataclass(frozen=True, slots=True)
class Option:
    name: str
    aliases: tuple[str, ...] = ()
    takes: Literal["nothing", "one", "several"] = "one"
    adds_up: bool = False  # a later terminal's values join the earlier ones
    names_a_file: bool = False  # unless its value is JSON, or an address such as npm:name
    is_shown: bool = False  # its values hold no secret and no path, so chat may see them


def terminals_named(prefix: str) -> Iterator[psutil.Process]:
    """Live processes of a program that no relay started."""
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


def _where_started(process: psutil.Process) -> str:
    return process.environ().get("PWD") or process.cwd()


def with_full_paths(option: Option, values: Sequence[str], process: psutil.Process) -> list[str]:
    return _with_full_paths(option, values, _where_started(process))


def parse(arguments: Sequence[str], options: Sequence[Option], started_in: str) -> Restrictions:
    known = {name: option for option in options for name in (option.name, *option.aliases)}
    found: Restrictions = {}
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
        found.setdefault(option.name, []).extend(_with_full_paths(option, values, started_in))
    return found


def given_to(process: psutil.Process, options: Sequence[Option]) -> Restrictions:
    """Read these options from a process's command line. Raises `psutil.Error` if it has gone."""
    return parse(process.cmdline()[1:], options, _where_started(process))


def as_arguments(given: Mapping[str, Sequence[str]]) -> list[str]:
    """Join each value to its option with `=`, so that no value is taken for an option."""
    words = []
    for name, values in given.items():
        words += [f"{name}={value}" for value in values] or [name]
    return words


def cannot_apply(name: str, why: str) -> Blocked:
    message = f"The session's terminal had `{name}`, which the relay cannot apply: {why}. {_HOW_TO_LIFT}"
    return Blocked(Cause.PERMISSIONS, message)


class Record:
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
            with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False) as fresh:  # with mode 0600
                json.dump(restrictions, fresh)
            Path(fresh.name).replace(file)
        except OSError as error:
            message = f"The terminal's options cannot be recorded in {file.parent}: {error.strerror}. Mend that."
            raise Blocked(Cause.PERMISSIONS, message) from None

    def add(self, reference: str, seen: Restrictions) -> None:
        if not seen:
            return
        merged = dict(earlier := self.read(reference))
        for name, values in seen.items():
            kept = earlier.get(name, []) if self._options[name].adds_up else []
            merged[name] = [*(value for value in kept if value not in values), *values]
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

    def copy(self, original: str | None, made: str) -> str:
        """A session that is made like another is restricted like it. Returns `made`."""
        self.add(made, self.read(original) if original else {})
        return made

    def pass_on(self, original: str, other: str) -> None:
        if not self.has(other):
            self.copy(original, other)

    def to_apply(self, reference: str) -> Restrictions:
        """Raises `Blocked` if a file that one names has gone, since the agent might go on without it."""
        for name, values in (restrictions := self.read(reference)).items():
            for value in values:
                is_a_pipe = value.startswith(("/dev/", "/proc/"))  # of the terminal's process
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
