"""The transaction that every store operation is given."""

import re
from collections.abc import Callable, Mapping
from enum import Enum, auto
from functools import lru_cache
from typing import Any

import sqlalchemy as sa
import sqlmodel
from sqlalchemy.orm.attributes import set_committed_value

from relay.common.text import storable

Clock = Callable[[], float | None]


class Topic(Enum):
    """A kind of change that workers wait for."""

    QUEUE = auto()  # There is work for a bridge. It can be limited to one bridge.
    OUTBOX = auto()  # There is a post to send. It can be limited to one channel.
    REACTIONS = auto()  # A reaction is out of date.
    PROGRESS = auto()  # A progress message is out of date.
    FETCHING = auto()  # A command's files or thread must be fetched.
    LAPSES = auto()  # The lease of an external worker has a new expiry time.
    SCHEDULES = auto()  # A schedule has a new time.
    VIEWS = auto()  # Something that an open page shows has changed.


@lru_cache(maxsize=1000)  # A statement that lists ids has a new text for each list.
def _with_postgres_placeholders(sql: str) -> str:
    return re.sub(r":(\w+)", r"%(\1)s", sql)


class Transaction(sqlmodel.Session):
    """An ORM session that also knows the database's time, and which workers to wake after its commit."""

    def __init__(
        self, engine: sa.Engine, platform_clocks: Mapping[str, Clock], platforms: Mapping[str, object]
    ) -> None:
        super().__init__(engine, expire_on_commit=False)
        self.now = 0.0
        self.platform_clocks = platform_clocks
        self.platforms = platforms
        self.woken: set[tuple[Topic, str | None]] = set()
        self.once_committed: list[Callable[[], None]] = []
        # The ORM forgets a row that nothing refers to, and would load it again.
        self.loaded: list[object] = []
        self.is_postgres = engine.dialect.name == "postgresql"
        self._dialect = engine.dialect
        self._driver: Any = None

    def wake(self, topic: Topic, only: str | None = None) -> None:
        """Wake the workers on this topic after the commit, or only those of one bridge or channel."""
        self.woken.add((topic, only))

    def rows(self, sql: str, **values: object) -> list[Any]:
        """Run SQL with `:name` placeholders directly on the driver, and return its rows as tuples.

        Only `relay.store.queries` calls this. The SQL sees the ORM's changes, but loaded rows do not see what the
        SQL writes: use `remember` for that.
        """
        self.flush()
        if self._driver is None:
            self._driver = self.connection().connection.driver_connection
        if self.is_postgres:
            sql = _with_postgres_placeholders(sql)
        for name, value in values.items():
            if isinstance(value, str):
                values[name] = storable(str(value))  # `str` gives an enum's value, where psycopg would send its name.
        try:
            cursor = self._driver.execute(sql, values)
            return list(cursor.fetchall()) if cursor.description else []
        except self._dialect.loaded_dbapi.Error as error:
            raise sa.exc.DBAPIError.instance(
                statement=sql,
                params=None,
                orig=error,
                dbapi_base_err=self._dialect.loaded_dbapi.Error,
                hide_parameters=True,
                connection_invalidated=self._dialect.is_disconnect(error, self._driver, None),
                dialect=self._dialect,
            ) from None

    def value(self, sql: str, **values: object) -> Any:
        """Run SQL like `rows`, and return the first row's first column, or None if there is no row."""
        rows = self.rows(sql, **values)
        return rows[0][0] if rows else None

    def remember(self, row: sqlmodel.SQLModel, **values: object) -> None:
        """Give a loaded row the values that SQL has just written, so that the ORM does not write them again."""
        for name, value in values.items():
            set_committed_value(row, name, value)
