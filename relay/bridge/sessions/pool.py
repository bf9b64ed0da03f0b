"""Opens sessions for turns, keeps them open between turns, and releases each once it is idle."""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import structlog

from relay.bridge.execution.kept_turns import Facts
from relay.bridge.sessions import modes
from relay.bridge.sessions.locks import SessionLock
from relay.bridge.workspace.roots import Workspace
from relay.common import tasks
from relay.common.redact import hide_session
from relay.protocol.http import digest_of, new_token
from relay.protocol.messages import ChosenMode, SessionSpec
from runtimes.base import (
    AgentLost,
    Blocked,
    CannotEnforce,
    Cause,
    OpenSession,
    Runtime,
    SessionInfo,
    StaysOpen,
    Terminal,
    abilities_of,
)
from runtimes.keeper.keepers import Keepers
from runtimes.keeper.rejoining import KeepsAgents, KeptSession, RejoinedProcess

log = structlog.get_logger()

_SHORTEST_RECHECK_SECONDS = 1
_LEAVE_MODES_SECONDS = 5


@dataclass(frozen=True, slots=True)
class _Entry:
    session: OpenSession
    machine_lock: SessionLock
    runtime: Runtime
    token_digest: str | None  # This is None unless the agent was started with an API token.
    mode: ChosenMode | None

    def may_stay_open(self) -> bool:
        session = self.session
        return isinstance(session, StaysOpen) and session.may_stay_open() and not self.machine_lock.is_wanted()


class SessionPool:
    """The sessions that this bridge has open, by the hub's id for each.

    A session is released after `release_after` idle seconds, so that a terminal can have it again. One that keeps no
    terminal out stays for `stay_open_for` seconds, unless another program wants it. At most `max_processes` sessions
    have an agent process of their own. An agent that gets an API token also gets `api_environment`, which tells it
    where the hub is. With `keepers`, turns outlive the bridge.
    """

    def __init__(
        self,
        runtimes: Mapping[str, Runtime],
        workspace: Workspace,
        release_after: float,
        max_processes: int,
        api_environment: Mapping[str, str] = {},
        keepers: Keepers | None = None,
        stay_open_for: float = 0,
    ) -> None:
        self.runtimes = runtimes
        self.workspace = workspace
        self.keepers = keepers
        for runtime in runtimes.values():
            if keepers and isinstance(runtime, KeepsAgents):
                runtime.keep_agents(keepers)
        # Each is a runtime, a model and an effort that the runtime's catalogue has been seen to offer.
        self.checked_choices: set[tuple[str, str, str]] = set()
        self.release_after = release_after
        self.stay_open_for = stay_open_for
        self.max_processes = max_processes
        self._api_environment = api_environment
        self._open: dict[int, _Entry] = {}
        self._use_locks: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._release_tasks: dict[int, asyncio.Task[None]] = {}
        self._to_release_soon: set[int] = set()
        # The sessions that have a process, or are starting one. The one that has been idle longest is first.
        self._with_process: list[int] = []
        self._process_limit_lock = asyncio.Lock()

    @property
    def open_ids(self) -> tuple[int, ...]:
        """The ids of the open sessions, apart from those that are about to be released."""
        return tuple(self._open.keys() - self._to_release_soon)

    def runtime(self, spec: SessionSpec) -> Runtime:
        return self.runtime_named(spec.runtime)

    def runtime_named(self, name: str) -> Runtime:
        if name not in self.runtimes:
            raise Blocked(Cause.PROGRAM, f"There is no such runtime here. Choose from: {', '.join(self.runtimes)}.")
        return self.runtimes[name]

    async def verify(self, spec: SessionSpec) -> SessionSpec:
        """Check a spec from the hub against this machine, and return a spec that can be trusted.

        A hub on another machine is not believed about a session's directory, nor about the time from which a new
        session copies another's permissions.
        """
        if spec.access and not spec.reference:
            return replace(spec, directory=self.workspace.for_a_new_session(spec.directory))
        if self.workspace.trusts_attached:
            self.workspace.check(spec.directory, attached=spec.directory)
            return spec
        try:
            info = await self.validate(spec.runtime, spec.reference or spec.like or "")
        except Blocked as blocked:
            replaces_lost_session = not spec.reference and spec.like and blocked.problem.cause is Cause.SESSION
            if not replaces_lost_session:
                raise
            # This is `/new` after a session was lost. The runtime starts such a session with narrow permissions.
            self.workspace.check(spec.directory, attached="")
            return replace(spec, like_at=time.time())
        return replace(spec, directory=info.directory, like_at=time.time())

    def check_reference(self, reference: str, attached: str) -> None:
        """Make a reference safe to give to a runtime.

        It is masked from now on. If it names a directory after an `@`, that must be allowed, because the runtime
        starts its program there.
        """
        hide_session(reference)
        if directory := reference.partition("@")[2]:
            self.workspace.check(directory, attached)

    async def validate(self, name: str, reference: str, attached: str = "") -> SessionInfo:
        """Ask a runtime about a session, and check that its directory is allowed. The result has the real path."""
        self.check_reference(reference, attached)
        info = await self.runtime_named(name).validate(reference)
        self.workspace.check(info.directory, attached)
        return replace(info, directory=str(Path(info.directory).resolve()))

    @contextlib.asynccontextmanager
    async def use(
        self, session_id: int, spec: SessionSpec, *, with_token: bool = False, mode: ChosenMode | None = None
    ) -> AsyncIterator[OpenSession]:
        """Give one caller at a time the session, opening it if necessary. Its idle time starts when the block ends."""
        async with self._using(session_id):
            yield await self._reuse_or_open(session_id, spec, with_token, mode)

    @contextlib.asynccontextmanager
    async def rejoin(
        self, process: RejoinedProcess, facts: Facts, *, stays_open: bool = True
    ) -> AsyncIterator[KeptSession]:
        """Do as `use` does, for a session that an earlier run of the bridge has left in the middle of a turn.

        A session that the hub no longer knows must not stay open, because the hub may give its id to another.
        """
        async with self._using(facts.session):
            lock = SessionLock(facts.spec)
            try:
                runtime = self.runtime(facts.spec)
                if not isinstance(runtime, KeepsAgents):
                    raise AgentLost("its runtime has been replaced")
                session = await runtime.reconnect(process)
            except BaseException:
                process.let_go()  # The turn then ends by itself, and its history tells how.
                raise
            await self._release(facts.session)
            lock.take(to_rejoin=True)  # Another process can have it only for a moment, or once the turn is over.
            if not abilities_of(runtime).shares_process:
                self._with_process.append(facts.session)
            self._open[facts.session] = _Entry(session, lock, runtime, facts.token_digest, facts.mode)
            try:
                yield session
            finally:
                if not stays_open:
                    await self._release(facts.session)

    @contextlib.asynccontextmanager
    async def _using(self, session_id: int) -> AsyncIterator[None]:
        async with self._use_locks[session_id]:
            # A release takes the same lock, so this cannot cancel one half-way.
            if release_task := self._release_tasks.pop(session_id, None):
                release_task.cancel()
            self._to_release_soon.discard(session_id)
            try:
                yield
            except AgentLost:
                await self._release(session_id)
                raise
            finally:
                if session_id in self._with_process:
                    self._with_process.remove(session_id)
                    self._with_process.append(session_id)
                if session_id in self._open:
                    self._schedule_release(session_id)

    def hold_for_turn(self, session_id: int, turn_log: Path) -> None:
        self._open[session_id].machine_lock.hold_for_turn(turn_log)

    def token_digest(self, session_id: int) -> str | None:
        return self._open[session_id].token_digest

    def release_soon(self, session_id: int) -> None:
        """Release a session that no binding points at any more, as soon as it is not in use.

        Background work does not keep it open, since nobody could reach that work from chat.
        """
        self._to_release_soon.add(session_id)
        if session_id in self._release_tasks and not self._use_locks[session_id].locked():
            self._release_tasks[session_id].cancel()
            self._schedule_release(session_id)

    async def leave_modes(self, *, except_in: Collection[int]) -> None:
        """Release the sessions that are in a mode. An agent may store the mode, and a release undoes that."""
        in_a_mode = [session_id for session_id, entry in self._open.items() if entry.mode]
        releases = [self._release(session_id) for session_id in in_a_mode if session_id not in except_in]
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*releases), _LEAVE_MODES_SECONDS)

    async def close(self, *, left_running: Collection[int] = ()) -> None:
        """End the agents' processes. The keepers have already been told to go on with the sessions `left_running`."""
        await tasks.cancel(self._release_tasks.values())
        await self.leave_modes(except_in=left_running)
        await asyncio.gather(*(runtime.close() for runtime in self.runtimes.values()))
        if self.keepers:
            await self.keepers.stop_the_rest()
        for entry in self._open.values():
            entry.machine_lock.release()

    async def _reuse_or_open(
        self, session_id: int, spec: SessionSpec, with_token: bool, mode: ChosenMode | None
    ) -> OpenSession:
        entry = self._open.get(session_id)
        lock = entry.machine_lock if entry else SessionLock(spec)
        if lock.is_reserved_for_terminal(self.runtime(spec)):
            await self._release(session_id)
            raise Blocked(Cause.BUSY, "The session is open in a terminal, through `relay open`.", Terminal())
        if entry and await entry.session.usable():
            self.workspace.check(entry.session.info.directory, attached=spec.directory)
            # An agent gets its token only at its start, but restarting it would end its background work.
            needs_token = with_token and not entry.token_digest
            if entry.mode == mode and (not needs_token or await entry.session.has_background_work()):
                return entry.session
            # Another mode needs a restart too. One message must not end work that other turns have left running.
            is_narrowed = mode and mode.is_for_one_message
            if is_narrowed and await entry.session.has_background_work():
                raise modes.ModeRefused(
                    "Making it read-only would end the work that the agent has in the background. "
                    "Ask it to stop that, or wait, and retry."
                )
        await self._release(session_id)
        if not lock.take():
            raise Blocked(
                Cause.BUSY, "Another relay on the agent's machine has the session open, or has left a turn running."
            )
        try:
            return await self._open_session(session_id, spec, lock, with_token, mode)
        except BaseException:
            self._free_process_slot(session_id)
            lock.release()
            raise

    async def _open_session(
        self, session_id: int, spec: SessionSpec, lock: SessionLock, with_token: bool, mode: ChosenMode | None
    ) -> OpenSession:
        assert spec.reference, "a session is created before it is opened"
        runtime = self.runtime(spec)
        if not abilities_of(runtime).shares_process:
            await self._take_process_slot(session_id)
        token = new_token() if with_token else None
        environment = {**self._api_environment, "RELAY_TOKEN": token} if token else {}
        check_directory = partial(self.workspace.check, attached=spec.directory)
        if mode:
            await self.verify(spec)  # Listing the modes may start the agent in the session's directory.
            with_modes = await modes.check(runtime, spec.reference, mode, self.workspace)
            try:
                session = await with_modes.open_in_mode(spec.reference, mode.mode, check_directory, environment)
            except CannotEnforce as reason:
                raise modes.ModeRefused(str(reason)) from None
        else:
            session = await runtime.open(spec.reference, check_directory, environment)
        token_digest = digest_of(token) if token else None
        self._open[session_id] = _Entry(session, lock, runtime, token_digest=token_digest, mode=mode)
        return session

    async def _take_process_slot(self, session_id: int) -> None:
        """Count the session against `max_processes`. At the limit, release idle sessions to make room."""
        async with self._process_limit_lock:
            for other in list(self._with_process):
                if len(self._with_process) >= self.max_processes and not self._use_locks[other].locked():
                    await self._release_if_idle(other)
            if len(self._with_process) >= self.max_processes:
                message = f"As many agent processes are at work as `queue.max_processes` allows ({self.max_processes})."
                raise Blocked(Cause.BUSY, message)
            self._with_process.append(session_id)

    def _free_process_slot(self, session_id: int) -> None:
        if session_id in self._with_process:
            self._with_process.remove(session_id)

    def _schedule_release(self, session_id: int) -> None:
        work = partial(self._release_when_idle, session_id)
        self._release_tasks[session_id] = asyncio.create_task(tasks.supervised("release", work))

    async def _release_when_idle(self, session_id: int) -> None:
        """Release the session once its idle time is up, or sooner if a terminal asks for it."""
        structlog.contextvars.clear_contextvars()  # This task outlasts the command whose turn started it.
        idle_since = time.monotonic()
        due = idle_since + self.release_after
        while entry := self._open.get(session_id):
            if entry.machine_lock.is_reserved_for_terminal(entry.runtime):
                self._to_release_soon.add(session_id)
            if time.monotonic() >= due and time.monotonic() < idle_since + self.stay_open_for and entry.may_stay_open():
                due = time.monotonic() + _SHORTEST_RECHECK_SECONDS
            if session_id in self._to_release_soon or time.monotonic() >= due:
                await self._release_if_idle(session_id)
                due = time.monotonic() + max(self.release_after, _SHORTEST_RECHECK_SECONDS)
            await asyncio.sleep(min(due - time.monotonic(), _SHORTEST_RECHECK_SECONDS))

    async def _release_if_idle(self, session_id: int) -> None:
        async with self._use_locks[session_id]:
            entry = self._open.get(session_id)
            if entry and (session_id in self._to_release_soon or not await entry.session.has_background_work()):
                await self._release(session_id)

    async def _release(self, session_id: int) -> None:
        if entry := self._open.pop(session_id, None):
            try:
                await entry.session.release()
            finally:
                self._free_process_slot(session_id)
                entry.machine_lock.release()
            log.info("released a session", session=session_id)
