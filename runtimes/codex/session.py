"""Run turns in a Codex session that the relay's own app-server has open."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import asdict, replace
from typing import Literal

from runtimes.base import (
    NO_EXTRAS,
    AgentLost,
    Answer,
    Blocked,
    Cause,
    Event,
    Extras,
    Finding,
    Finished,
    Noted,
    Request,
    SessionInfo,
    mark,
)
from runtimes.codex import catalogue, history
from runtimes.codex.messages import Message
from runtimes.codex.records.responses import BackgroundCommand, BackgroundCommands
from runtimes.codex.run import Run
from runtimes.codex.server import AppServer
from runtimes.jsonrpc import RpcError
from runtimes.process import AgentProcess, TurnRecord
from runtimes.records import Json, Record
from runtimes.turns import COMPACTED, Turn, base64_of

_NOT_APPROVED = "The plan was not approved, and the session stays in plan mode. Write what should change."


class CodexNote(Record):
    """What a later relay needs to rebuild a session in the middle of a turn."""

    info: SessionInfo
    earlier_commands: set[str]
    steered: list[str]  # what people have added to the latest run


class CodexSession:
    """An open Codex session. `leave` gives its server back when the session is released."""

    sees_images = True
    _RUN_CLASS = Run

    def __init__(self, server: AppServer, info: SessionInfo, leave: Callable[[AppServer], Awaitable[None]]) -> None:
        self.info = info
        self.warning = ""  # shown in the chat thread of the next turn
        self._server, self._leave = server, leave
        self._thread = info.reference
        self._login_failed = False
        self._run: Run | None = None
        self._record = TurnRecord()
        self._steered: list[str] = []
        self._last_run_id = ""
        self._earlier_commands: set[str] = set()  # earlier turns left these running, so an interrupt spares them
        server.listen(self._thread, self._receive)

    def _receive(self, message: Message) -> bool:
        if self._run:
            self._run.inbox.put_nowait(message)
        return bool(self._run)

    async def usable(self) -> bool:
        # A process is retired to pick up a new login. That is not worth ending this session's background work.
        return not self._login_failed and (self._server.usable or await self.has_background_work())

    async def ready(self) -> None:
        if await self._is_running(self._thread):
            raise Blocked(Cause.BUSY, "The session is busy with a turn that did not come from chat.")

    async def turn(
        self, prompt: str, tag: str, emit: Callable[[Event], None], interrupt: asyncio.Event, extras: Extras = NO_EXTRAS
    ) -> Finished:
        if isinstance(process := self._server.transport, AgentProcess):
            note = CodexNote(info=self.info, earlier_commands=self._earlier_commands, steered=[])
            self._record = process.begin_turn(tag, self._thread, note.model_dump(mode="json"))
            self._record.release_with({"id": tag, "method": "thread/unsubscribe", "params": {"threadId": self._thread}})
        try:
            return await self._take_turn(Turn(tag, emit, interrupt, extras), prompt)
        finally:
            self._record.close()

    async def _take_turn(self, turn: Turn, prompt: str) -> Finished:
        extras = turn.extras
        if self.warning:
            turn.emit(Noted(self.warning))
            self.warning = ""
        if extras.compact:
            result, _ = await self._follow(turn, "thread/compact/start")
            return COMPACTED if result.status == "completed" else result
        parts = [
            {"type": "image", "url": f"data:{image.media_type};base64,{base64_of(image)}"} for image in extras.images
        ]
        if extras.skill:
            parts += await catalogue.skill_input(self._server, self.info.directory, extras.skill)
        result, plan = await self._start(turn, prompt, parts, model=extras.model or None, effort=extras.effort or None)
        return await self._settle_plans(turn, result, plan)

    async def _settle_plans(self, turn: Turn, result: Finished, plan: str) -> Finished:
        while plan and turn.extras.ask and result.status == "completed":
            result, plan = await self._settle_plan(turn, plan)
        return result

    async def steer(self, text: str) -> Literal["joined", "ended", "unable"]:
        if not (self._run and await self._run.steer_for_a_person(text)):
            return "ended"
        self._steered.append(text)
        self._record.note(steered=self._steered)
        return "joined"

    async def _settle_plan(self, turn: Turn, plan: str) -> tuple[Finished, str]:
        """Ask a person about a plan, and act on the answer. Return the result and any new plan.

        Codex ends its turn with a plan. As in its terminal, the answer starts another turn.
        """
        self._record.await_end("run")  # The turn goes on until a person has answered.
        request = Request("plan", "to leave plan mode and carry out this plan", plan, "markdown", id=self._last_run_id)
        answer = await self._ask_about_plan(turn, request)
        if not answer:
            return Finished("completed", "The plan was settled at the terminal."), ""
        if turn.interrupt.is_set():
            return Finished("interrupted"), ""
        if not answer.allows and answer.text:
            return await self._start(turn, f"{mark(turn.tag)} Revise the plan: {answer.text}", [])
        if not answer.allows:
            return Finished("completed", _NOT_APPROVED), ""
        thread = await self._server.read_thread(self._thread)
        settings = {"model": thread.model, "reasoning_effort": thread.reasoning_effort}
        self.info = replace(self.info, permissions=self.info.permissions.replace("; plan mode", ""))
        self._record.note(info=asdict(self.info))
        approval = f"{mark(turn.tag)} The plan is approved. Implement it."
        return await self._start(turn, approval, [], collaborationMode={"mode": "default", "settings": settings})

    async def _ask_about_plan(self, turn: Turn, request: Request) -> Answer | None:
        return await turn.ask(request)

    async def _start(self, turn: Turn, text: str, attachments: list[Json], **settings: object) -> tuple[Finished, str]:
        parts = [{"type": "text", "text": text}, *attachments]
        return await self._follow(turn, "turn/start", input=parts, clientUserMessageId=turn.tag, **settings)

    async def _follow(self, turn: Turn, method: str, **params: object) -> tuple[Finished, str]:
        """Start a Codex turn with this call. Return its result, and the plan that it ended with."""
        if self._steered:
            self._steered = []
            self._record.note(steered=[])
        self._record.await_end("run", {"method": "turn/completed", "params": {"threadId": self._thread}})
        return await self._see_through(self._RUN_CLASS(self._server, self.info, turn), turn, method, params)

    async def _see_through(self, run: Run, turn: Turn, method: str, params: Json) -> tuple[Finished, str]:
        self._run = run
        try:
            result = await run.follow(method, **params)
        except asyncio.CancelledError:
            if turn.interrupt.is_set():  # its end was found in the history instead
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._end_commands(run), 2)
            raise
        finally:
            self._run = None
        self._last_run_id = run.id or ""
        self._login_failed = bool(result.problem and result.problem.cause is Cause.LOGIN)
        if run.stopping:
            await self._end_commands(run)
        else:
            self._earlier_commands |= run.open_items.keys()
        return result, run.plan

    def _was_started_by(self, run: Run | None, command_or_sub_agent: str) -> bool:
        return command_or_sub_agent not in self._earlier_commands

    async def _end_commands(self, run: Run | None) -> None:
        """End the run's shell commands and sub-agents, which Codex's own interrupt leaves running."""
        with contextlib.suppress(AgentLost, RpcError):
            for sub_agent in self._server.sub_agents(self._thread):
                if not self._was_started_by(run, sub_agent):
                    continue
                if turn := self._server.running.get(sub_agent):
                    self._server.rpc.send("turn/interrupt", {"threadId": sub_agent, "turnId": turn})
                self._server.rpc.send("thread/backgroundTerminals/clean", {"threadId": sub_agent})
            for command in await self._shell_commands():
                if self._was_started_by(run, command.item_id):
                    await self._server.call(
                        "thread/backgroundTerminals/terminate", threadId=self._thread, processId=command.process_id
                    )

    async def force_stop(self, patience: float) -> str:
        server = self._server
        server.retired = True
        own_threads = {self._thread} | server.sub_agents(self._thread)
        with contextlib.suppress(AgentLost, RpcError, TimeoutError):
            async with asyncio.timeout(patience):
                # A process that cannot answer this is of no use to the other sessions either.
                await server.rpc.call("thread/loaded/list", {}, timeout=2)
                await self._end_commands(self._run)
                while self._run and server.running.keys() - own_threads:
                    await asyncio.sleep(0.1)
        if not self._run:
            return "The agent ignored the interrupt until its shell commands were ended."
        others = len(server.running.keys() - own_threads)
        await server.transport.kill()
        cost = f" That also cut {others} other running turn(s) in the same process." if others else ""
        return f"The agent ignored the interrupt, so its process was ended.{cost}"

    async def look_up(self, tag: str) -> Finding:
        try:
            return await history.look_up(self._server, self._thread, tag, resumed=True)
        except RpcError as error:
            raise AgentLost(f"its history could not be read: {error}") from None

    async def has_background_work(self) -> bool:
        with contextlib.suppress(AgentLost, RpcError):
            for thread in {self._thread} | self._server.sub_agents(self._thread):
                if await self._is_running(thread):
                    return True
            return bool(await self._shell_commands())
        return False

    async def release(self) -> None:
        try:
            await self._server.unload(self._thread)
        except (AgentLost, RpcError):
            self._server.retired = True  # the process's exit then frees the session
        finally:
            self._server.forget(self._thread)
            await self._leave(self._server)

    async def _shell_commands(self) -> list[BackgroundCommand]:
        listed = await self._server.fetch("thread/backgroundTerminals/list", BackgroundCommands, threadId=self._thread)
        return listed.data

    async def _is_running(self, thread: str) -> bool:
        if thread not in self._server.running:
            return False
        # Ask Codex too, because the turn's end may have been lost.
        return (await self._server.read_thread(thread)).status.type == "active"
