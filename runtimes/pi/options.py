"""Record the options of `pi` that can restrict a session. Its tools are in the session's own file.

pi wipes its command line as it starts, and leaves only its length. So a person must state the options, and the length
shows whether a terminal has any that nobody has stated.
"""

import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from runtimes import restrictions
from runtimes.base import Blocked, Cause, Terminal
from runtimes.restrictions import Option, Restrictions

if TYPE_CHECKING:
    from runtimes.pi.history import SessionFile

_OPTIONS = (
    Option("--extension", ("-e",), adds_up=True, names_a_file=True),
    Option("--no-extensions", ("-ne",), takes="nothing"),
    Option("--no-skills", ("-ns",), takes="nothing"),
    Option("--no-approve", ("-na",), takes="nothing"),
    Option("--no-mcp", takes="nothing"),
    Option("--system-prompt"),
    Option("--append-system-prompt", adds_up=True),
)
# The session's file has what these set, or they restrict nothing.
_NOT_CARRIED = """
    --provider --model --models --thinking --api-key --continue -c --resume -r --session --session-id --session-dir
    --fork --name -n --tools -t --no-tools -nt --no-builtin-tools -nbt --exclude-tools -xt --skill --prompt-template
    --no-prompt-templates -np --theme --use-theme --no-themes --no-context-files -nc --verbose --tui-mode --approve -a
    --offline
"""
UNKNOWN_LENGTH = -1  # Only Linux tells the length, so elsewhere any terminal may have options.
RESTRICTIONS = restrictions.Store("pi", _OPTIONS)
_LENGTHS = restrictions.Store("pi's lengths", (Option("seen", adds_up=True), Option("stated", adds_up=True)))
_NOT_STATED = (
    "The session's terminal was started with options that pi hides, and one may guard its tools. Messages wait until "
    "you state them, in its directory: `relay attach --here --terminal-options='-e gate.ts'` is an example, and "
    "`relay attach --here --terminal-options=''` says that none restricts it."
)


def length_of(words: Iterable[str]) -> int:
    """Return how many bytes these words take up in a process's command line."""
    return sum(len(word.encode()) + 1 for word in words)


def _unstated(reference: str) -> set[str]:
    lengths = _LENGTHS.read(reference)
    return set(lengths.get("seen", ())) - set(lengths.get("stated", ()))


def note(stored: "SessionFile", lengths: Iterable[int], *, is_attaching: bool) -> str:
    """Record the lengths of the options of the session's terminals. Return a remark for the person attaching it."""
    only_resuming: list[list[str]] = [[], ["-c"], ["--session", stored.id], ["--session", str(stored.file)]]
    harmless = [length_of(words) for words in only_resuming]
    if seen := [str(length) for length in lengths if length not in harmless]:
        _LENGTHS.add(stored.id, {"seen": seen})
    elif is_attaching:
        _LENGTHS.note(stored.id, {}, is_attaching=True)
        return RESTRICTIONS.note(stored.id, {}, is_attaching=True)
    return _NOT_STATED if _unstated(stored.id) else ""


def _unknown_in(words: Sequence[str]) -> str | None:
    """Return the first option that the relay can neither apply nor ignore, such as one that an extension adds."""
    known = {*_NOT_CARRIED.split(), *restrictions.options_by_name(_OPTIONS)}
    return next((word for word in words if word.startswith("-") and word.split("=")[0] not in known), None)


def note_reported(reference: str, words: Sequence[str], directory: str) -> None:
    """Record the options that the relay's extension has read in a terminal, so that nobody needs to state them."""
    RESTRICTIONS.add(reference, restrictions.parse(words, _OPTIONS, directory))
    if words:
        _LENGTHS.add(reference, {"seen" if _unknown_in(words) else "stated": [str(length_of(words))]})


def check_reported(reference: str, words: Sequence[str], directory: str) -> None:
    """Raise `Blocked` unless a terminal with these options has every restriction of the session's earlier ones."""
    if _unstated(reference) - {str(length_of(words))}:
        raise Blocked(Cause.PERMISSIONS, _NOT_STATED)
    given = restrictions.parse(words, _OPTIONS, directory)
    for name, values in RESTRICTIONS.read(reference).items():
        if name not in given or not set(values) <= set(given[name]):
            raise Blocked(
                Cause.PERMISSIONS,
                f"An earlier terminal of the session had `{name}`, and the open one does not. Quit it, and messages "
                "run with that option. To lift the option, run `relay attach --here --terminal-options=''` there.",
                Terminal(),
            )


def state(stored: "SessionFile", words: Sequence[str]) -> None:
    """Record the options that a person says the session's terminal has."""
    if unknown := _unknown_in(words):
        raise Blocked(
            Cause.PERMISSIONS,
            f"The relay cannot apply `{unknown}` to one session. If it restricts pi, add it to `command` under "
            "[runtimes.pi]. Then leave it out here.",
        )
    given = restrictions.parse(words, _OPTIONS, stored.directory)
    for file in given.get("--extension", ()):
        if file.startswith("/") and not Path(file).exists():
            raise Blocked(Cause.PERMISSIONS, f"There is no extension {shlex.quote(file)}. Give it as pi was given it.")
    RESTRICTIONS.note(stored.id, given, is_attaching=True)
    _LENGTHS.add(stored.id, {"stated": sorted(_unstated(stored.id))})


def expect(reference: str, words: Sequence[str]) -> None:
    """Record that the relay wrote these options for a terminal, so that nobody needs to state them."""
    _LENGTHS.add(reference, {"stated": [str(length_of(words))]})


def copy(original: str | None, created: str) -> str:
    return RESTRICTIONS.copy(original, _LENGTHS.copy(original, created))


def pass_on(original: str, other: str) -> None:
    if not RESTRICTIONS.has(other):
        copy(original, other)


def to_apply(reference: str) -> Restrictions:
    """Return the session's restrictions. Raise `Blocked` if a terminal had options that nobody has stated."""
    if _unstated(reference):
        raise Blocked(Cause.PERMISSIONS, _NOT_STATED)
    return RESTRICTIONS.to_apply(reference)


def arguments(given: Restrictions) -> list[str]:
    """Return the restrictions as arguments for pi, with each value as a word of its own."""
    words = []
    for name, values in given.items():
        for value in values:
            words += [name, value]
        if not values:
            words.append(name)
    return words
