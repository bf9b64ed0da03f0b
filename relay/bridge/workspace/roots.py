"""Decides in which directories this bridge lets an agent work. Knowing a session's reference grants nothing."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from relay.bridge.workspace import worktrees
from runtimes.base import Blocked, Cause


def check_exists(directory: str, shown_as: str) -> None:
    """Raise `Blocked` if a directory has gone. Codex would resume there, and then fail at every command."""
    if not Path(directory).is_dir():
        message = f"The session's directory, `{shown_as}`, no longer exists. Put it back, or attach another session."
        raise Blocked(Cause.DIRECTORY, message)


@dataclass(frozen=True, slots=True)
class Workspace:
    """The directories that a bridge allows: its roots, their worktrees, and sometimes where a session was attached."""

    allowed_roots: Sequence[Path]
    # This is true only in the hub's own process, where the local operator attached the sessions.
    trusts_attached: bool
    starts_sessions: bool = True
    widens_sessions: bool = False
    own_files: Sequence[Path] = ()  # The relay's state and settings, which are never posted.

    @property
    def may_be_widened(self) -> bool:
        """Whether an owner in chat may choose a mode that allows more than a session's own permissions."""
        return self.trusts_attached or self.widens_sessions

    def check(self, directory: str, attached: str) -> None:
        """Raise `Blocked` unless a session may work in `directory`.

        `attached` is where the session worked when it was attached. It was a real path then and is not resolved
        again, so a link that has since been put in its place does not pass.
        """
        real = Path(directory).resolve()
        check_exists(directory, real.name)
        if self.trusts_attached and real == Path(attached):
            return
        if self.has_in_roots(directory):
            return
        if self.trusts_attached:
            message = (
                f"The session now works in `{real.name}`, which is neither where it was attached nor inside "
                "`allowed_roots`. Run `relay attach --here` there, and it becomes an agent of its own."
            )
        else:
            message = "The session works outside the bridge's `allowed_roots`. Add a root in the bridge's config."
        raise Blocked(Cause.DIRECTORY, message)

    def has_in_roots(self, directory: str) -> bool:
        """Return whether a directory is inside the roots, or is one of their worktrees."""
        real = Path(directory).resolve()
        return self._is_in_roots(real) or self._is_in_roots(worktrees.source_of(real))

    def folder_in_roots(self, path: str) -> Path | None:
        """Return the real path of a folder, if `path` is absolute and names an existing folder inside the roots."""
        if not (Path(path).is_absolute() and os.path.isdir(path)):  # noqa: PTH112 (Path.is_dir raises for a long name)
            return None
        real = Path(path).resolve()
        return real if self._is_in_roots(real) else None

    def for_a_new_session(self, requested: str) -> str:
        """Return the real path in which a new session may start. A relative path is looked for in each root."""
        if not self.starts_sessions:
            message = "That bridge starts no sessions. Whoever runs it can set `starts_sessions = true` under [bridge]."
            raise Blocked(Cause.PERMISSIONS, message)
        path = os.path.expanduser(requested)  # noqa: PTH111 (Path.expanduser raises for an unknown user)
        candidates = [] if "\0" in path else [Path(os.path.realpath(root / path)) for root in self.allowed_roots]
        allowed = [candidate for candidate in candidates if self._is_in_roots(candidate)]
        if not allowed:
            message = "That directory is outside `allowed_roots`, once links and `..` are followed."
            raise Blocked(Cause.DIRECTORY, message)
        if existing := next(filter(os.path.isdir, allowed), None):
            return str(existing)
        raise Blocked(Cause.DIRECTORY, "There is no such directory in `allowed_roots`. Check its spelling.")

    def _is_in_roots(self, real: Path) -> bool:
        return any(real.is_relative_to(root.resolve()) for root in self.allowed_roots)
