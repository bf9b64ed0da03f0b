"""A Codex session that the user's daemon has open, most likely for a terminal."""

import asyncio
from collections.abc import Awaitable, Callable

from runtimes.base import (
    Answer,
    Blocked,
    Cause,
    Event,
    Extras,
    Finding,
    Finished,
    MayBeRunning,
    NeverReceived,
    Request,
    SessionInfo,
)
from runtimes.codex.queued_run import REJOIN, QueuedRun, queued_under
from runtimes.codex.run import Run
from runtimes.codex.server import REQUEST, AppServer, Heard
from runtimes.codex.session import CodexSession
from runtimes.turns import Turn

_SECOND_LOOK_SECONDS = 1


class SharedCodexSession(CodexSession):
    _RUN = QueuedRun

    def __init__(self, server: AppServer, info: SessionInfo, leave: Callable[[AppServer], Awaitable[None]]) -> None:
        super().__init__(server, info, leave)
        self._open_requests: dict[object, Heard] = {}  # the daemon repeats them to whoever joins
        self._turn_began = asyncio.Event()

    def _hear(self, heard: Heard) -> bool:
        if heard.method == "turn/started" and heard.params["threadId"] == self._thread:
            self._turn_began.set()
        elif heard.method == REQUEST:
            self._open_requests[heard.params["requestId"]] = heard
        elif heard.method == "serverRequest/resolved":
            self._open_requests.pop(heard.params["requestId"], None)
        return super()._hear(heard)

    async def usable(self) -> bool:
        return False  # joining afresh is quick, and checks what the terminal has changed

    async def ready(self) -> None:
        status = (await self._server.call("thread/read", threadId=self._thread))["thread"]["status"]
        if status["type"] == "active":
            doing = "waiting for an answer there" if status["activeFlags"] else "running"
            raise Blocked(Cause.BUSY, f"A turn that was typed at the terminal is {doing}.")

    async def rejoin(
        self, tag: str, emit: Callable[[Event], None], interrupt: asyncio.Event, extras: Extras
    ) -> Finished:
        turn = Turn(tag, emit, interrupt, extras)
        return await self._through_plans(
            turn, *await self._follow(turn, REJOIN, requests=[*self._open_requests.values()])
        )

    async def look_up(self, tag: str) -> Finding:
        """For a moment a prompt is neither in the queue nor in the history."""
        for wait in (0, _SECOND_LOOK_SECONDS):
            await asyncio.sleep(wait)
            if await queued_under(self._server, self._thread, tag):
                return MayBeRunning()
            if not isinstance(finding := await super().look_up(tag), NeverReceived):
                return finding
        newest = await self._server.call("thread/turns/list", threadId=self._thread, itemsView="full", limit=1)
        starting = any(turn["status"] == "inProgress" and not turn["items"] for turn in newest["data"])
        return MayBeRunning() if starting else await super().look_up(tag)

    async def has_background_work(self) -> bool:
        return False  # it goes on in the daemon

    async def force_stop(self, patience: float) -> str:
        await self._end_commands(self._run)
        await self._leave(self._server)
        return "The agent ignored the interrupt. It runs in Codex's daemon, which the relay never ends."

    async def release(self) -> None:
        await self._leave(self._server)

    def _began_in(self, run: Run | None, command_or_sub_agent: str) -> bool:
        return isinstance(run, QueuedRun) and command_or_sub_agent in (*run.begun, *run.sub_agents.values())

    async def _ask(self, turn: Turn, request: Request) -> Answer | None:
        """The terminal offers the plan too, and answers by beginning a turn."""
        self._turn_began.clear()
        asking, overtaken = asyncio.create_task(turn.ask(request)), asyncio.create_task(self._turn_began.wait())
        try:
            await asyncio.wait([asking, overtaken], return_when=asyncio.FIRST_COMPLETED)
            return None if overtaken.done() else asking.result()
        finally:
            asking.cancel()
            overtaken.cancel()
