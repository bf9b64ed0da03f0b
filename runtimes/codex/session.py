"""A Codex session that our app-server has open."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from runtimes.base import (
    AgentLost,
    Alive,
    Blocked,
    Cause,
    Event,
    Finding,
    Finished,
    OutputLost,
    Problem,
    Retrying,
    SessionInfo,
)
from runtimes.codex import history, requests
from runtimes.codex.server import ENDED, OUTPUT_LOST, REQUEST, UNREADABLE, AppServer, Heard
from runtimes.jsonrpc import RpcError
from runtimes.process import Json

_INTERRUPT = Heard("relay/interrupt", {})
_UNREADABLE = Problem(
    Cause.OTHER, "Codex sent output that was malformed or too large to read. Ask again, for a shorter result."
)


@dataclass
class _Turn:
    id: str
    emit: Callable[[Event], None]
    started: bool = False
    stopping: bool = False
    unreadable: bool = False
    begun: dict[str, Json] = field(default_factory=dict)  # items that have not completed
    said: dict[str, Json] = field(default_factory=dict)

    def hear(self, heard: Heard) -> Finished | None:
        params = heard.params
        ours = self.id in (params.get("turnId"), params.get("turn", {}).get("id"))
        if heard is _INTERRUPT:
            self.stopping = True
        elif heard.method == REQUEST:
            self.emit(requests.describe(params, self.begun))
        elif heard.method == OUTPUT_LOST:
            self.emit(OutputLost())
        elif heard.method == "error" and params.get("willRetry"):
            self.emit(Retrying(history.problem_of(params["error"])))
        elif heard.method == UNREADABLE:
            self.stopping = self.unreadable = True
        elif heard.method == "item/started":
            self.begun[params["item"]["id"]] = params["item"]
        elif heard.method == "item/completed":
            item = params["item"]
            self.begun.pop(item["id"], None)
            if ours and item["type"] in ("agentMessage", "plan"):
                self.said[item["id"]] = item
        elif heard.method == "turn/completed" and ours:
            if self.unreadable:
                return Finished("failed", problem=_UNREADABLE)
            items = self.said | {item["id"]: item for item in params["turn"]["items"]}
            return history.result_of(params["turn"], items.values())
        self.started |= ours
        if heard.method.startswith(("item/", "turn/")):  # retrying an unreachable model is no sign of life
            self.emit(Alive())
        return None


class CodexSession:
    def __init__(self, server: AppServer, info: SessionInfo, leave: Callable[[AppServer], Awaitable[None]]) -> None:
        self.info = info
        self._server, self._leave = server, leave
        self._thread = info.reference
        self._login_failed = False
        self._inbox: asyncio.Queue[Heard] | None = None
        self._earlier_commands: set[str] = set()  # left running by earlier turns; an interrupt spares them
        server.listen(self._thread, lambda heard: self._inbox.put_nowait(heard) if self._inbox else None)

    async def usable(self) -> bool:
        # A process is retired for the sake of a fresh login, which is not worth this session's background work.
        return not self._login_failed and (self._server.usable or await self.has_background_work())

    async def ready(self) -> None:
        if await self._is_running(self._thread):
            raise Blocked(Cause.BUSY, "The session is busy with a turn that did not come from chat.")

    async def turn(self, prompt: str, tag: str, emit: Callable[[Event], None], interrupt: asyncio.Event) -> Finished:
        # Events can overtake the answer that names their turn, so they wait here.
        inbox = self._inbox = asyncio.Queue[Heard]()
        interrupted = asyncio.create_task(interrupt.wait())
        interrupted.add_done_callback(lambda _: inbox.put_nowait(_INTERRUPT))
        try:
            text = [{"type": "text", "text": prompt}]
            try:
                start = await self._server.call(
                    "turn/start", threadId=self._thread, input=text, clientUserMessageId=tag
                )
            except RpcError as error:
                return history.result_of({"status": "failed", "error": {"message": str(error)}}, [])
            turn = _Turn(start["turn"]["id"], emit)
            result = await self._follow(turn, inbox)
        except asyncio.CancelledError:
            if interrupt.is_set():  # its end was found in the history instead
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._end_commands(), 2)
            raise
        finally:
            interrupted.cancel()
            self._inbox = None
        self._login_failed = bool(result.problem and result.problem.cause is Cause.LOGIN)
        if turn.stopping:
            await self._end_commands()
        else:
            self._earlier_commands |= turn.begun.keys()
        return result

    async def _follow(self, turn: _Turn, inbox: asyncio.Queue[Heard]) -> Finished:
        asked_to_stop = False
        while (heard := await inbox.get()).method != ENDED:
            try:
                if result := turn.hear(heard):
                    return result
            except (LookupError, TypeError, AttributeError):
                turn.stopping = turn.unreadable = True
                turn.emit(OutputLost())
            # Codex rejects an interrupt before the turn's start, and never answers a second one.
            if turn.stopping and turn.started and not asked_to_stop:
                asked_to_stop = True
                self._server.rpc.send("turn/interrupt", {"threadId": self._thread, "turnId": turn.id})
        raise self._server.rpc.loss()

    async def _end_commands(self) -> None:
        """Codex's own interrupt leaves shell commands and sub-agents running."""
        with contextlib.suppress(AgentLost, RpcError):
            for sub_agent in self._server.sub_agents(self._thread):
                if turn := self._server.running.get(sub_agent):
                    self._server.rpc.send("turn/interrupt", {"threadId": sub_agent, "turnId": turn})
                self._server.rpc.send("thread/backgroundTerminals/clean", {"threadId": sub_agent})
            for command in await self._shell_commands():
                if command["itemId"] not in self._earlier_commands:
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
                await self._end_commands()
                while self._inbox and server.running.keys() - mine:
                    await asyncio.sleep(0.1)
        if not self._inbox:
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
