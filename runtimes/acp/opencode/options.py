"""The variables that can restrict an OpenCode session. It has no such options, and its agent is in the history."""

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
    set_there = process.environ()
    return {
        each.name: restrictions.with_full_paths(each, [value], process)
        for each in _VARIABLES
        if (value := set_there.get(each.name))
    }


def of_terminal(reference: str, directory: str, last_typed_at: float) -> Restrictions | None:
    """OpenCode does not say which session a terminal shows. None if no terminal can have this one.

    One that names the session, or whose shell we run in, is certain. Else any that could have had its last prompt.
    """
    ours, certain, possible = psutil.Process().parents(), [], []
    for process in restrictions.terminals_named("opencode"):
        with contextlib.suppress(psutil.Error):
            words = process.cmdline()[1:]
            places = {Path(process.cwd(), word).resolve() for word in [".", *words[:1]]}
            is_there = Path(directory).resolve() in places
            if any(reference in word for word in words) or (is_there and process in ours):
                certain.append(_given_to(process))
            elif is_there and process.create_time() <= last_typed_at + 1:
                possible.append(_given_to(process))
    if not (candidates := certain or possible):
        return None
    if all(each == candidates[0] for each in candidates):
        return candidates[0]
    return None if RESTRICTIONS.has(reference) else {_UNDECIDED.name: []}


def environment_for(reference: str) -> dict[str, str]:
    return {name: values[0] for name, values in RESTRICTIONS.read(reference).items() if values}


def check(reference: str) -> None:
    """Raise `Blocked` unless all that is recorded can be applied."""
    if _UNDECIDED.name in RESTRICTIONS.to_apply(reference):
        why = "several ran in its directory with different values, and any of them may have had the session"
        raise restrictions.cannot_apply("OPENCODE_PERMISSION or OPENCODE_CONFIG", why)
