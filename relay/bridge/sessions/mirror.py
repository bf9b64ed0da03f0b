"""Telling the hub of turns that are typed at the desk, for the bindings that watch."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import structlog

from relay.bridge.execution.approvals import ApprovalAsker, wants_a_secret
from relay.bridge.execution.attempt import Attempt
from relay.bridge.hub_client.client import HubClient
from relay.bridge.sessions.pool import SessionPool
from relay.bridge.terminal_calls import at_the_desk
from relay.bridge.workspace import project_secrets
from relay.common import tasks
from relay.common.redact import hide_session
from relay.protocol.messages import Assignment, Lease, Watch
from runtimes.base import MARK_START, AgentLost, Answer, Blocked, PastTurn, Request

log = structlog.get_logger()

_RETRY_SECONDS = 30
_REMEMBERED_TURNS = 100


class _Mirror:
    def __init__(self, hub_client: HubClient, watch: Watch) -> None:
        self._hub_client, self._watch = hub_client, watch
        self.directory = ""  # once it has been checked
        self._shown: dict[str, tuple[object, int | None]] = {}

    async def show(self, turn: PastTurn) -> None:
        await self._id_of(turn)

    async def _id_of(self, turn: PastTurn) -> int | None:
        if MARK_START in turn.prompt or (turn.ended_at or self._watch.since) < self._watch.since:
            return None
        state = (turn.ended_at is None, turn.waiting)
        if self._shown.get(turn.id, (None,))[0] != state:
            await asyncio.to_thread(project_secrets.learn, self.directory)
            self._shown = dict(list(self._shown.items())[-_REMEMBERED_TURNS:])
            self._shown[turn.id] = state, await self._hub_client.mirror(self._watch, turn)
        return self._shown[turn.id][1]

    async def ask(self, turn: PastTurn, request: Request) -> Answer:
        if wants_a_secret(request) or not (command := await self._id_of(turn)):
            await self.show(replace(turn, waiting=True))
            return await asyncio.Future[Answer]()  # it is the terminal's to answer
        asker = ApprovalAsker(
            Attempt(self._hub_client, Assignment("run", Lease(self._watch.session, 0), self._watch.spec, command))
        )
        asker.turn_has_ended = True  # so that it hangs on no lease
        return await asker.ask(request)


class TerminalMirrors:
    def __init__(self, hub_client: HubClient, sessions: SessionPool) -> None:
        self._hub_client, self._sessions = hub_client, sessions
        self._tasks: dict[Watch, asyncio.Task[None]] = {}

    @property
    def watches(self) -> tuple[Watch, ...]:
        return tuple(self._tasks)

    def set_watches(self, wanted: Sequence[Watch]) -> None:
        for watch in self._tasks.keys() - wanted:
            self._tasks.pop(watch).cancel()
        for watch in set(wanted) - self._tasks.keys():
            self._tasks[watch] = asyncio.create_task(tasks.supervised("watching", partial(self._run, watch)))

    async def close(self) -> None:
        await tasks.cancel(self._tasks.values())

    async def _run(self, watch: Watch) -> None:
        mirror, reference = _Mirror(self._hub_client, watch), watch.spec.reference or ""
        hide_session(reference)
        while True:
            try:
                mirror.directory = (await self._sessions.verify(watch.spec)).directory
                await at_the_desk(self._sessions, watch.spec).watch(reference, mirror)
                await asyncio.sleep(1)
            except (Blocked, AgentLost) as error:
                log.warning("a session cannot be watched", error=str(error))
                await asyncio.sleep(_RETRY_SECONDS)
