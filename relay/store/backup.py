"""Backs up and restores a SQLite database. The stored files are in the database, so they are included."""

import contextlib
import sqlite3
from pathlib import Path

from relay.common.private_files import replacing
from relay.errors import RelayError

# A restore skips this many ids where it cannot know how many were used after the backup.
IDS_TO_SKIP = 10_000
# Buttons in chat hold the ids of commands, and the API's cursors hold those of messages.
TABLES_WITH_PUBLIC_IDS = ("command", "said")


def open_read_only(database: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True)


def copy(source: Path, target: Path) -> None:
    """Copy one consistent state of a database, even while the service is writing to it."""
    try:
        with (
            contextlib.closing(open_read_only(source)) as original,
            replacing(target) as temporary,
            contextlib.closing(sqlite3.connect(temporary)) as duplicate,
        ):
            original.backup(duplicate)
            duplicate.execute("PRAGMA journal_mode=DELETE")  # The copy then stays one file, wherever it is opened.
    except (sqlite3.Error, OSError) as error:
        why = getattr(error, "strerror", None) or error
        raise RelayError(f"Cannot copy {source} to {target}: {why}. Check both paths, and the free space.") from None


def skip_used_ids(restored: Path, replaced: Path) -> None:
    """Move a restored database's ids past those that were used after its backup.

    Otherwise an old button or cursor would match a new row. If the replaced database cannot say which ids it
    used, a fixed number is skipped.
    """
    for table in TABLES_WITH_PUBLIC_IDS:
        last_used = 0
        with contextlib.suppress(sqlite3.Error), contextlib.closing(open_read_only(replaced)) as old:
            last_used = old.execute(f"SELECT coalesce(max(id), 0) FROM {table}").fetchone()[0]
        with contextlib.closing(sqlite3.connect(restored)) as new, new:
            query = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = ?"
            last_in_backup = new.execute(query, [table]).fetchone()[0]
            last_id = max(last_in_backup, last_used) if last_used else last_in_backup + IDS_TO_SKIP
            new.execute("DELETE FROM sqlite_sequence WHERE name = ?", [table])
            new.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", [table, last_id])
