"""Transactions. An operation is a synchronous function of one, does no network work, and goes through `Store.run`."""

import asyncio
import contextlib
import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from enum import Enum, auto
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
import sqlmodel

from relay.errors import RelayError
from relay.store.migrate import damaged, migrate

P = ParamSpec("P")
T = TypeVar("T")

_LOCK_WAIT_SECONDS = 2


class StoreUnavailable(RelayError):
    """The disk is full, or the database is locked. Nothing was stored."""


class Topic(Enum):
    QUEUE = auto()
    OUTBOX = auto()
    MARKS = auto()
    PROGRESS = auto()
    FETCHING = auto()
    VIEWS = auto()  # anything that an open page shows


class Transaction(sqlmodel.Session):
    def __init__(self, engine: sa.Engine, clock: Callable[[], float]) -> None:
        super().__init__(engine, expire_on_commit=False)
        self.now = clock()
        self.woken: set[Topic] = set()
        self.once_committed: list[Callable[[], None]] = []

    def wake(self, *topics: Topic) -> None:
        """Wake the workers on these topics, after the commit."""
        self.woken.update(topics)


class Store:
    def __init__(self, database: Path | None, clock: Callable[[], float] = time.time) -> None:
        """Opens and migrates the database. With None, an empty one in memory."""
        self._database, self._engine = database, _engine(database)
        self._clock = clock
        # One thread, so operations commit in the order in which they were asked for.
        self._thread = ThreadPoolExecutor(1, "store")
        self._watchers: list[tuple[Topic, asyncio.Event]] = []
        try:
            migrate(self._engine, database)
        except BaseException:
            self.close()
            raise

    async def run(self, operation: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        loop = asyncio.get_running_loop()

        def commit() -> T:
            result, woken = self._commit(lambda tx: operation(tx, *args, **kwargs))
            if woken:  # from here, since the commit stands even if its caller was cancelled
                loop.call_soon_threadsafe(self.wake, *woken)
            return result

        return await loop.run_in_executor(self._thread, commit)

    def run_now(self, operation: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """For a program with no workers of its own to wake."""
        return self._commit(lambda tx: operation(tx, *args, **kwargs))[0]

    def watch(self, topic: Topic) -> asyncio.Event:
        self._watchers.append((topic, event := asyncio.Event()))
        return event

    @contextlib.contextmanager
    def watching(self, topic: Topic) -> Iterator[asyncio.Event]:
        event = self.watch(topic)
        try:
            yield event
        finally:
            self._watchers.remove((topic, event))

    def wake(self, *topics: Topic) -> None:
        for topic, event in self._watchers:
            if topic in topics:
                event.set()

    def close(self) -> None:
        self._thread.shutdown()
        self._engine.dispose()

    def _commit(self, operation: Callable[[Transaction], T]) -> tuple[T, set[Topic]]:
        try:
            with Transaction(self._engine, self._clock) as tx:
                result = operation(tx)
                tx.commit()
                for note in tx.once_committed:
                    note()
                return result, tx.woken
        except sa.exc.OperationalError as error:
            message = f"The database cannot be written ({error.orig}). Free some disk space, or end what locks it."
            raise StoreUnavailable(message) from None
        except sa.exc.DatabaseError as error:
            if type(error) is sa.exc.DatabaseError:  # its subclasses are faults of ours
                raise damaged(self._database, error.orig) from None
            raise


def _engine(database: Path | None) -> sa.Engine:
    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(
            database or ":memory:", _LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.execute("PRAGMA synchronous=FULL")
        connection.execute("PRAGMA foreign_keys=ON")
        return connection

    # Errors would otherwise quote people's messages in the log.
    engine = sa.create_engine("sqlite://", creator=connect, poolclass=sa.StaticPool, hide_parameters=True)
    # SQLite has no row locks. Taking the write lock first gives every operation the same isolation.
    sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE"))
    return engine
