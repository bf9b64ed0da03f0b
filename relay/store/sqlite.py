"""Connects the store to SQLite."""

import sqlite3
import time
from collections.abc import Callable
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import orm

from relay.common import open_databases
from relay.errors import RelayError, SetUpError
from relay.store.backend import StoreUnavailable
from relay.store.migrate import damaged, migrate

_LOCK_WAIT_SECONDS = 2
_KEPT_LOG_BYTES = 8 * 2**20  # Otherwise the write-ahead log stays as large as its largest transaction.


def make_durable(connection: sqlite3.Connection) -> None:
    """Make what the connection writes survive a power cut."""
    connection.execute("PRAGMA synchronous=FULL")
    connection.execute("PRAGMA fullfsync=ON")  # On macOS, a plain fsync stops at the drive's cache.


class Sqlite:
    """A backend with one connection to a SQLite file or, if there is no file, to a database in memory."""

    def __init__(self, file: Path | None, is_served: Callable[[], bool] = lambda: False) -> None:
        """`is_served` tells whether another process is serving the file, which must then not be migrated."""
        if sqlite3.sqlite_version_info < (3, 35):  # The queries use RETURNING.
            raise SetUpError(f"This Python has SQLite {sqlite3.sqlite_version}. Use one with 3.35 or later.")
        self._file = file
        self._is_served = is_served
        # Errors would otherwise quote people's messages in the log.
        self.engine = sa.create_engine(
            "sqlite://", creator=self._connect, poolclass=sa.StaticPool, hide_parameters=True
        )
        # SQLite has no row locks. Taking the write lock first gives every operation the same isolation.
        sa.event.listen(self.engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE"))

    def _connect(self) -> sqlite3.Connection:
        if self._file:
            open_databases.add(self._file)
        connection = sqlite3.connect(
            self._file or ":memory:", timeout=_LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        make_durable(connection)
        connection.execute("PRAGMA foreign_keys=ON")
        connection.execute(f"PRAGMA journal_size_limit={_KEPT_LOG_BYTES}")
        return connection

    def migrate(self) -> None:
        migrate(self.engine, self._file, self._is_served)

    def begin(self, transaction: orm.Session) -> float:
        return time.time()

    def explain(self, error: sa.exc.DBAPIError) -> RelayError | None:
        if isinstance(error, sa.exc.OperationalError):
            fix = "Free some disk space, or end what locks it."
            return StoreUnavailable(f"The database cannot be written ({error.orig}). {fix}")
        return damaged(self._file, error.orig) if type(error) is sa.exc.DatabaseError else None
