"""Running operations. One is a synchronous function of a transaction, does no network work, and may be run again."""

import asyncio
import contextlib
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa

from relay.store.backend import Backend, StoreUnavailable
from relay.store.sqlite import Sqlite
from relay.store.transaction import Clock, Topic, Transaction

__all__ = ["Store", "Topic", "Transaction"]

P = ParamSpec("P")
T = TypeVar("T")
_LONGEST_GROUP_SECONDS = 0.02  # the first in a group waits for the last


@dataclass(slots=True)
class _Asked:
    operation: Callable[[Transaction], Any]
    outcome: asyncio.Future[Any] | None = None
    result: Any = None
    error: BaseException | None = None


class Store:
    def __init__(self, database: Path | Backend | None, clock: Callable[[], float] | None = None) -> None:
        """Opens and migrates the database. A path is SQLite's file, and None an empty one in memory."""
        self.backend: Backend = Sqlite(database) if isinstance(database, Path | None) else database
        self._clock = clock
        self.platform_clocks: dict[str, Clock] = {}  # by platform, for those that tell their own time
        self.platforms: dict[str, object] = {}  # by name, for `hub.core.capabilities`
        # One thread, so the operations of each kind commit in the order in which they were asked for.
        self._thread, self._urgent, self._usual = ThreadPoolExecutor(1, "store"), deque[_Asked](), deque[_Asked]()
        self._shift: Future[None] | None = None
        self._listeners = defaultdict[tuple[Topic, str | None], list[Callable[[str | None], None]]](list)
        try:
            self.backend.migrate()
        except BaseException:
            self.close()
            raise

    async def run(self, operation: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Those that wait together share a commit."""
        return await self._ask(self._usual, lambda tx: operation(tx, *args, **kwargs))

    async def run_ahead(
        self, operation: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Ahead of what waits in `run`, for what a flood of messages must not delay."""
        return await self._ask(self._urgent, lambda tx: operation(tx, *args, **kwargs))

    def _ask(self, waiting: deque[_Asked], operation: Callable[[Transaction], T]) -> asyncio.Future[T]:
        outcome: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        waiting.append(_Asked(operation, outcome))
        if not (shift := self._shift) or shift.running() or shift.done():  # one that has yet to begin will take it
            self._shift = self._thread.submit(self._work)
        return outcome

    def run_now(self, operation: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """For a program with no workers of its own to wake."""
        self._commit([asked := _Asked(lambda tx: operation(tx, *args, **kwargs))])
        result: T = asked.result
        return result

    @contextlib.contextmanager
    def listening(
        self, topic: Topic, listener: Callable[[str | None], None], only: str | None = None
    ) -> Iterator[None]:
        self._listeners[topic, only].append(listener)
        try:
            yield
        finally:
            self._listeners[topic, only].remove(listener)

    def watch(self, topic: Topic) -> asyncio.Event:
        event = asyncio.Event()
        self._listeners[topic, None].append(lambda _: event.set())
        return event

    @contextlib.contextmanager
    def watching(self, topic: Topic, only: str | None = None) -> Iterator[asyncio.Event]:
        event = asyncio.Event()
        with self.listening(topic, lambda _: event.set(), only):
            yield event

    def wake(self, *topics: Topic, only: str | None = None) -> None:
        for topic in topics:
            keys = [(topic, None), (topic, only)] if only else [key for key in self._listeners if key[0] is topic]
            for listener in [each for key in keys for each in self._listeners.get(key, ())]:
                listener(only)

    def close(self) -> None:
        self._thread.shutdown()
        self.backend.engine.dispose()

    def _work(self) -> None:
        while waiting := self._urgent or self._usual:
            if _is_wanted(first := waiting.popleft()):
                assert first.outcome
                self._settle(first.outcome.get_loop(), group := [first], self._gathered(group))

    def _gathered(self, group: list[_Asked]) -> Iterator[_Asked]:
        deadline = time.monotonic() + _LONGEST_GROUP_SECONDS
        yield group[0]
        while (waiting := self._urgent or self._usual) and time.monotonic() < deadline:
            if _is_wanted(asked := waiting.popleft()):
                group.append(asked)
                yield asked

    def _settle(self, loop: asyncio.AbstractEventLoop, group: list[_Asked], operations: Iterable[_Asked]) -> None:
        committed = None
        try:
            committed = self._commit(operations)
        except BaseException as error:
            if group[1:] and not isinstance(error, StoreUnavailable):  # one's failure must not be the others'
                for asked in group:
                    self._settle(loop, [asked], [asked])
                return
            for asked in group:
                asked.error = error
        with contextlib.suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(self._tell, group, committed)

    def _tell(self, group: list[_Asked], committed: Transaction | None) -> None:
        for topic, only in committed.woken if committed else ():  # the commit stands even if its caller was cancelled
            self.wake(topic, only=only)
        for asked in filter(_is_wanted, group):
            assert asked.outcome
            asked.outcome.set_exception(asked.error) if asked.error else asked.outcome.set_result(asked.result)
        for note in committed.once_committed if committed else ():
            note()

    def _commit(self, operations: Iterable[_Asked]) -> Transaction:
        try:
            with Transaction(self.backend.engine, self.platform_clocks, self.platforms) as tx:
                now, began = self.backend.begin(tx), time.monotonic()
                for asked in operations:
                    tx.now = self._clock() if self._clock else now + time.monotonic() - began
                    asked.result = asked.operation(tx)
                    tx.flush()
                    tx.expunge_all()  # so that what it gave its caller is no later operation's
                    tx.loaded.clear()
                tx.commit()
                return tx
        except sa.exc.DBAPIError as error:
            raise self.backend.explain(error) or error from None


def _is_wanted(asked: _Asked) -> bool:
    return not (asked.outcome and asked.outcome.cancelled())
