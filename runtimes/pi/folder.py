"""Read pi's config folder: where its sessions are, and whether it trusts a project."""

import contextlib
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from runtimes.base import Blocked, Cause, ListedSession
from runtimes.file_index import FileIndex
from runtimes.pi.history import SessionFile
from runtimes.records import Json

_NEEDS_TRUST = ("settings.json", "mcp.json", "extensions", "skills", "prompts", "SYSTEM.md", "APPEND_SYSTEM.md")


def _read(path: Path) -> Json:
    with contextlib.suppress(OSError, ValueError):  # pi itself goes on without a file that it cannot read
        if isinstance(value := json.loads(path.read_bytes()), dict):
            return value
    return {}


def _row_of(file: Path) -> list[str] | None:
    stored = SessionFile.read(file)
    return [stored.id, stored.directory, stored.first_prompt] if stored else None


class ConfigFolder:
    """The config folder that pi would use when started with this command."""

    def __init__(self, command: Sequence[str]) -> None:
        self._command = list(command)
        self._path = Path(self._option("--agent-dir", "PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser()

    @property
    def extensions(self) -> Path:
        return self._path / "extensions"

    def _option(self, flag: str, variable: str) -> str | None:
        if flag in self._command[:-1]:
            return self._command[self._command.index(flag) + 1]
        return os.environ.get(variable)

    @property
    def _chosen_session_folder(self) -> Path | None:
        chosen = self._option("--session-dir", "PI_CODING_AGENT_SESSION_DIR")
        chosen = chosen or _read(self._path / "settings.json").get("sessionDir")
        if not isinstance(chosen, str):
            return None
        folder = Path(chosen).expanduser()
        return folder if folder.is_absolute() else None

    def _files(self) -> list[Path]:
        files = list(self._path.glob("sessions/*/*.jsonl"))
        if chosen := self._chosen_session_folder:
            files += chosen.glob("*.jsonl")
        return files

    def sessions(self, reference: str = "") -> Iterator[SessionFile]:
        """Yield the stored sessions whose file name contains `reference`."""
        for file in self._files():
            if reference in file.name and (stored := SessionFile.read(file)):
                yield stored

    def list_sessions(self) -> list[ListedSession]:
        """Return the stored sessions, newest first. This blocks."""
        index = FileIndex("pi", self._files())
        index.update({file: _row_of(file) for file in index.changed})
        sessions = [
            ListedSession(reference=row[0], directory=row[1], first_prompt=row[2], updated_at=index.modified_at[file])
            for file, row in index.rows.items()
            if row
        ]
        return sorted(sessions, key=lambda session: session.updated_at, reverse=True)

    def find(self, reference: str) -> SessionFile:
        # Given a missing file or the start of an id, pi would silently open some other session.
        for stored in self.sessions(reference):
            if stored.id == reference:
                return stored
        raise Blocked(Cause.SESSION, "pi has no such session. `relay sessions` lists the ones it has.")

    def folder_for(self, directory: str) -> Path:
        """Return the folder in which pi stores the sessions of a directory."""
        name = directory.strip("/").translate(str.maketrans("/\\:", "---"))
        return self._chosen_session_folder or self._path / "sessions" / f"--{name}--"

    def check_trust(self, directory: str) -> None:
        """Raise `Blocked` if the project needs a decision on trust, and pi has none saved.

        A terminal would ask. RPC mode instead skips the project's extensions, which may include a permission gate.
        """
        project = Path(directory).resolve()
        if not any((project / ".pi" / name).exists() for name in _NEEDS_TRUST):
            return
        saved = _read(self._path / "trust.json")
        if not (
            {"--approve", "-a", "--no-approve", "-na"} & set(self._command)
            or any(isinstance(saved.get(str(folder)), bool) for folder in (project, *project.parents))
            or _read(self._path / "settings.json").get("defaultProjectTrust") in ("always", "never")
        ):
            raise Blocked(
                Cause.PERMISSIONS,
                "pi has no saved decision on trusting this project, so it would run without the project's "
                "extensions and settings. Run `/trust` in pi there.",
            )
