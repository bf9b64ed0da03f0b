"""Remembers what was read from each of an agent's session files, so that a listing reads only the changed ones."""

import contextlib
import json
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import platformdirs

_FORMAT = 1  # Raise this when any adapter's rows change.


class FileIndex:
    """The rows of one agent's files, kept in the account's cache folder. A row is any JSON value.

    Making one blocks, so do that in a thread. If the cache is missing or damaged, every file counts as changed.
    """

    def __init__(self, agent: str, files: Iterable[Path]) -> None:
        self._cache = platformdirs.user_cache_path("agent-relay") / "session-index" / f"{agent}-{_FORMAT}.json"
        self._saved: dict[str, list[Any]] = {}
        with contextlib.suppress(OSError, ValueError):
            self._saved = json.loads(self._cache.read_bytes())
        self._versions: dict[Path, str] = {}
        self.modified_at: dict[Path, float] = {}
        self.rows: dict[Path, Any] = {}
        self.changed: list[Path] = []
        for file in files:
            with contextlib.suppress(OSError):  # The agent may have just deleted it.
                self._note(file)

    def _note(self, file: Path) -> None:
        status = file.stat()
        self._versions[file] = f"{status.st_ctime_ns} {status.st_mtime_ns} {status.st_size}"
        self.modified_at[file] = status.st_mtime
        version, row = self._saved.get(str(file), ("", None))
        if version == self._versions[file]:
            self.rows[file] = row
        else:
            self.changed.append(file)

    def update(self, rows: Mapping[Path, Any]) -> None:
        """Add the rows of the changed files, and forget the files that are gone."""
        self.rows |= rows
        if not rows and len(self.rows) == len(self._saved):
            return
        entries = {str(file): [self._versions[file], row] for file, row in self.rows.items()}
        with contextlib.suppress(OSError):  # An agent's sandbox may protect the folder. The listing is still right.
            self._cache.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._cache.parent.mkdir(mode=0o700, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._cache.parent) as folder:
                (temporary := Path(folder, "index")).write_text(json.dumps(entries))
                temporary.replace(self._cache)
