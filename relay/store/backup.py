"""Copying the database, which holds the stored files too."""

import contextlib
import sqlite3
from pathlib import Path

from relay.errors import RelayError
from relay.private_files import replacing


def copy(source: Path, target: Path) -> None:
    """One consistent state of it, while the service goes on writing."""
    try:
        reading = sqlite3.connect(f"{source.absolute().as_uri()}?mode=ro", uri=True)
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
