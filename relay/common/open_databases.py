"""Tracks the SQLite files that this process has open, so that nothing else in the process opens one of them.

Closing any descriptor of a file drops all of the process's locks on it. Another process would then take the database
for unused, and delete its log with the latest writes. The risk is real, because the relay reads files in a session's
directory, and that can hold the state folder or a link to it.
"""

import contextlib
from pathlib import Path

_files: set[Path] = set()


def add(database: Path) -> None:
    """Register a database, together with its write-ahead log and its shared memory file."""
    _files.update(Path(f"{database}{ending}") for ending in ("", "-wal", "-shm"))


def contains(path: Path) -> bool:
    """Return whether a path leads to a registered file, under any name."""
    for file in list(_files):
        with contextlib.suppress(OSError):
            if path.samefile(file):
                return True
    return False
