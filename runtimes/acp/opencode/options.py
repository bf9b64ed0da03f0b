"""Read the environment variables that can restrict an OpenCode session.

OpenCode has no command-line options that do so, and a session's agent is in its history.
"""

import contextlib
from pathlib import Path

import psutil

from runtimes import restrictions
from runtimes.restrictions import Option, Restrictions

_VARIABLES = (
    Option("OPENCODE_PERMISSION"),
    Option("OPENCODE_CONFIG_CONTENT"),
    Option("OPENCODE_CONFIG", names_a_file=True),
    Option("OPENCODE_CONFIG_DIR", names_a_file=True),
)
_UNDECIDED = Option("settings that differ between terminals")
RESTRICTIONS = restrictions.Store("opencode", (*_VARIABLES, _UNDECIDED))


def _given_to(process: psutil.Process) -> Restrictions:
    environment = process.environ()
    given = {}
    for variable in _VARIABLES:
        if value := environment.get(variable.name):
            given[variable.name] = restrictions.with_full_paths(variable, [value], process)
    return given


def of_terminal(reference: str, directory: str, last_typed_at: float) -> Restrictions | None:
    """Return the restrictions of the session's terminal, or None if no terminal can have the session.

    OpenCode does not say which session a terminal shows. A terminal is certain if it names the session, or if this
    process runs in its shell. Otherwise, any terminal counts in which the last prompt could have been typed.
    """
    ancestors = psutil.Process().parents()
    certain, possible = [], []
    for process in restrictions.terminals_named("opencode"):
        with contextlib.suppress(psutil.Error):
            words = process.cmdline()[1:]
            directories = {Path(process.cwd(), word).resolve() for word in [".", *words[:1]]}
            is_in_directory = Path(directory).resolve() in directories
            if any(reference in word for word in words) or (is_in_directory and process in ancestors):
                certain.append(_given_to(process))
            elif is_in_directory and process.create_time() <= last_typed_at + 1:
                possible.append(_given_to(process))
    candidates = certain or possible
    if not candidates:
        return None
    if all(candidate == candidates[0] for candidate in candidates):
        return candidates[0]
    return None if RESTRICTIONS.has(reference) else {_UNDECIDED.name: []}


def note_reported(process: psutil.Process, reference: str) -> None:
    """Record the restrictions of a terminal whose plugin says that it has the session."""
    RESTRICTIONS.add(reference, _given_to(process))


def lacking_in(process: psutil.Process, reference: str) -> list[str]:
    """Return the names of the session's recorded restrictions that this terminal does not have."""
    given, recorded = _given_to(process), RESTRICTIONS.read(reference)
    return [name for name, values in recorded.items() if name != _UNDECIDED.name and given.get(name) != values]


def environment_for(reference: str) -> dict[str, str]:
    """Return the variables that restrict the session."""
    return {name: values[0] for name, values in RESTRICTIONS.read(reference).items() if values}


def check(reference: str) -> None:
    """Raise `Blocked` unless every recorded restriction can be applied."""
    if _UNDECIDED.name in RESTRICTIONS.to_apply(reference):
        reason = "several ran in its directory with different values, and any of them may have had the session"
        raise restrictions.cannot_apply("OPENCODE_PERMISSION or OPENCODE_CONFIG", reason)
