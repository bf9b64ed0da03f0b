"""Copying the database, which holds the stored files too."""

import contextlib
import sqlite3
from pathlib import Path

from relay.common.private_files import replacing
from relay.errors import RelayError

UNKNOWN_IDS = 10_000
GIVEN_OUT = ("command", "said")  # the tables whose ids others keep


def reading_only(database: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True)


def copy(source: Path, target: Path) -> None:
    """One consistent state of it, while the service goes on writing."""
    try:
        reading = reading_only(source)
        with (
            contextlib.closing(reading),
            replacing(target) as fresh,
            contextlib.closing(sqlite3.connect(fresh)) as written,
        ):
            reading.backup(written)
            written.execute("PRAGMA journal_mode=DELETE")  # so that it is one file, wherever it is opened
    except (sqlite3.Error, OSError) as error:
        why = getattr(error, "strerror", None) or error
        raise RelayError(f"Cannot copy {source} to {target}: {why}. Check both paths, and the free space.") from None


def skip_used_ids(restored: Path, replaced: Path) -> None:
    """Buttons for commands, and cursors of messages, that came after the backup must not fit new ones."""
    for table in GIVEN_OUT:
        used = 0
        with contextlib.suppress(sqlite3.Error), contextlib.closing(reading_only(replaced)) as old:
            used = old.execute(f"SELECT coalesce(max(id), 0) FROM {table}").fetchone()[0]
        with contextlib.closing(sqlite3.connect(restored)) as new, new:
            own = new.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = ?", [table]).fetchone()[0]
            new.execute("DELETE FROM sqlite_sequence WHERE name = ?", [table])
            new.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", [table, max(own, used or own + UNKNOWN_IDS)])
