"""A Codex session that our app-server has open."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import replace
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
from runtimes.codex.run import Run
from runtimes.codex.server import AppServer, Heard
from runtimes.jsonrpc import RpcError
from runtimes.records import Json
from runtimes.turns import COMPACTED, Turn, base64_of

_NOT_APPROVED = "The plan was not approved, and the session stays in plan mode. Write what should change."


class CodexSession:
    sees_images = True
    _RUN = Run

    def __init__(self, server: AppServer, info: SessionInfo, leave: Callable[[AppServer], Awaitable[None]]) -> None:
        self.info = info
        self.news = ""  # for the next turn's thread
        self._server, self._leave = server, leave
        self._thread = info.reference
        self._login_failed = False
        self._run: Run | None = None
        self._earlier_commands: set[str] = set()  # left running by earlier turns; an interrupt spares them
        server.listen(self._thread, self._hear)

    def _hear(self, heard: Heard) -> bool:
        if self._run:
            self._run.inbox.put_nowait(heard)
        return bool(self._run)

    async def usable(self) -> bool:
        # A process is retired for the sake of a fresh login, which is not worth this session's background work.
        return not self._login_failed and (self._server.usable or await self.has_background_work())

    async def ready(self) -> None:
        if await self._is_running(self._thread):
            raise Blocked(Cause.BUSY, "The session is busy with a turn that did not come from chat.")

    async def turn(
        self, prompt: str, tag: str, emit: Callable[[Event], None], interrupt: asyncio.Event, extras: Extras = NO_EXTRAS
    ) -> Finished:
        turn = Turn(tag, emit, interrupt, extras)
        if self.news:
            emit(Noted(self.news))
            self.news = ""
        if extras.compact:
            result, _ = await self._follow(turn, "thread/compact/start")
            return COMPACTED if result.status == "completed" else result
        given = [{"type": "image", "url": f"data:{each.media_type};base64,{base64_of(each)}"} for each in extras.images]
        if extras.skill:
            given += await catalogue.skill_input(self._server, self.info.directory, extras.skill)
        settings = {"model": extras.model or None, "effort": extras.effort or None}
        return await self._through_plans(turn, *await self._start(turn, prompt, given, **settings))

    async def _through_plans(self, turn: Turn, result: Finished, plan: str) -> Finished:
        while plan and turn.extras.ask and result.status == "completed":
            result, plan = await self._settle_plan(turn, plan)
        return result

    async def steer(self, text: str) -> Literal["joined", "ended", "unable"]:
        return "joined" if self._run and await self._run.steer_for_a_person(text) else "ended"

    async def _settle_plan(self, turn: Turn, plan: str) -> tuple[Finished, str]:
        """Codex ends its turn with a plan. As in its terminal, the answer to that begins another."""
        answer = await self._ask(turn, Request("plan", "to leave plan mode and carry out this plan", plan, "markdown"))
        if not answer:
            return Finished("completed", "The plan was settled at the terminal."), ""
        if turn.interrupt.is_set():
            return Finished("interrupted"), ""
        if not answer.allows:
            revision = f"{mark(turn.tag)} Revise the plan: {answer.text}"
            return await self._start(turn, revision, []) if answer.text else (Finished("completed", _NOT_APPROVED), "")
        thread = (await self._server.call("thread/read", threadId=self._thread))["thread"]
        settings = {"model": thread["model"], "reasoning_effort": thread.get("reasoningEffort")}
        self.info = replace(self.info, permissions=self.info.permissions.replace("; plan mode", ""))
        approval = f"{mark(turn.tag)} The plan is approved. Implement it."
        return await self._start(turn, approval, [], collaborationMode={"mode": "default", "settings": settings})

    async def _ask(self, turn: Turn, request: Request) -> Answer | None:
        return await turn.ask(request)

    async def _start(self, turn: Turn, text: str, more: list[Json], **settings: object) -> tuple[Finished, str]:
        given = [{"type": "text", "text": text}, *more]
        return await self._follow(turn, "turn/start", input=given, clientUserMessageId=turn.tag, **settings)

    async def _follow(self, turn: Turn, method: str, **params: object) -> tuple[Finished, str]:
        """And the plan that it ended with."""
        run = self._run = self._RUN(self._server, self.info, turn)
        try:
            result = await run.follow(method, **params)
        except asyncio.CancelledError:
            if turn.interrupt.is_set():  # its end was found in the history instead
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._end_commands(run), 2)
            raise
        finally:
            self._run = None
        self._login_failed = bool(result.problem and result.problem.cause is Cause.LOGIN)
        if run.stopping:
            await self._end_commands(run)
        else:
            self._earlier_commands |= run.begun.keys()
        return result, run.plan

    def _began_in(self, run: Run | None, command_or_sub_agent: str) -> bool:
        return command_or_sub_agent not in self._earlier_commands

    async def _end_commands(self, run: Run | None) -> None:
        """Codex's own interrupt leaves shell commands and sub-agents running."""
        with contextlib.suppress(AgentLost, RpcError):
            for sub_agent in (each for each in self._server.sub_agents(self._thread) if self._began_in(run, each)):
                if turn := self._server.running.get(sub_agent):
                    self._server.rpc.send("turn/interrupt", {"threadId": sub_agent, "turnId": turn})
                self._server.rpc.send("thread/backgroundTerminals/clean", {"threadId": sub_agent})
            for command in await self._shell_commands():
                if self._began_in(run, command["itemId"]):
                    await self._server.call(
                        "thread/backgroundTerminals/terminate", threadId=self._thread, processId=command["processId"]
                    )

    async def force_stop(self, patience: float) -> str:
        server = self._server
        server.retired = True
        mine = {self._thread} | server.sub_agents(self._thread)
        with contextlib.suppress(AgentLost, RpcError, TimeoutError):
            async with asyncio.timeout(patience):
                # A process that cannot answer this is of no use to the other sessions either.
                await server.rpc.call("thread/loaded/list", {}, timeout=2)
                await self._end_commands(self._run)
                while self._run and server.running.keys() - mine:
                    await asyncio.sleep(0.1)
        if not self._run:
            return "The agent ignored the interrupt until its shell commands were ended."
        others = len(server.running.keys() - mine)
        await server.process.kill()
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
            self._server.retired = True  # then its exit frees the session
        finally:
            self._server.forget(self._thread)
            await self._leave(self._server)

    async def _shell_commands(self) -> list[Json]:
        return list((await self._server.call("thread/backgroundTerminals/list", threadId=self._thread))["data"])

    async def _is_running(self, thread: str) -> bool:
        if thread not in self._server.running:
            return False
        # Ask as well, since the turn's end may have been lost.
        return bool((await self._server.call("thread/read", threadId=thread))["thread"]["status"]["type"] == "active")
