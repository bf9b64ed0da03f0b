"""What an operation works with."""

from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import Any

import sqlalchemy as sa
import sqlmodel
from sqlalchemy.orm.attributes import set_committed_value

from relay.store.prepared import Prepared, writer_of

Clock = Callable[[], float | None]


class Topic(Enum):
    QUEUE = auto()  # by bridge
    OUTBOX = auto()  # by channel, for a reply
    MARKS = auto()
    PROGRESS = auto()
    FETCHING = auto()
    LAPSES = auto()  # of external bindings' leases
    VIEWS = auto()  # anything that an open page shows


class Transaction(sqlmodel.Session):
    def __init__(
        self, engine: sa.Engine, platform_clocks: Mapping[str, Clock], platforms: Mapping[str, object]
    ) -> None:
        super().__init__(engine, expire_on_commit=False)
        self.now = 0.0
        self.platform_clocks = platform_clocks
        self.platforms = platforms
        self.woken: set[tuple[Topic, str | None]] = set()
        self.once_committed: list[Callable[[], None]] = []
        self.loaded: list[object] = []  # the ORM would forget a row that nothing refers to, and load it again
        self._dialect = engine.dialect
        self._driver: Any = None

    def wake(self, topic: Topic, only: str | None = None) -> None:
        """Wake the workers on this topic after the commit, or only those of one bridge or channel."""
        self.woken.add((topic, only))

    def rows(self, statement: Prepared, **values: object) -> list[Any]:
        """Rows that the ORM has loaded do not see what this writes."""
        if statement.sees_changes:
            self.flush()
        self._driver = self._driver or self.connection().connection.driver_connection
        try:
            cursor = self._driver.execute(sql := statement.sql[self._dialect.name], values)
            return list(cursor.fetchall()) if cursor.description else []
        except self._dialect.loaded_dbapi.Error as error:
            is_lost = self._dialect.is_disconnect(error, self._driver, None)
            failure = self._dialect.loaded_dbapi.Error
            raise sa.exc.DBAPIError.instance(sql, None, error, failure, True, is_lost, self._dialect) from None

    def value(self, statement: Prepared, **values: object) -> Any:
        """The first row's first column, or None."""
        found = self.rows(statement, **values)
        return found[0][0] if found else None

    def insert(self, table: type[sqlmodel.SQLModel], **values: object) -> Any:
        """Gives the row's id, if the database chooses one. A row that it refers to must have been flushed."""
        writer = writer_of(table, self._dialect)
        return self.value(writer.insert, **writer.for_the_driver(writer.defaults | values))

    def update(self, row: Any, **values: object) -> None:
        """Like setting them on a loaded row, without what a flush costs."""
        writer = writer_of(type(row), self._dialect)
        self.rows(writer.update(tuple(values)), id=row.id, **writer.for_the_driver(values))
        for name, value in values.items():
            set_committed_value(row, name, value)
