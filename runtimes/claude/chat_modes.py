"""Work out how Claude Code runs in each of chat's modes."""

import re
from dataclasses import dataclass, replace

from runtimes.base import CannotEnforce, OfferedMode, PermissionMode, SessionInfo
from runtimes.claude import modes
from runtimes.claude.options import RESTRICTIONS
from runtimes.own_permissions import OwnPermissions, Period
from runtimes.restrictions import Restrictions


@dataclass(frozen=True, slots=True)
class Replaced:
    """A session's own permission mode, and the one that chat has put in its place."""

    own: str
    by: str

    def narrowed_to(self, chosen: str | None) -> str:
        """Return the session's own mode, or a narrower one that a person has since chosen in the terminal."""
        return min(self.own, chosen, key=modes.width) if chosen and chosen != self.by else self.own


OWN = OwnPermissions("claude", Period[Replaced])
_CLAUDE_MODES = {PermissionMode.PLAN: "plan", PermissionMode.ASK: "default", PermissionMode.ACCEPT_EDITS: "acceptEdits"}
_READING_TOOLS = ("Read", "Grep", "Glob", "AskUserQuestion")


def replacing(own: str, mode: PermissionMode) -> Replaced:
    """Return Claude's permission mode for chat's mode. A read-only session keeps its own, and loses its tools."""
    return Replaced(own, by=_CLAUDE_MODES.get(mode, own))


def restrictions_in(mode: PermissionMode, recorded: Restrictions) -> Restrictions:
    """Return the options to start Claude with.

    None of its own modes is read-only, because the user's settings can allow commands in each of them.
    """
    if mode is not PermissionMode.READ_ONLY:
        return recorded
    named = re.split(r"[,\s]+", " ".join(recorded.get("--tools", ["default"])))
    tools = [tool for tool in _READING_TOOLS if tool in named or "default" in named]
    kept = {name: values for name, values in recorded.items() if name != "--mcp-config"}
    return kept | {"--tools": [",".join(tools)], "--strict-mcp-config": []}


def info_in(mode: PermissionMode, info: SessionInfo, own: str, recorded: Restrictions) -> SessionInfo:
    if mode is PermissionMode.READ_ONLY:
        permissions = "read and search files; no edits, other commands or MCP servers" + RESTRICTIONS.describe(recorded)
        return replace(info, permissions=permissions, read_only=True, mode=mode)
    return replace(modes.with_mode(info, replacing(own, mode).by, recorded), mode=mode)


def _widens(mode: PermissionMode, own: str) -> bool:
    if mode is PermissionMode.READ_ONLY:
        return False
    # A session that never asks would gain requests, even in plan mode.
    return own == "dontAsk" or modes.width(_CLAUDE_MODES[mode]) > modes.width(own)


def check_in_terminal(mode: PermissionMode, terminal_mode: str, enforced: list[str]) -> None:
    """Raise unless a terminal can run a turn in the mode. Its mod can refuse a call or ask, but cannot switch modes."""
    if not enforced:
        raise CannotEnforce(
            "The session's terminal runs an older plugin, which cannot enforce a mode. "
            "Run `relay plugin install claude`, enter `/reload-plugins` at the terminal, and retry."
        )
    needed = _CLAUDE_MODES.get(mode)
    if needed != terminal_mode and (mode not in enforced or _widens(mode, terminal_mode)):
        raise CannotEnforce(
            f"The session's terminal is in the mode `{terminal_mode}`, and the relay cannot put it in `{needed}` for "
            "one turn. Switch it there with Shift-Tab, or quit the terminal, and retry."
        )


def offered(info: SessionInfo, own: str, recorded: Restrictions) -> list[OfferedMode]:
    return [
        OfferedMode(mode, info_in(mode, info, own, recorded).permissions, _widens(mode, own)) for mode in PermissionMode
    ]
