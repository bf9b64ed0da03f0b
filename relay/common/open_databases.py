"""The SQLite files that this process has open. Nothing else in the process may open one of them.

Closing any descriptor of a file drops all of the process's locks on it. Another process would then take the database
for unused, and delete its log with the latest writes. A session's directory can hold the state folder, or a link to it.
"""

import contextlib
from pathlib import Path

_files: set[Path] = set()


def add(database: Path) -> None:
    _files.update(Path(f"{database}{ending}") for ending in ("", "-wal", "-shm"))


def contains(path: Path) -> bool:
    for file in list(_files):
        with contextlib.suppress(OSError):
            if path.samefile(file):
                return True
    return False
