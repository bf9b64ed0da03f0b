"""The bridge's main loop. It polls the hub, starts the assignments that it gets, and obeys the hub's directives."""

import asyncio
import itertools
import logging
import math
import os
from functools import partial
from pathlib import Path

import structlog
from tenacity import retry, retry_if_exception_type, wait_random_exponential

from relay.bridge import calls
from relay.bridge.call_context import CallContext
from relay.bridge.checkpoints.store import CheckpointStore
from relay.bridge.execution import recovery
from relay.bridge.execution.attempt import Attempt
from relay.bridge.execution.run import run_attempt
from relay.bridge.execution.turn import Timing
from relay.bridge.hub_client.client import HubClient
from relay.bridge.review.branches import BranchTracker
from relay.bridge.sessions.pool import SessionPool
from relay.bridge.terminals.alert_log import AlertLog
from relay.bridge.terminals.alerts import Alerts
from relay.bridge.terminals.mirror import TerminalMirrors
from relay.bridge.terminals.tracker import TerminalTracker
from relay.bridge.undo import restoring
from relay.bridge.workspace import project_secrets
from relay.bridge.workspace.write_lock import WriteLock
from relay.common import tasks
from relay.errors import CallRefused
from relay.protocol.messages import (
    LOCAL_BRIDGE,
    Answered,
    Assignment,
    BridgeCall,
    Directive,
    Hub,
    HubUnavailable,
    Interrupt,
    Lease,
    NameInUse,
    Poll,
    Release,
    Watches,
    Work,
)

log = structlog.get_logger()

_FINAL_REPORT_SECONDS = 5  # At shutdown, an interrupted turn has this long to report its outcome.
_DRAIN_CHECK_SECONDS = 0.05
_RETRY_REFUSED_POLL_SECONDS = 5
_LEFT_RUNNING = "turns go on, and the next start rejoins them. `relay service stop --agents` ends them"
_CONNECTED = "connected to the hub"


class Bridge:
    """Runs the work that a hub assigns to the agents on this machine.

    `name` is the name by which the hub knows this bridge. `holder` identifies its state folder, and stays the same
    across restarts. `life` identifies this run of the process.
    """

    def __init__(
        self,
        hub: Hub,
        name: str,
        holder: str,
        sessions: SessionPool,
        timing: Timing,
        terminals_folder: Path,
        checkpoints: CheckpointStore,
    ) -> None:
        self._hub = hub
        self._name = name
        self._holder = holder
        self.sessions = sessions
        self.timing = timing
        self._checkpoints = checkpoints
        self._hub_client = HubClient(hub)
        self._write_lock = WriteLock(partial(recovery.may_be_running, sessions))
        self._terminals = TerminalTracker(self._hub_client, sessions, terminals_folder)
        self._mirrors = TerminalMirrors(self._hub_client, sessions, self._terminals)
        self._branches = BranchTracker(sessions.workspace, self._terminals.set_branches)
        self._tracking: asyncio.Task[None] | None = None
        self._attempts_by_lease: dict[Lease, Attempt] = {}
        # An attempt stays here until its task ends, even after it has lost its lease.
        self._attempts_by_task: dict[asyncio.Task[None], Attempt] = {}
        self._running_calls: set[int] = set()
        self._answered_requests: tuple[str, ...] = ()
        self._poll_numbers = itertools.count(1)
        self._is_first_poll = True
        self._unclaimed_turns = sessions.keepers.tags() if sessions.keepers else set()
        self._accepts_work = True
        self.life = self._hub_client.life
        self.connection_status = "not connected yet"
        # Every agent inherits this environment, and could print a secret from it.
        project_secrets.learn_variables(os.environ)

    def send_alerts(self, to: str, after: float, log_file: Path) -> None:
        """From now on, tell this person or room when a terminal needs them."""
        alerts = Alerts(self._hub_client, self.sessions, to, after, AlertLog(log_file))
        self._terminals.listeners.append(alerts.on_change)

    async def run(self) -> None:
        """Poll the hub and act on each answer, until cancelled."""
        if not self._tracking:  # This goes on until `close`, because a shared turn needs it while the bridge drains.
            self._tracking = self._hub_client.in_background(self._terminals.run())
            self._hub_client.in_background(tasks.supervised("following branches", self._branches.run))
            await restoring.finish_all(self._checkpoints)
            if self.sessions.keepers:
                await self.sessions.keepers.wait_for_idle_ones()
            self._hub_client.in_background(tasks.supervised("pruning checkpoints", self._checkpoints.keep_pruned))
        while True:
            try:
                work = await self._poll()
            except CallRefused as refusal:
                self._set_connection_status(str(refusal))
                if refusal.code == NameInUse().code:
                    # Another process has taken this bridge's name, so its leases are lost.
                    for attempt in self._attempts_by_lease.values():
                        attempt.interrupt.set()
                await asyncio.sleep(_RETRY_REFUSED_POLL_SECONDS)
            else:
                self._handle_work(work)

    @property
    def outliving_turns(self) -> int:
        """How many turns would go on if the bridge ended now."""
        return sum(attempt.outlives_the_relay for attempt in self._attempts_by_task.values())

    async def drain(self, grace: float, stop_agents: asyncio.Event) -> None:
        """Stop taking work. Give the turns that cannot outlive the bridge `grace` seconds, and then interrupt them.

        Once `stop_agents` is set, every turn is interrupted at once. One that still has not ended is recovered at the
        next start.
        """
        self._accepts_work = False
        for attempt in self._attempts_by_task.values():
            if attempt.is_waiting_for_directory and not attempt.prompt_sent:
                attempt.interrupt.set()

        def turns_to_end() -> dict[asyncio.Task[None], Attempt]:
            return {
                task: attempt
                for task, attempt in self._attempts_by_task.items()
                if (attempt.assignment.task == "run" or attempt.steering.done())
                and (stop_agents.is_set() or not attempt.outlives_the_relay)
            }

        for check in range(math.ceil(grace / _DRAIN_CHECK_SECONDS)):
            if not turns_to_end() or await tasks.wait_for(stop_agents, _DRAIN_CHECK_SECONDS):
                break
            if check == 1:
                log.info("waiting for running turns; signal again to interrupt them", seconds=grace)
        if turns := turns_to_end():
            for attempt in turns.values():
                attempt.note = "The relay was stopped before the turn could finish."
                attempt.interrupt.set()
            await asyncio.wait(turns, timeout=_FINAL_REPORT_SECONDS)

    async def close(self, *, stop_agents: bool = False) -> None:
        """Cancel all of the bridge's tasks, and close its sessions. Turns that can outlive it go on, by default."""
        self._accepts_work = False
        keepers = self.sessions.keepers
        await self.sessions.leave_modes(except_in={each.lease.session for each in self._attempts_by_task.values()})
        left_running = (
            [] if stop_agents else [each for each in self._attempts_by_task.values() if each.outlives_the_relay]
        )
        for attempt in left_running:
            attempt.is_left_running = True
        if keepers and not stop_agents:
            keepers.let_go()  # This comes first, because a turn that is cancelled would refuse its open requests.
        await tasks.cancel(self._attempts_by_task)
        await self._mirrors.close()
        await self.sessions.close(left_running={each.lease.session for each in left_running if each.kept})
        await tasks.cancel(self._hub_client.background_tasks)
        if keepers and stop_agents:
            await keepers.kill_all()
        if left_running:
            log.info(_LEFT_RUNNING, turns=len(left_running))

    @retry(retry=retry_if_exception_type(HubUnavailable), wait=wait_random_exponential(0.2, max=5, min=0.1))
    async def _poll(self) -> Work:
        """Tell the hub this bridge's whole state, and wait for work. Retry for as long as the hub is unavailable."""
        interrupting = [lease for lease, attempt in self._attempts_by_lease.items() if attempt.interrupt.is_set()]
        poll = Poll(
            bridge=self._name,
            holder=self._holder,
            working=tuple(self._attempts_by_lease),
            interrupting=tuple(interrupting),
            open_sessions=self.sessions.open_ids,
            life=self.life,
            answered=self._answered_requests,
            calls=tuple(self._running_calls),
            watching=self._mirrors.watches,
            number=next(self._poll_numbers),
            first=self._is_first_poll,
            claiming=self._accepts_work,
            at_once=self.connection_status != _CONNECTED,
            directories=self._branches.directories,
        )
        try:
            work = await self._hub.poll(poll)
        except HubUnavailable as error:
            self._set_connection_status("not connected", reason=str(error))
            raise
        self._is_first_poll = False
        self._terminals.is_accepted.set()
        self._set_connection_status(_CONNECTED)
        return work

    def _set_connection_status(self, status: str, reason: str = "") -> None:
        """Record the status, and log it if it has changed. The hub's own bridge logs only a failure with a reason."""
        if status == self.connection_status:
            return
        self.connection_status = status
        if reason:
            log.warning(f"{status}. {reason}")
        elif self._name != LOCAL_BRIDGE:
            log.log(logging.INFO if status == _CONNECTED else logging.WARNING, status)

    def _handle_work(self, work: Work) -> None:
        for lease in work.ended:
            if attempt := self._attempts_by_lease.pop(lease, None):
                # If the turn is still running, a newer claim has taken its session.
                attempt.interrupt.set()
        if work.directories is not None:
            self._branches.follow(work.directories)
        for directive in work.directives:
            self._handle_directive(directive)
        # The hub repeats an answer until a poll acknowledges it.
        self._answered_requests = tuple(each.request for each in work.directives if isinstance(each, Answered))
        if self._accepts_work:
            for assignment in work.assignments:
                self._start_attempt(assignment)
            self._unclaimed_turns -= {assignment.tag for assignment in work.assignments}
            if work.is_complete and self._unclaimed_turns:
                unclaimed, self._unclaimed_turns = self._unclaimed_turns, set()
                self._hub_client.in_background(recovery.end_unclaimed(self.sessions, unclaimed, self.timing))

    def _handle_directive(self, directive: Directive) -> None:
        match directive:
            case Interrupt(lease=lease):
                if attempt := self._attempts_by_lease.get(lease):
                    attempt.interrupt.set()
            case Release(session=session):
                self.sessions.release_soon(session)
            case Answered(request=key, answer=answer):
                pending = self._hub_client.pending_answers.get(key)
                if pending and not pending.done():
                    pending.set_result(answer)
            case Watches(wanted=wanted):
                self._mirrors.set_watches(wanted)
            case BridgeCall(id=call_id):
                self._running_calls.add(call_id)
                work = calls.run(self._context_for(directive))
                self._hub_client.in_background(work).add_done_callback(lambda _: self._running_calls.discard(call_id))

    def _context_for(self, call: BridgeCall) -> CallContext:
        return CallContext(
            call=call,
            hub_client=self._hub_client,
            sessions=self.sessions,
            attempts=self._attempts_by_lease.values(),
            terminals=self._terminals,
            checkpoints=self._checkpoints,
            write_lock=self._write_lock,
            holder=self._holder,
        )

    def _start_attempt(self, assignment: Assignment) -> None:
        attempt = Attempt(self._hub_client, assignment, self._write_lock, self._holder)
        task = asyncio.create_task(run_attempt(attempt, self.sessions, self._checkpoints, self.timing))
        self._attempts_by_lease[assignment.lease] = attempt
        self._attempts_by_task[task] = attempt
        task.add_done_callback(self._forget_attempt)

    def _forget_attempt(self, task: asyncio.Task[None]) -> None:
        """Drop an attempt whose task has ended.

        The next poll does not name its lease. So if the attempt reported no outcome, the hub assigns the work again.
        """
        attempt = self._attempts_by_task.pop(task)
        self._attempts_by_lease.pop(attempt.lease, None)
        if not attempt.steering.done():
            attempt.steering.set_result(None)
        if not task.cancelled() and (error := task.exception()):
            log.error("an assignment was not reported", exc_info=error)
