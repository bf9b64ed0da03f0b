"""Rejoin a turn in an app-server that an earlier relay started."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from runtimes.base import AgentLost, Event, Extras, Finished
from runtimes.codex.messages import Message, ServerRequest, Signal
from runtimes.codex.mode_session import release_from_mode
from runtimes.codex.records import PARSER
from runtimes.codex.records.responses import LoadedThreads
from runtimes.codex.run import Run
from runtimes.codex.server import AppServer
from runtimes.codex.session import CodexNote, CodexSession
from runtimes.jsonrpc import RpcError
from runtimes.keeper.keepers import Keepers
from runtimes.keeper.rejoining import RejoinedProcess, json_rpc_request, json_rpc_response, never_sent
from runtimes.records import Json
from runtimes.turns import COMPACTED, Turn

_STARTS = ("turn/start", "thread/compact/start")


class _RejoinedRun(Run):
    """A run that an earlier relay has started."""

    async def _start(self, method: str, params: Json) -> None:
        """Send nothing. The run's id comes with `turn/started`."""

    def _handle(self, message: Message) -> Finished | None:
        if message is Signal.NEVER_STARTED:
            raise AgentLost("it did not start the turn")
        return super()._handle(message)


class KeptCodexSession(CodexSession):
    """A session that has been rebuilt in the middle of a turn."""

    def __init__(self, process: RejoinedProcess, leave: Callable[[AppServer], Awaitable[None]]) -> None:
        note = PARSER.parse(CodexNote, process.note, "note")
        super().__init__(AppServer.of_earlier_relay(process), note.info, leave)
        self._process = process
        self._record = process.record
        self._earlier_commands, self._steered = note.earlier_commands, note.steered
        # The log lacks the starts of turns that began before this one, and a forced stop must wait for those too.
        self._server.running |= {thread: "" for thread in process.open_sessions.values() if thread != self._thread}

    def _receive(self, message: Message) -> bool:
        is_taken = super()._receive(message)
        if isinstance(message, ServerRequest) and not is_taken:  # no other client has this session
            message.respond(message.refusal)
        return is_taken

    async def follow(self, emit: Callable[[Event], None], interrupt: asyncio.Event, extras: Extras) -> Finished:
        try:
            return await self._catch_up(Turn(self._process.tag, emit, interrupt, extras))
        finally:
            self._record.close()

    async def _catch_up(self, turn: Turn) -> Finished:
        starts = [
            call
            for call in self._process.sent
            if call.get("method") in _STARTS and call["params"]["threadId"] == self._thread
        ]
        run = self._run = _RejoinedRun(self._server, self.info, turn)
        self._process.replay(json_rpc_request, json_rpc_response)
        if not starts:
            self._run = None
            raise never_sent()

        def notice_refusal(response: asyncio.Future[object]) -> None:
            if isinstance(response.exception(), RpcError):
                run.inbox.put_nowait(Signal.NEVER_STARTED)

        self._server.rpc.expect(starts[-1]["id"]).add_done_callback(notice_refusal)
        for _ in starts[:-1]:  # each of these runs ended with a plan, which has been settled
            earlier = Run(self._server, self.info, turn)
            earlier.inbox = run.inbox
            await earlier.wait_for_end()
        run.unread = list(self._steered)
        result, plan = await self._see_through(run, turn, "", {})
        if starts[-1]["method"] == "thread/compact/start":
            return COMPACTED if result.status == "completed" else result
        # A process that has ended cannot carry out the plan, which is then the answer.
        return result if self._process.ended else await self._settle_plans(turn, result, plan)


class KeptCodexModeSession(KeptCodexSession):
    """The same for a session in a mode. It gets its own settings back when it is released."""

    async def usable(self) -> bool:
        return False

    async def release(self) -> None:
        await release_from_mode(self._server, self._thread, super().release(), self._leave)


async def unload_idle(keepers: Keepers, title: str, only: str = "") -> None:
    """Close the sessions that an earlier relay had open beside its running turns, so that others can open them."""
    async for process in keepers.earlier_processes(title):
        server = AppServer.of_earlier_relay(process)
        try:
            with contextlib.suppress(AgentLost, RpcError):
                loaded = set((await server.fetch("thread/loaded/list", LoadedThreads)).data)
                for thread in loaded & {only} if only else loaded - set(process.open_sessions.values()):
                    if not (await server.read_thread(thread)).parent_thread_id:
                        await server.unload(thread)
        finally:
            await process.stop()
