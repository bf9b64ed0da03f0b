"""Rank and describe Claude Code's permission modes."""

from dataclasses import replace

from runtimes.base import Blocked, Cause, SessionInfo
from runtimes.claude.options import RESTRICTIONS
from runtimes.restrictions import Restrictions

_EXCEPTIONS = ", except as its settings allow"
_NARROWEST_FIRST = {
    "plan": f"read files but not change them (plan mode){_EXCEPTIONS}",
    "dontAsk": "read files, and do what its settings allow; never asks",
    "default": f"read files; edits and commands need approval{_EXCEPTIONS}",
    "acceptEdits": f"read files, and write in its directory; other commands need approval{_EXCEPTIONS}",
    "auto": "do whatever Claude's own safety check lets through (auto mode)",
    "bypassPermissions": "run any command and change any file, without asking",
}


def width(mode: str) -> int:
    """Return the mode's rank. A higher rank allows more."""
    if mode not in _NARROWEST_FIRST:
        raise Blocked(
            Cause.PERMISSIONS,
            f"The session's permission mode, `{mode}`, is not one that the relay knows. "
            "Run one turn of it in a terminal, in another mode.",
        )
    return list(_NARROWEST_FIRST).index(mode)


def with_mode(info: SessionInfo, mode: str, restrictions: Restrictions) -> SessionInfo:
    """Return the session's info with this mode and these restrictions as its permissions."""
    permissions = list(_NARROWEST_FIRST.values())[width(mode)] + RESTRICTIONS.describe(restrictions)
    return replace(info, permissions=permissions, read_only=mode == "plan")
