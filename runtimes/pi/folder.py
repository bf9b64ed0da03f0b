"""pi's config folder: where its sessions are, and whether it trusts a project."""

import contextlib
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from runtimes.base import Blocked, Cause
from runtimes.pi.history import Stored
from runtimes.records import Json

_NEEDS_TRUST = ("settings.json", "mcp.json", "extensions", "skills", "prompts", "SYSTEM.md", "APPEND_SYSTEM.md")


def _read(path: Path) -> Json:
    with contextlib.suppress(OSError, ValueError):  # pi itself goes on without a file that it cannot read
        if isinstance(value := json.loads(path.read_bytes()), dict):
            return value
    return {}


class Folder:
    def __init__(self, command: Sequence[str]) -> None:
        self._command = list(command)
        self._path = Path(self._option("--agent-dir", "PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser()

    def _option(self, flag: str, variable: str) -> str | None:
        if flag in self._command[:-1]:
            return self._command[self._command.index(flag) + 1]
        return os.environ.get(variable)

    @property
    def _chosen_session_folder(self) -> Path | None:
        chosen = self._option("--session-dir", "PI_CODING_AGENT_SESSION_DIR")
        chosen = chosen or _read(self._path / "settings.json").get("sessionDir")
        return Path(chosen).expanduser() if chosen and Path(chosen).expanduser().is_absolute() else None

    def sessions(self, reference: str = "") -> Iterator[Stored]:
        chosen = self._chosen_session_folder
        for file in [*self._path.glob("sessions/*/*.jsonl"), *(chosen.glob("*.jsonl") if chosen else ())]:
            if reference in file.name and (stored := Stored.read(file)):
                yield stored

    def find(self, reference: str) -> Stored:
        # pi would take a missing file, or an id's beginning, and open some other session without a word.
        if stored := next((each for each in self.sessions(reference) if each.id == reference), None):
            return stored
        raise Blocked(Cause.SESSION, "pi has no such session. `relay sessions` lists the ones it has.")

    def place_for(self, directory: str) -> Path:
        name = directory.strip("/").translate(str.maketrans("/\\:", "---"))
        return self._chosen_session_folder or self._path / "sessions" / f"--{name}--"

    def check_trust(self, directory: str) -> None:
        """A terminal asks. RPC mode instead skips the project's extensions, a permission gate among them."""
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
