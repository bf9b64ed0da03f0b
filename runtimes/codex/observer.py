"""Follow the sessions in the user's daemon over one connection, without resuming any of them.

The daemon tells every client when a thread's status changes. Resuming a thread would keep it open for good.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from runtimes.base import OpenTerminal, PastTurn
from runtimes.codex import rollout, terminal_processes
from runtimes.codex.daemon import Daemon
from runtimes.codex.records import PARSER
from runtimes.codex.records.responses import LoadedThreads, StatusChanged, Thread, ThreadResponse, ThreadStatus
from runtimes.codex.server import AppServer
from runtimes.codex.terminal_processes import TerminalProcess
from runtimes.jsonrpc import RpcError, Transport
from runtimes.records import Malformed

_CHECK_SECONDS = 1
_NOT_LOADED = ThreadStatus(type="notLoaded")

State = Literal["idle", "busy", "waiting"]


class StatusClient(AppServer):
    """A client of the daemon that listens only for the status of threads. It answers no request."""

    def __init__(self, transport: Transport) -> None:
        super().__init__(transport, shared=True)
        self.changes = asyncio.Queue[StatusChanged | None]()  # None means that the connection has ended

    def on_notification(self, method: str, params: object) -> None:
        with contextlib.suppress(Malformed):
            if method == "thread/status/changed":
                self.changes.put_nowait(PARSER.parse(StatusChanged, params, method))
            elif method == "thread/started":
                thread = PARSER.parse(ThreadResponse, params, method).thread
                self.changes.put_nowait(StatusChanged(thread_id=thread.id, status=thread.status))

    def on_end(self) -> None:
        self.changes.put_nowait(None)


@dataclass(slots=True)
class _LoadedThread:
    """What is known about one thread that the daemon has open."""

    thread: Thread
    status: ThreadStatus
    last_turn: PastTurn | None = None
    turn_before: PastTurn | None = None  # the last turn when the thread was last idle
    typed_at: float = 0
    has_had_terminal: bool = False  # a terminal that fits it has been seen

    @property
    def is_session(self) -> bool:
        """Whether it is a person's session. The terminal uses short-lived threads to write titles."""
        return not (self.thread.ephemeral or self.thread.parent_thread_id)

    @property
    def running_turn(self) -> PastTurn | None:
        """The turn that is running, once it is stored. A turn that a crash has cut has no end either."""
        turn = self.last_turn
        is_running = self.status.is_active and turn and turn.ended_at is None and turn != self.turn_before
        return turn if is_running else None

    @property
    def was_last_used_at_the_desk(self) -> bool:
        return self.last_turn is not None and not self.last_turn.is_from_chat


class Observer:
    """Turns the daemon's announcements into a list of open terminals."""

    def __init__(
        self, daemon: Daemon, client: StatusClient, on_change: Callable[[Sequence[OpenTerminal]], None]
    ) -> None:
        self.client = client
        self.terminals: dict[str, OpenTerminal] = {}  # as they were last reported, by reference
        self._daemon = daemon
        self._on_change = on_change
        self._threads: dict[str, _LoadedThread] = {}
        self._processes: list[TerminalProcess] = []

    def last_known_file(self, reference: str) -> str | None:
        loaded = self._threads.get(reference)
        return loaded.thread.path if loaded else None

    async def run(self) -> None:
        """Report the terminals as they change, until the connection ends."""
        for thread_id in (await self.client.fetch("thread/loaded/list", LoadedThreads)).data:
            await self._update(thread_id, status=None)
        while True:
            await self._report()
            try:
                # A terminal's exit is not announced, so look again from time to time.
                async with asyncio.timeout(_CHECK_SECONDS if self._threads else None):
                    change = await self.client.changes.get()
            except TimeoutError:
                continue
            if change is None:
                return
            await self._update(change.thread_id, change.status)

    async def _update(self, thread_id: str, status: ThreadStatus | None) -> None:
        """Record a thread's new status. Without one, use the status that the daemon gives now."""
        if status == _NOT_LOADED:
            self._threads.pop(thread_id, None)
            return
        try:
            thread = await self.client.read_thread(thread_id)
        except (RpcError, Malformed):  # most likely it has just been closed
            thread = None
        if thread is None or thread.status == _NOT_LOADED:
            self._threads.pop(thread_id, None)
            return
        status = status or thread.status
        loaded = self._threads.setdefault(thread_id, _LoadedThread(thread, status))
        was_answered = loaded.status.is_waiting and not status.is_waiting
        loaded.thread, loaded.status = thread, status
        session = self._session_of(loaded)
        if was_answered and not self._daemon.has_just_answered(session.thread.id):
            session.typed_at = time.time()
        if thread.parent_thread_id:  # the daemon subscribes every client to a new sub-agent
            self.client.rpc.send("thread/unsubscribe", {"threadId": thread_id})
        elif loaded.is_session:
            await self._read_last_turn(loaded)
            if not status.is_active:
                loaded.turn_before = loaded.last_turn

    async def _read_last_turn(self, session: _LoadedThread) -> None:
        # A new session has no file until its first prompt. mmap raises ValueError for an empty one.
        with contextlib.suppress(OSError, ValueError, Malformed):
            for turn in await asyncio.to_thread(rollout.recent, session.thread.file, 1):
                session.last_turn = turn
                if session.was_last_used_at_the_desk:
                    session.typed_at = max(session.typed_at, turn.started_at)

    async def _report(self) -> None:
        sessions = [loaded for loaded in self._threads.values() if loaded.is_session]
        for session in sessions:
            # A turn is announced a moment before its prompt is stored.
            if session.status.is_active and not session.running_turn:
                await self._read_last_turn(session)
        sessions = [session for session in sessions if session.thread.is_stored]
        await self._find_processes(sessions)
        terminals = {}
        for session in sessions:
            reference, state = session.thread.id, self._state_of(session)
            if self._has_terminal(session) or self._has_work_from_the_desk(session, state):
                terminals[reference] = OpenTerminal(reference, session.thread.cwd, state, session.typed_at)
        if terminals != self.terminals:
            self.terminals = terminals
            self._on_change(list(terminals.values()))

    async def _find_processes(self, sessions: list[_LoadedThread]) -> None:
        """Search the machine's processes, unless the known terminals still account for every session."""
        are_all_running = all(terminal.process.is_running() for terminal in self._processes)
        if sessions and not (are_all_running and all(map(self._has_terminal, sessions))):
            self._processes = await asyncio.to_thread(terminal_processes.find)

    def _has_terminal(self, session: _LoadedThread) -> bool:
        """Return whether a terminal may be showing the session.

        The daemon keeps a session for a minute after its terminal has gone, and turns from chat make that longer.
        """
        if any(terminal.fits(session.thread.id, session.thread.cwd) for terminal in self._processes):
            session.has_had_terminal = True
            return True
        # Any terminal can open a session of another directory.
        return bool(self._processes) and not session.has_had_terminal

    def _has_work_from_the_desk(self, session: _LoadedThread, state: State) -> bool:
        """Return whether a turn that was typed in a terminal is running, or has only just ended.

        Such a turn goes on in the daemon when its terminal is closed, and may still need an answer.
        """
        if not session.was_last_used_at_the_desk:
            return False
        reported = self.terminals.get(session.thread.id)
        if reported and reported.state != "idle":
            return True
        return session.running_turn is not None if session.status.is_active else state == "waiting"

    def _session_of(self, loaded: _LoadedThread) -> _LoadedThread:
        while parent := self._threads.get(loaded.thread.parent_thread_id or ""):
            loaded = parent
        return loaded

    def _state_of(self, session: _LoadedThread) -> State:
        """Return the session's state. The terminal shows the requests of its sub-agents too."""
        if any(loaded.status.is_waiting and self._session_of(loaded) is session for loaded in self._threads.values()):
            return "waiting"
        return "busy" if session.status.is_active else "idle"
