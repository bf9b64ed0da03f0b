"""The bridge's loop: ask the hub for work, and hand out what it gives."""

import asyncio
import itertools
import os
from functools import partial

import structlog
from tenacity import (
    retry,
    retry_if_exception_type,
    wait_random_exponential,
)

from relay.bridge import calls
from relay.bridge.execution import recovery
from relay.bridge.execution.attempt import Attempt
from relay.bridge.execution.run import run_attempt
from relay.bridge.execution.turn import Timing
from relay.bridge.hub_client.client import HubClient
from relay.bridge.sessions.mirror import TerminalMirrors
from relay.bridge.sessions.pool import SessionPool
from relay.bridge.workspace import project_secrets
from relay.bridge.workspace.write_lock import WriteLock
from relay.common import tasks
from relay.errors import CallRefused
from relay.protocol.messages import (
    LOCAL_BRIDGE,
    Answered,
    Assignment,
    Directive,
    Errand,
    Hub,
    HubUnavailable,
    Inquiry,
    Interrupt,
    Lease,
    NameInUse,
    Poll,
    Release,
    Watches,
    Work,
)

log = structlog.get_logger()

_LAST_WORDS_SECONDS, _REFUSED_SECONDS = 5, 5
_CONNECTED = "connected to the hub"


class Bridge:
    def __init__(self, hub: Hub, name: str, holder: str, sessions: SessionPool, timing: Timing) -> None:
        self._hub, self._name, self._holder, self._sessions, self._timing = hub, name, holder, sessions, timing
        project_secrets.learn_variables(os.environ)  # which every agent inherits
        self._held: dict[Lease, Attempt] = {}
        self._tasks: dict[asyncio.Task[None], Attempt] = {}
        self._hub_client, self._write_lock = HubClient(hub), WriteLock(partial(recovery.may_be_running, sessions))
        self._errands: set[int] = set()
        self._inquiries: set[int] = set()
        self._mirrors = TerminalMirrors(self._hub_client, sessions)
        self._polls = itertools.count(1)
        self._answered: tuple[str, ...] = ()
        self._claiming, self._is_new = True, True
        self.life, self.link = self._hub_client.life, "not connected yet"

    async def run(self) -> None:
        while True:
            try:
                work = await self._poll()
            except CallRefused as refusal:
                self._note_link(str(refusal))
                if refusal.code == NameInUse().code:
                    for fenced_out in self._held.values():
                        fenced_out.interrupt.set()
                await asyncio.sleep(_REFUSED_SECONDS)
                continue
            for lease in work.ended:
                if attempt := self._held.pop(lease, None):
                    attempt.interrupt.set()  # if its turn is still running, a newer claim has fenced it out
            for directive in work.directives:
                self._obey(directive)
            self._answered = tuple(each.request for each in work.directives if isinstance(each, Answered))
            for assignment in work.assignments if self._claiming else ():
                self._begin(assignment)

    @retry(retry=retry_if_exception_type(HubUnavailable), wait=wait_random_exponential(0.2, max=5, min=0.1))
    async def _poll(self) -> Work:
        poll = Poll(
            bridge=self._name,
            holder=self._holder,
            working=tuple(self._held),
            interrupting=tuple(lease for lease, attempt in self._held.items() if attempt.interrupt.is_set()),
            open_sessions=self._sessions.ids,
            life=self.life,
            answered=self._answered,
            errands=tuple(self._errands),
            watching=self._mirrors.watches,
            inquiries=tuple(self._inquiries),
            number=next(self._polls),
            first=self._is_new,
            claiming=self._claiming,
            at_once=self.link != _CONNECTED,
        )
        try:
            work = await self._hub.poll(poll)
        except HubUnavailable as error:
            self._note_link("not connected", str(error))
            raise
        self._is_new = False
        self._note_link(_CONNECTED)
        return work

    def _note_link(self, state: str, why: str = "") -> None:
        if state != self.link and (why or self._name != LOCAL_BRIDGE):
            (log.info if state == _CONNECTED else log.warning)(f"{state}. {why}" if why else state)
        self.link = state

    def _obey(self, directive: Directive) -> None:
        match directive:
            case Interrupt(lease=lease) if lease in self._held:
                self._held[lease].interrupt.set()
            case Release(session=session):
                self._sessions.release_soon(session)
            case Answered(request=key) if (awaited := self._hub_client.awaited.get(key)) and not awaited.done():
                awaited.set_result(directive.answer)
            case Watches(wanted=wanted):
                self._mirrors.keep(wanted)
            case Errand(id=number):
                self._errands.add(number)
                errand = calls.run(directive, self._hub_client, self._sessions, self._held.values())
                self._hub_client.in_background(errand).add_done_callback(lambda _: self._errands.discard(number))
            case Inquiry(id=number):
                self._inquiries.add(number)
                inquiry = calls.answer(directive, self._hub_client, self._sessions)
                self._hub_client.in_background(inquiry).add_done_callback(lambda _: self._inquiries.discard(number))

    async def drain(self, grace: float, hurry: asyncio.Event) -> None:
        """Give running turns time to finish, then interrupt them. What is left is recovered at the next start."""
        self._claiming = False
        for waiting in self._tasks.values():
            if waiting.is_in_line and not waiting.sent:
                waiting.interrupt.set()
        turns = [
            task
            for task, attempt in self._tasks.items()
            if attempt.assignment.task == "run" and not attempt.outlives_the_relay
        ]
        if turns:
            log.info("waiting for running turns; signal again to interrupt them", turns=len(turns), seconds=grace)
            waits = [asyncio.create_task(asyncio.wait(turns)), asyncio.create_task(hurry.wait())]
            await asyncio.wait(waits, timeout=grace, return_when=asyncio.FIRST_COMPLETED)
            for task in turns:
                if attempt := self._tasks.get(task):
                    attempt.note = "The relay was stopped before the turn could finish."
                    attempt.interrupt.set()
            await asyncio.wait(turns, timeout=_LAST_WORDS_SECONDS)
            await tasks.cancel(waits)

    async def close(self) -> None:
        await tasks.cancel(self._tasks)
        await self._mirrors.close()
        await self._sessions.close()
        await tasks.cancel(self._hub_client.loose_ends)

    def _begin(self, assignment: Assignment) -> None:
        attempt = self._held[assignment.lease] = Attempt(self._hub_client, assignment, self._write_lock, self._holder)
        task = asyncio.create_task(run_attempt(attempt, self._sessions, self._timing))
        self._tasks[task] = attempt
        task.add_done_callback(self._forget)

    def _forget(self, task: asyncio.Task[None]) -> None:
        # If it ended without a word, the next poll does not name its lease, and so the hub assigns it again.
        self._held.pop((attempt := self._tasks.pop(task)).lease, None)
        if not attempt.steering.done():
            attempt.steering.set_result(None)
        if not task.cancelled() and (error := task.exception()):
            log.error("an assignment was not reported", exc_info=error)
