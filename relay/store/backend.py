"""Defines what the store needs from SQLite or PostgreSQL. The tables and the queries are the same on both."""

from typing import Protocol

import sqlalchemy as sa
from sqlalchemy import orm

from relay.errors import RelayError

# What a number or a text raises when its column cannot hold it.
UNSTORABLE_VALUE_ERRORS = (OverflowError, sa.exc.DataError, sa.exc.IntegrityError)


class StoreUnavailable(RelayError):
    """The disk is full, or the database is locked or out of reach. The change may or may not have been stored."""

    code = "unavailable"


class Backend(Protocol):
    """One kind of database."""

    engine: sa.Engine

    def migrate(self) -> None:
        """Bring the database up to date, or raise an error and leave it untouched."""

    def begin(self, transaction: orm.Session) -> float:
        """Start a transaction, which waits for any other to end. Return the database's time."""

    def explain(self, error: sa.exc.DBAPIError) -> RelayError | None:
        """Turn a driver's error into one for the user. Return None if it points to a bug in the relay."""
