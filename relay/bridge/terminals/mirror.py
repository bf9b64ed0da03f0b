"""Tells the hub about turns that are typed at the terminal, for the bindings that watch their session."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import structlog

from relay.bridge.execution.approvals import ApprovalAsker, wants_a_secret
from relay.bridge.execution.attempt import Attempt
from relay.bridge.hub_client.client import HubClient
from relay.bridge.sessions.pool import SessionPool
from relay.bridge.terminals.calls import at_the_desk
from relay.bridge.terminals.following import TurnFollower
from relay.bridge.terminals.tracker import TerminalTracker
from relay.bridge.workspace import project_secrets
from relay.common import tasks
from relay.common.redact import hide_session
from relay.protocol.messages import Assignment, Lease, Watch
from runtimes.base import AgentLost, Answer, Blocked, Onlooker, PastTurn, Request

log = structlog.get_logger()

_RETRY_SECONDS = 30
_REMEMBERED_TURNS = 100


@dataclass(frozen=True, slots=True)
class _ReportedTurn:
    """What the hub was last told about a turn, and the command under which it shows that turn."""

    has_ended: bool
    waiting: bool
    command: int | None


class _Mirror:
    """Receives one session's terminal turns and requests from its runtime, and passes them to the hub."""

    def __init__(self, hub_client: HubClient, watch: Watch) -> None:
        self._hub_client = hub_client
        self._watch = watch
        self._reported: dict[str, _ReportedTurn] = {}  # By the turn's id, the oldest first.
        self.directory = ""  # This is set once the directory has been checked.

    async def show(self, turn: PastTurn) -> None:
        await self._report(turn)

    async def ask(self, turn: PastTurn, request: Request) -> Answer:
        """Put a terminal turn's request to chat. If chat may not answer it, wait until the runtime cancels this."""
        command = None if wants_a_secret(request) else await self._report(turn)
        if not command:
            await self.show(replace(turn, waiting=True))
            return await asyncio.Future[Answer]()
        # The turn runs under no lease, so its request is sent like one that comes after a turn has ended.
        no_lease = Lease(self._watch.session, fence=0)
        asker = ApprovalAsker(Attempt(self._hub_client, Assignment("run", no_lease, self._watch.spec, command)))
        asker.turn_has_ended = True
        return await asker.ask(request)

    async def _report(self, turn: PastTurn) -> int | None:
        """Tell the hub about a turn if its state has changed. Return the command that shows it, if there is one."""
        ended_before_watch = bool(turn.ended_at and turn.ended_at < self._watch.since)
        if turn.is_from_chat or (ended_before_watch and not self._watch.turn):  # A followed turn's end is always told.
            return None
        has_ended = turn.ended_at is not None
        last = self._reported.get(turn.id)
        if last and (last.has_ended, last.waiting) == (has_ended, turn.waiting):
            return last.command
        await asyncio.to_thread(project_secrets.learn, self.directory)
        command = await self._hub_client.mirror(self._watch, turn)
        self._reported[turn.id] = _ReportedTurn(has_ended, turn.waiting, command)
        if len(self._reported) > _REMEMBERED_TURNS:
            del self._reported[next(iter(self._reported))]
        return command


class TerminalMirrors:
    """Runs one task for each session that the hub wants watched."""

    def __init__(self, hub_client: HubClient, sessions: SessionPool, tracker: TerminalTracker) -> None:
        self._hub_client = hub_client
        self._sessions = sessions
        self._tracker = tracker
        self._tasks: dict[Watch, asyncio.Task[None]] = {}

    @property
    def watches(self) -> tuple[Watch, ...]:
        return tuple(self._tasks)

    def set_watches(self, wanted: Sequence[Watch]) -> None:
        """Start the wanted watches that are not running, and stop all others."""
        for watch in self._tasks.keys() - wanted:
            self._tasks.pop(watch).cancel()
        for watch in set(wanted) - self._tasks.keys():
            self._tasks[watch] = asyncio.create_task(tasks.supervised("watching", partial(self._run, watch)))

    async def close(self) -> None:
        await tasks.cancel(self._tasks.values())

    async def _run(self, watch: Watch) -> None:
        mirror = _Mirror(self._hub_client, watch)
        if not watch.turn:
            await self._keep_watching(watch, mirror, mirror)
            return
        follower = TurnFollower(watch, mirror, self._tracker)
        async with asyncio.TaskGroup() as group:
            watching = group.create_task(self._keep_watching(watch, mirror, follower))
            await follower.run()
            watching.cancel()

    async def _keep_watching(self, watch: Watch, mirror: _Mirror, onlooker: Onlooker) -> None:
        reference = watch.spec.reference or ""
        hide_session(reference)
        while True:
            try:
                spec = await self._sessions.verify(watch.spec)
                mirror.directory = spec.directory
                await at_the_desk(self._sessions, watch.spec).watch(reference, onlooker)
                await asyncio.sleep(1)
            except (Blocked, AgentLost) as error:
                log.warning("a session cannot be watched", error=str(error))
                await asyncio.sleep(_RETRY_SECONDS)
