"""The sessions that this bridge has open, and handing each back once it is idle."""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import structlog

from relay.bridge.sessions.locks import SessionLock
from relay.bridge.workspace.roots import Workspace
from relay.common import tasks
from relay.common.redact import hide_session
from relay.protocol.http import digest_of, new_token
from relay.protocol.messages import SessionSpec
from runtimes.base import AgentLost, Blocked, Cause, OpenSession, Runtime, SessionInfo, Terminal, abilities_of

log = structlog.get_logger()

_SHORTEST_RECHECK_SECONDS = 1


@dataclass(frozen=True, slots=True)
class _Open:
    session: OpenSession
    machine_lock: SessionLock
    runtime: Runtime
    token_digest: str | None


class SessionPool:
    def __init__(
        self,
        runtimes: Mapping[str, Runtime],
        workspace: Workspace,
        release_after: float,
        max_processes: int,
        to_the_hub: Mapping[str, str] = {},
    ) -> None:
        """`to_the_hub` goes into an agent's environment with its token."""
        self._to_the_hub = to_the_hub
        self.workspace = workspace
        self.runtimes, self._release_after = runtimes, release_after
        self.checked_choices: set[tuple[str, str, str]] = set()  # each a runtime, a model and an effort
        self._open: dict[int, _Open] = {}
        self._turnstiles: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._releasers: dict[int, asyncio.Task[None]] = {}
        self._unwanted: set[int] = set()
        self._max_processes = max_processes
        self._with_process: dict[int, None] = {}  # open or opening; the longest idle comes first
        self._making_room = asyncio.Lock()

    @property
    def open_ids(self) -> tuple[int, ...]:
        return tuple(self._open.keys() - self._unwanted)

    def runtime(self, spec: SessionSpec) -> Runtime:
        if spec.runtime not in self.runtimes:
            raise Blocked(Cause.PROGRAM, f"There is no such runtime here. Choose from: {', '.join(self.runtimes)}.")
        return self.runtimes[spec.runtime]

    async def verify(self, spec: SessionSpec) -> SessionSpec:
        """A hub on another machine is not believed about a session's directory, or about what it could once do."""
        if spec.access and not spec.reference:
            return replace(spec, directory=self.workspace.for_a_new_session(spec.directory))
        if self.workspace.trusts_attached:
            self.workspace.check(spec.directory, spec.directory)
            return spec
        try:
            directory = (await self.validate(spec.runtime, spec.reference or spec.like or "")).directory
        except Blocked as blocked:
            if spec.reference or not spec.like or blocked.problem.cause is not Cause.SESSION:
                raise
            self.workspace.check(directory := spec.directory, "")  # `new` after a lost session, which starts narrow
        return replace(spec, directory=directory, like_at=time.time())

    async def validate(self, name: str, reference: str, attached: str = "") -> SessionInfo:
        hide_session(reference)
        if directory := reference.partition("@")[2]:  # where its program would be started
            self.workspace.check(directory, attached)
        info = await self.runtime(SessionSpec(name, "", reference)).validate(reference)
        self.workspace.check(info.directory, attached)
        return replace(info, directory=str(Path(info.directory).resolve()))

    @contextlib.asynccontextmanager
    async def use(self, session_id: int, spec: SessionSpec, *, with_token: bool = False) -> AsyncIterator[OpenSession]:
        async with self._turnstiles[session_id]:
            # With the turnstile held, the releaser cannot be half-way through its work.
            if releaser := self._releasers.pop(session_id, None):
                releaser.cancel()
            self._unwanted.discard(session_id)
            try:
                yield await self._opened(session_id, spec, with_token)
            except AgentLost:
                await self._release(session_id)
                raise
            finally:
                if session_id in self._with_process:
                    self._with_process[session_id] = self._with_process.pop(session_id)
                if session_id in self._open:
                    self._release_later(session_id)

    def token_digest(self, session_id: int) -> str | None:
        return self._open[session_id].token_digest

    def release_soon(self, session_id: int) -> None:
        """Even with background work: nobody could reach that from chat any more."""
        self._unwanted.add(session_id)
        if session_id in self._releasers and not self._turnstiles[session_id].locked():
            self._releasers[session_id].cancel()
            self._release_later(session_id)

    async def close(self) -> None:
        await tasks.cancel(self._releasers.values())
        await asyncio.gather(*(runtime.close() for runtime in self.runtimes.values()))
        for entry in self._open.values():
            entry.machine_lock.release()

    async def _opened(self, session_id: int, spec: SessionSpec, with_token: bool) -> OpenSession:
        check_directory = partial(self.workspace.check, attached=spec.directory)
        lock = self._open[session_id].machine_lock if session_id in self._open else SessionLock(spec)
        if lock.is_at_the_desk(runtime := self.runtime(spec)):
            await self._release(session_id)
            raise Blocked(Cause.BUSY, "The session is at the desk, through `relay open`.", Terminal())
        if (entry := self._open.get(session_id)) and await entry.session.usable():
            check_directory(entry.session.info.directory)
            if not with_token or entry.token_digest or await entry.session.has_background_work():
                return entry.session
        await self._release(session_id)
        assert spec.reference
        if not lock.take():
            raise Blocked(Cause.BUSY, "Another relay on the agent's machine has the session open.")
        try:
            if not abilities_of(runtime).shares_process:
                await self._make_room(session_id)
            environment = {**self._to_the_hub, "RELAY_TOKEN": new_token()} if with_token else {}
            session = await runtime.open(spec.reference, check_directory, environment)
            self._open[session_id] = _Open(
                session, lock, runtime, digest_of(environment["RELAY_TOKEN"]) if with_token else None
            )
        except BaseException:
            self._with_process.pop(session_id, None)
            lock.release()
            raise
        return self._open[session_id].session

    async def _make_room(self, session_id: int) -> None:
        async with self._making_room:
            for other in list(self._with_process):
                if len(self._with_process) >= self._max_processes and not self._turnstiles[other].locked():
                    await self._release_if_idle(other)
            if len(self._with_process) >= self._max_processes:
                message = (
                    f"As many agent processes are at work as `queue.max_processes` allows ({self._max_processes})."
                )
                raise Blocked(Cause.BUSY, message)
            self._with_process[session_id] = None

    def _release_later(self, session_id: int) -> None:
        work = partial(self._release_when_idle, session_id)
        self._releasers[session_id] = asyncio.create_task(tasks.supervised("release", work))

    async def _release_when_idle(self, session_id: int) -> None:
        due = time.monotonic() + self._release_after
        while entry := self._open.get(session_id):
            if entry.machine_lock.is_at_the_desk(entry.runtime):
                self._unwanted.add(session_id)
            if session_id in self._unwanted or time.monotonic() >= due:
                await self._release_if_idle(session_id)
                due = time.monotonic() + max(self._release_after, _SHORTEST_RECHECK_SECONDS)
            await asyncio.sleep(min(due - time.monotonic(), _SHORTEST_RECHECK_SECONDS))

    async def _release_if_idle(self, session_id: int) -> None:
        async with self._turnstiles[session_id]:
            entry = self._open.get(session_id)
            if entry and (session_id in self._unwanted or not await entry.session.has_background_work()):
                await self._release(session_id)

    async def _release(self, session_id: int) -> None:
        if entry := self._open.pop(session_id, None):
            try:
                await entry.session.release()
            finally:
                self._with_process.pop(session_id, None)
                entry.machine_lock.release()
            log.info("released a session", session=session_id)
