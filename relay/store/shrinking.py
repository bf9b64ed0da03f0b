"""Gives a SQLite database's unused pages back to the disk."""

import contextlib
import sqlite3
import time
from pathlib import Path

from relay.store.sqlite import make_durable

_PAGES_AT_ONCE = 500
_PAUSE_SECONDS = 0.15  # A writer that waits for the lock tries again every tenth of a second.
_INCREMENTAL = 2


def shrink(database: Path) -> bool:
    """Free a few pages, on a connection of its own. Return whether there may be more to free."""
    with contextlib.closing(sqlite3.connect(f"{database.as_uri()}?mode=rw", uri=True, timeout=1)) as connection:
        (mode,) = connection.execute("PRAGMA auto_vacuum").fetchone()
        (unused,) = connection.execute("PRAGMA freelist_count").fetchone()
        if mode != _INCREMENTAL or not unused:
            return False
        make_durable(connection)  # Its checkpoint moves other connections' commits out of the log.
        connection.executescript(f"PRAGMA incremental_vacuum({_PAGES_AT_ONCE}); PRAGMA wal_checkpoint(PASSIVE);")
    time.sleep(_PAUSE_SECONDS)
    return int(unused) > _PAGES_AT_ONCE
