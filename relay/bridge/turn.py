"""Watching over one running turn: its events, its silences and its interrupt."""

import asyncio
import contextlib
import time
from dataclasses import dataclass

from relay import supervise
from relay.bridge.job import Job
from relay.protocol import Notice, Quiet
from runtimes.base import AgentLost, Alive, Cause, Cut, Event, Finished, FollowUp, OpenSession, OutputLost, Retrying

_LOOK_UP_SECONDS = 5
_PATIENCE_IN_GRACES = 6  # how long other sessions' turns get to finish before a shared process is ended


@dataclass(frozen=True, slots=True)
class Timing:
    quiet_after: float
    interrupt_grace: float


class Turn:
    def __init__(self, job: Job, session: OpenSession, timing: Timing) -> None:
        self._job, self._session, self._timing = job, session, timing
        self._last_sign = time.monotonic()
        self._doubt = asyncio.Event()
        self._notices: asyncio.Queue[Notice | None] = asyncio.Queue()
        self._forcing = False
        self._retried_for: set[Cause] = set()

    async def run(self, prompt: str) -> Finished | Cut:
        job = self._job
        turn = asyncio.create_task(self._session.turn(prompt, job.assignment.tag, self._hear, job.interrupt))
        found = asyncio.create_task(self._find_lost_end())
        escalation, notices = asyncio.create_task(self._escalate()), asyncio.create_task(self._send_notices())
        try:
            await asyncio.wait([turn, found], return_when=asyncio.FIRST_COMPLETED)
            self._notices.put_nowait(None)
            await notices
            if self._forcing:
                await escalation
            return turn.result() if turn.done() else found.result()
        finally:
            await supervise.cancel([turn, found, escalation, notices])

    def _hear(self, event: Event) -> None:
        if isinstance(event, OutputLost):
            self._doubt.set()
        elif isinstance(event, FollowUp):
            self._job.report_afterwards(event.event)
        elif isinstance(event, Retrying):  # which is no sign of life
            if event.problem.cause not in self._retried_for:
                self._retried_for.add(event.problem.cause)
                self._notices.put_nowait(event)
        else:
            self._last_sign = time.monotonic()
            if not isinstance(event, Alive):
                self._notices.put_nowait(event)

    async def _send_notices(self) -> None:
        while notice := await self._notices.get():
            await self._job.report(notice)

    async def _find_lost_end(self) -> Finished | Cut:
        """An end event can be lost, so a silence is checked against the history. It never ends a turn by itself."""
        quiet_after, checked_at = self._timing.quiet_after, 0.0
        while True:
            wait = max(self._last_sign, checked_at) + quiet_after - time.monotonic()
            doubted = await supervise.wait_for(self._doubt, wait)
            silence = time.monotonic() - self._last_sign
            if not doubted and silence < quiet_after:
                continue
            self._doubt.clear()
            if ended := await self._ended_in_history():
                return ended
            checked_at = time.monotonic()
            if silence >= quiet_after:
                self._notices.put_nowait(Quiet(silence))

    async def _ended_in_history(self) -> Finished | Cut | None:
        with contextlib.suppress(AgentLost, TimeoutError):
            async with asyncio.timeout(_LOOK_UP_SECONDS):
                finding = await self._session.look_up(self._job.assignment.tag)
            # The turn's own ending knows more, such as which shell commands to end, so it gets a moment to come.
            if isinstance(finding, Finished | Cut):
                await asyncio.sleep(1)
                return finding
        return None

    async def _escalate(self) -> None:
        await self._job.interrupt.wait()
        await asyncio.sleep(self._timing.interrupt_grace / 2)
        self._doubt.set()
        await asyncio.sleep(self._timing.interrupt_grace / 2)
        self._forcing = True
        self._job.note = await self._session.force_stop(self._timing.interrupt_grace * _PATIENCE_IN_GRACES)
