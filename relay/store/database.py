"""Runs operations on the database, and wakes the workers that wait for their changes.

An operation is a synchronous function whose first argument is a transaction. It must do no network work, and must be
safe to run again after a rollback. Operations run on one thread, and those that wait together share one commit.
"""

import asyncio
import contextlib
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa

from relay.common.tasks import wait_for
from relay.store.backend import Backend, StoreUnavailable
from relay.store.sqlite import Sqlite
from relay.store.transaction import Clock, Topic, Transaction

__all__ = ["Store", "Topic", "Transaction"]

P = ParamSpec("P")
T = TypeVar("T")
Listener = Callable[[str | None], None]
_LONGEST_GROUP_SECONDS = 0.02  # The first operation in a group must wait for the last, so groups are kept short.


@dataclass(slots=True, eq=False)
class _Request:
    """An operation that somebody has asked for, and how it ended."""

    operation: Callable[[Transaction], Any]
    future: asyncio.Future[Any] | None = None  # `run_now` has none.
    result: Any = None
    error: BaseException | None = None

    @property
    def is_cancelled(self) -> bool:
        return self.future is not None and self.future.cancelled()


_Requests = Callable[[Transaction], Iterable[_Request]]


def _alone(request: _Request, tx: Transaction) -> list[_Request]:
    return [request]


def _set_if_failed(event: asyncio.Event, future: asyncio.Future[Any]) -> None:
    """A commit that fails wakes nobody, but whoever waits for it must learn of that."""
    if not future.cancelled() and future.exception():
        event.set()


class Store:
    """An open database, with the thread that runs its operations."""

    def __init__(self, database: Path | Backend | None, clock: Callable[[], float] | None = None) -> None:
        """Open and migrate a database. A path names a SQLite file, and None means an empty database in memory."""
        self.backend: Backend = Sqlite(database) if isinstance(database, Path | None) else database
        self._clock = clock
        self.platform_clocks: dict[str, Clock] = {}  # The clocks of the platforms that tell their own time, by name.
        self.platforms: dict[str, object] = {}  # The running platforms by name, for `hub.core.capabilities`.
        # With one thread, the operations of each queue commit in the order in which they were asked for.
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="store")
        self._urgent_queue: deque[_Request] = deque()
        self._normal_queue: deque[_Request] = deque()
        self._followers: defaultdict[tuple[Topic, str | None], deque[_Request]] = defaultdict(deque)
        self._latest_drain: Future[None] | None = None
        self._listeners: defaultdict[tuple[Topic, str | None], list[Listener]] = defaultdict(list)
        try:
            self.backend.migrate()
        except BaseException:
            self.close()
            raise

    async def run(self, operation: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run an operation, and return its result once it has been committed."""
        return await self._submit(self._normal_queue, lambda tx: operation(tx, *args, **kwargs))

    async def run_ahead(
        self, operation: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run an operation before those that wait in `run`. This is for work that a flood must not delay."""
        return await self._submit(self._urgent_queue, lambda tx: operation(tx, *args, **kwargs))

    async def run_when_woken(
        self, topic: Topic, only: str, woken: asyncio.Event, seconds: float, operation: Callable[[Transaction], T]
    ) -> T | None:
        """Wait for an event that watches the topic, and then run an operation. Return None if the time runs out.

        If another operation wakes the topic meanwhile, this one follows it in the same commit, and so need not wait
        for the disk again.
        """
        if not woken.is_set():
            future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
            followers, request = self._followers[topic, only], _Request(operation, future)
            future.add_done_callback(partial(_set_if_failed, woken))
            followers.append(request)
            try:
                await wait_for(woken, seconds)
            finally:
                with contextlib.suppress(ValueError):  # The store's thread has taken it.
                    followers.remove(request)
                    future.cancel()
            if not future.cancelled():
                return await future
            if not woken.is_set():
                return None
        woken.clear()
        return await self.run_ahead(operation)

    def run_now(self, operation: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run and commit an operation on the calling thread. It wakes no workers, so it suits the CLI."""
        request = _Request(lambda tx: operation(tx, *args, **kwargs))
        self._commit(partial(_alone, request))
        result: T = request.result
        return result

    @contextlib.contextmanager
    def listening(self, topic: Topic, listener: Listener, only: str | None = None) -> Iterator[None]:
        """Call a function whenever a topic is woken, with the bridge or channel concerned, or None for all.

        With `only`, the function is not called for other bridges or channels.
        """
        self._listeners[topic, only].append(listener)
        try:
            yield
        finally:
            self._listeners[topic, only].remove(listener)

    def watch(self, topic: Topic) -> asyncio.Event:
        """Return an event that is set whenever a topic is woken, for as long as the store is open."""
        event = asyncio.Event()
        self._listeners[topic, None].append(lambda _: event.set())
        return event

    @contextlib.contextmanager
    def watching(self, topic: Topic, only: str | None = None) -> Iterator[asyncio.Event]:
        """Yield an event that is set whenever a topic is woken during the block."""
        event = asyncio.Event()
        with self.listening(topic, lambda _: event.set(), only):
            yield event

    @contextlib.contextmanager
    def watching_any(self, *topics: Topic) -> Iterator[asyncio.Event]:
        """Yield an event that is set whenever one of the topics is woken during the block."""
        event = asyncio.Event()
        with contextlib.ExitStack() as stack:
            for topic in topics:
                stack.enter_context(self.listening(topic, lambda _: event.set()))
            yield event

    def wake(self, *topics: Topic, only: str | None = None) -> None:
        """Call the topics' listeners. With `only`, skip those that listen for another bridge or channel."""
        for topic in topics:
            keys = [(topic, None), (topic, only)] if only else [key for key in self._listeners if key[0] is topic]
            listeners = [listener for key in keys for listener in self._listeners.get(key, ())]
            for listener in listeners:
                listener(only)

    def close(self) -> None:
        """Finish the operations that are waiting, and close the database."""
        self._thread.shutdown()
        self.backend.engine.dispose()

    def _submit(self, queue: deque[_Request], operation: Callable[[Transaction], T]) -> asyncio.Future[T]:
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        queue.append(_Request(operation, future))
        # A drain that has not begun yet will find this request. One that is running may be just about to end.
        drain = self._latest_drain
        if not drain or drain.running() or drain.done():
            self._latest_drain = self._thread.submit(self._drain)
        return future

    def _drain(self) -> None:
        """Commit the waiting operations in groups, until none is left. This runs on the store's thread."""
        while first := self._next_request():
            assert first.future
            group = [first]
            self._run_group(first.future.get_loop(), group, partial(self._fill_group, group))

    def _next_request(self) -> _Request | None:
        """Take the next request that has not been cancelled. Urgent ones come first."""
        while queue := self._urgent_queue or self._normal_queue:
            request = queue.popleft()
            if not request.is_cancelled:
                return request
        return None

    def _fill_group(self, group: list[_Request], tx: Transaction) -> Iterator[_Request]:
        """Yield a group's first request, and then add and yield others until none waits or the time is up.

        Those that wait for a topic which the group has woken come last.
        """
        deadline = time.monotonic() + _LONGEST_GROUP_SECONDS
        yield group[0]
        while time.monotonic() < deadline and (request := self._next_request()):
            group.append(request)
            yield request
        for woken in list(tx.woken):
            try:
                group.append(self._followers.get(woken, deque()).popleft())
            except IndexError:
                continue
            yield group[-1]

    def _run_group(self, loop: asyncio.AbstractEventLoop, group: list[_Request], requests: _Requests) -> None:
        """Commit requests together, and pass their outcomes to the event loop. `group` lists those taken so far."""
        committed = None
        try:
            committed = self._commit(requests)
        except BaseException as error:
            if len(group) > 1 and not isinstance(error, StoreUnavailable):
                for request in group:  # Each runs again alone, so that one failure does not spoil the others.
                    self._run_group(loop, [request], partial(_alone, request))
                return
            for request in group:
                request.error = error
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(self._announce, group, committed)

    def _announce(self, group: list[_Request], committed: Transaction | None) -> None:
        """Wake the workers, answer the callers, and run the after-commit callbacks. This runs on the event loop."""
        if committed:  # The commit stands even if its callers have been cancelled.
            for topic, only in committed.woken:
                self.wake(topic, only=only)
        for request in group:
            assert request.future
            if request.is_cancelled:
                continue
            if request.error:
                request.future.set_exception(request.error)
            else:
                request.future.set_result(request.result)
        if committed:
            for callback in committed.once_committed:
                callback()

    def _commit(self, requests: _Requests) -> Transaction:
        """Run operations in one transaction, and commit it."""
        try:
            with Transaction(self.backend.engine, self.platform_clocks, self.platforms) as tx:
                database_time = self.backend.begin(tx)
                began = time.monotonic()
                for request in requests(tx):
                    tx.now = self._clock() if self._clock else database_time + time.monotonic() - began
                    request.result = request.operation(tx)
                    tx.flush()
                    tx.expunge_all()  # A later operation must not change the rows that this one returned.
                    tx.loaded.clear()
                tx.commit()
                return tx
        except sa.exc.DBAPIError as error:
            raise self.backend.explain(error) or error from None
