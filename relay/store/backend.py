"""What differs between SQLite and PostgreSQL. The tables and the queries do not."""

from typing import Protocol

import sqlalchemy as sa
from sqlalchemy import orm

from relay.errors import RelayError

# What a number or a text raises when its column cannot hold it.
UNSTORABLE_VALUE_ERRORS = (OverflowError, sa.exc.DataError, sa.exc.IntegrityError)


class StoreUnavailable(RelayError):
    """The disk is full, or the database is locked or out of reach. Perhaps nothing was stored."""

    code = "unavailable"


class Backend(Protocol):
    engine: sa.Engine

    def migrate(self) -> None: ...

    def begin(self, transaction: orm.Session) -> float:
        """Wait until no other transaction runs, and give the database's time."""

    def explain(self, error: sa.exc.DBAPIError) -> RelayError | None:
        """None for a fault of ours."""
