"""Run turns in a Codex session that the user's daemon has open, most likely for a terminal."""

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
from runtimes.codex.messages import Message, ServerRequest
from runtimes.codex.queued_run import REJOIN, QueuedRun, find_in_queue
from runtimes.codex.records.items import FileChange, Item
from runtimes.codex.records.notifications import ItemCompleted, ItemStarted, RequestResolved, TurnStarted
from runtimes.codex.records.responses import JoinedThread, TurnPage
from runtimes.codex.run import Run
from runtimes.codex.server import AppServer
from runtimes.codex.session import CodexSession
from runtimes.jsonrpc import RequestId
from runtimes.turns import Turn

_LOOK_AGAIN_SECONDS = 1


class SharedCodexSession(CodexSession):
    """An open Codex session that a terminal uses too."""

    _RUN_CLASS = QueuedRun

    def __init__(self, server: AppServer, info: SessionInfo, leave: Callable[[AppServer], Awaitable[None]]) -> None:
        super().__init__(server, info, leave)
        self._open_requests: dict[RequestId, ServerRequest] = {}  # the daemon repeats them to whoever joins
        self._turn_started = asyncio.Event()
        self._open_changes: dict[str, Item] = {}  # a request to change files does not itself say what changes

    async def join(self, **overrides: object) -> JoinedThread:
        """Subscribe to the session in the daemon, and return its settings."""
        joined = await self._server.join(self._thread, **overrides)
        self._open_changes |= {key: item for key, item in joined.open_items.items() if isinstance(item, FileChange)}
        return joined

    def _receive(self, message: Message) -> bool:
        if isinstance(message, TurnStarted) and message.thread_id == self._thread:
            self._turn_started.set()
        elif isinstance(message, ServerRequest):
            self._open_requests[message.id] = message
        elif isinstance(message, ItemStarted) and isinstance(message.item, FileChange):
            self._open_changes[message.item.id] = message.item
        elif isinstance(message, ItemCompleted):
            self._open_changes.pop(message.item.id, None)
        elif isinstance(message, RequestResolved):
            self._open_requests.pop(message.request_id, None)
        return super()._receive(message)

    async def usable(self) -> bool:
        return False  # joining again is quick, and checks what the terminal has changed

    async def ready(self) -> None:
        status = (await self._server.read_thread(self._thread)).status
        if status.type == "active":
            state = "waiting for an answer there" if status.active_flags else "running"
            raise Blocked(Cause.BUSY, f"A turn that was typed at the terminal is {state}.")

    async def rejoin(
        self, tag: str, emit: Callable[[Event], None], interrupt: asyncio.Event, extras: Extras
    ) -> Finished:
        turn = Turn(tag, emit, interrupt, extras)
        requests = list(self._open_requests.values())
        result, plan = await self._follow(turn, REJOIN, requests=requests, changes=dict(self._open_changes))
        return await self._settle_plans(turn, result, plan)

    async def look_up(self, tag: str) -> Finding:
        """Look up the turn more than once, because for a moment a prompt is in neither the queue nor the history."""
        for wait in (0, _LOOK_AGAIN_SECONDS):
            await asyncio.sleep(wait)
            if await find_in_queue(self._server, self._thread, tag):
                return MayBeRunning()
            finding = await super().look_up(tag)
            if not isinstance(finding, NeverReceived):
                return finding
        newest = await self._server.fetch(
            "thread/turns/list", TurnPage, threadId=self._thread, itemsView="full", limit=1
        )
        starting = any(turn.status == "inProgress" and not turn.items for turn in newest.data)
        return MayBeRunning() if starting else await super().look_up(tag)

    async def has_background_work(self) -> bool:
        return False  # any such work goes on in the daemon

    async def force_stop(self, patience: float) -> str:
        await self._end_commands(self._run)
        await self._leave(self._server)
        return "The agent ignored the interrupt. It runs in Codex's daemon, which the relay never ends."

    async def release(self) -> None:
        await self._leave(self._server)

    def _was_started_by(self, run: Run | None, command_or_sub_agent: str) -> bool:
        return isinstance(run, QueuedRun) and command_or_sub_agent in (*run.open_items, *run.sub_agents.values())

    async def _ask_about_plan(self, turn: Turn, request: Request) -> Answer | None:
        """Ask in chat. Return None if the terminal, which shows the plan too, answers first by starting a turn."""
        self._turn_started.clear()
        asking = asyncio.create_task(turn.ask(request))
        overtaken = asyncio.create_task(self._turn_started.wait())
        try:
            await asyncio.wait([asking, overtaken], return_when=asyncio.FIRST_COMPLETED)
            return None if overtaken.done() else asking.result()
        finally:
            asking.cancel()
            overtaken.cancel()
