"""Where this bridge lets an agent work. A session's reference alone grants nothing."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from relay.bridge.workspace import worktrees
from runtimes.base import Blocked, Cause


def check_exists(directory: str, shown_as: str) -> None:
    # Codex resumes in a deleted directory without complaint, and then every command fails.
    if not Path(directory).is_dir():
        message = f"The session's directory, `{shown_as}`, no longer exists. Put it back, or attach another session."
        raise Blocked(Cause.DIRECTORY, message)


@dataclass(frozen=True, slots=True)
class Workspace:
    allowed_roots: Sequence[Path]
    trusts_attached: bool  # only in the hub's own process, where the local operator did the attaching
    starts_sessions: bool = True
    own_files: Sequence[Path] = ()  # the relay's state and settings, which are never posted

    def _has(self, real: Path) -> bool:
        return any(real.is_relative_to(root.resolve()) for root in self.allowed_roots)

    def folder_in_roots(self, written: str) -> Path | None:
        is_folder = Path(written).is_absolute() and os.path.isdir(written)  # noqa: PTH112 (Path.is_dir raises for a long name)
        return Path(written).resolve() if is_folder and self._has(Path(written).resolve()) else None

    def for_a_new_session(self, written: str) -> str:
        """Its real path. One that is not a full path is looked for in each root."""
        if not self.starts_sessions:
            message = "That bridge starts no sessions. Its person can set `starts_sessions = true` under [bridge]."
            raise Blocked(Cause.PERMISSIONS, message)
        path = os.path.expanduser(written)  # noqa: PTH111 (Path.expanduser raises for an unknown user)
        places = [Path(os.path.realpath(root / path)) for root in self.allowed_roots if "\0" not in path]
        if not (inside := list(filter(self._has, places))):
            raise Blocked(
                Cause.DIRECTORY, "That directory is outside `allowed_roots`, once links and `..` are followed."
            )
        if not (found := next(filter(os.path.isdir, inside), None)):
            raise Blocked(Cause.DIRECTORY, "There is no such directory in `allowed_roots`. Check its spelling.")
        return str(found)

    def check(self, directory: str, attached: str) -> None:
        """`attached` was a real path when it was stored, so a symlink put in its place since does not pass."""
        real = Path(directory).resolve()
        check_exists(directory, real.name)
        if self.trusts_attached and real == Path(attached):
            return
        if not (self._has(real) or self._has(worktrees.source_of(real))):
            why = (
                f"The session now works in `{real.name}`, which is neither where it was attached nor inside "
                "`allowed_roots`. Run `relay attach --here` there, and it becomes an agent of its own."
                if self.trusts_attached
                else "The session works outside the bridge's `allowed_roots`. Add a root in the bridge's config."
            )
            raise Blocked(Cause.DIRECTORY, why)
