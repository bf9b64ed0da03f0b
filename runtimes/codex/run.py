"""Following one of Codex's turns: its notifications, its requests and its end."""

import asyncio
import contextlib
from dataclasses import replace

from runtimes.base import AgentLost, Alive, Cause, Finished, OutputLost, Problem, Retrying, SessionInfo, Unread
from runtimes.codex import doing, history, requests
from runtimes.codex.server import ENDED, OUTPUT_LOST, REQUEST, UNREADABLE, AppServer, Heard
from runtimes.jsonrpc import RpcError
from runtimes.records import Json
from runtimes.transcript import text_of
from runtimes.turns import Turn

_INTERRUPT = Heard("relay/interrupt", {})
_UNREADABLE = Problem(
    Cause.OTHER, "Codex sent output that was malformed or too large to read. Ask again, for a shorter result."
)


class Run:
    def __init__(self, server: AppServer, info: SessionInfo, turn: Turn) -> None:
        self.inbox = asyncio.Queue[Heard]()  # events can overtake the answer that names their turn, so they wait here
        self.stopping = False
        self.begun: dict[str, Json] = {}  # items that have not completed
        self.plan = ""
        self._server, self._info, self._turn = server, info, turn
        self._id: str | None = None
        self._started, self._unreadable, self._over = asyncio.Event(), False, False
        self._said: dict[str, Json] = {}
        self._unread: list[str] = []
        self._totals: dict[str, Json] = {}
        self._asking: dict[object, asyncio.Task[None]] = {}

    async def follow(self, method: str, **params: object) -> Finished:
        interrupted = asyncio.create_task(self._turn.interrupt.wait())
        interrupted.add_done_callback(lambda _: self.inbox.put_nowait(_INTERRUPT))
        try:
            try:
                await self._begin(method, params)
            except RpcError as error:
                return history.result_of({"status": "failed", "error": {"message": str(error)}}, [])
            return await self._to_its_end()
        finally:
            self._over = True
            self._started.set()
            for task in (interrupted, *self._asking.values()):
                task.cancel()
            while not self.inbox.empty():
                self._abandon(self.inbox.get_nowait())

    async def _begin(self, method: str, params: Json) -> None:
        start = await self._server.call(method, threadId=self._info.reference, **params)
        self._id = start.get("turn", {}).get("id")  # a compaction's is known only from its start

    def _abandon(self, heard: Heard) -> None:
        heard.respond(requests.REFUSALS.get(heard.params.get("method", "")))

    async def steer_for_a_person(self, text: str) -> bool:
        """Codex holds the text until its next call of the model, and drops it if the turn ends first."""
        self._unread.append(text)  # first, since its item can overtake the call's answer
        is_taken = await self.steer(text)
        if not is_taken and text in self._unread:
            self._unread.remove(text)
        return is_taken

    async def steer(self, text: str) -> bool:
        await self._started.wait()
        with contextlib.suppress(RpcError):
            if not (self._over or self.stopping):
                given = [{"type": "text", "text": text}]
                await self._server.call(
                    "turn/steer", threadId=self._info.reference, expectedTurnId=self._id, input=given
                )
                return True
        return False

    async def _to_its_end(self) -> Finished:
        asked_to_stop = False
        while (heard := await self.inbox.get()).method != ENDED:
            try:
                if result := self._hear(heard):
                    return result
            except (LookupError, TypeError, AttributeError):
                self.stopping = self._unreadable = True
                self._turn.emit(OutputLost())
            # Codex rejects an interrupt before the turn's start, and never answers a second one.
            if self.stopping and self._started.is_set() and not asked_to_stop:
                asked_to_stop = True
                self._server.rpc.send("turn/interrupt", {"threadId": self._info.reference, "turnId": self._id})
        raise self._server.rpc.loss()

    def _hear(self, heard: Heard) -> Finished | None:
        method, params, emit = heard.method, heard.params, self._turn.emit
        if method == "turn/started" and params["threadId"] == self._info.reference:
            self._id = self._id or params["turn"]["id"]
        ours = bool(self._id) and self._id in (params.get("turnId"), params.get("turn", {}).get("id"))
        if heard is _INTERRUPT or method == UNREADABLE:
            self.stopping, self._unreadable = True, self._unreadable or method == UNREADABLE
        elif method == REQUEST:
            self._asking[params["requestId"]] = asyncio.create_task(self._answer(heard, dict(self.begun)))
        elif method == "serverRequest/resolved" and params["requestId"] in self._asking:
            self._asking.pop(params["requestId"]).cancel()
        elif method == OUTPUT_LOST:
            emit(OutputLost())
        elif method == "error" and params.get("willRetry"):
            emit(Retrying(history.problem_of(params["error"])))
        elif method == "thread/tokenUsage/updated":
            self._count(params, ours=ours)
        elif method in ("item/started", "item/completed"):
            self._note_item(params["item"], done=method == "item/completed", ours=ours)
        elif method == "turn/completed" and ours:
            return self._result(params["turn"])
        if ours:
            self._started.set()
        if method.startswith(("item/", "turn/")):  # retrying an unreachable model is no sign of life
            for event in (Alive(), *doing.events_of(method, params, ours=ours)):
                emit(event)
        return None

    def _note_item(self, item: Json, *, done: bool, ours: bool) -> None:
        self.begun[item["id"]] = item
        if item["type"] == "userMessage" and done and (text := text_of(item)) in self._unread:
            self._unread.remove(text)
        if done:
            del self.begun[item["id"]]
            if ours and item["type"] in ("agentMessage", "plan"):
                self._said[item["id"]] = item

    def _count(self, params: Json, *, ours: bool) -> None:
        """Codex repeats its last figures, at a resume and whenever the quota changes."""
        thread, figures = params["threadId"], params["tokenUsage"]
        if (ours or thread != self._info.reference) and figures != self._totals.get(thread):
            usage = doing.usage_of(figures, self._server.quota)
            self._turn.emit(usage if ours else replace(usage, context_used=None, context_size=None))
        self._totals[thread] = figures

    def _result(self, turn: Json) -> Finished:
        for text in self._unread:
            self._turn.emit(Unread(text))
        if self._unreadable:
            return Finished("failed", problem=_UNREADABLE)
        items = (self._said | {item["id"]: item for item in turn["items"]}).values()
        self.plan = "\n\n".join(item["text"] for item in items if item["type"] == "plan")
        return history.result_of(turn, items)

    async def _answer(self, heard: Heard, items: dict[str, Json]) -> None:
        try:
            result, answer = await requests.put(self._turn, heard.params, items, self._info.directory)
            if reason := self._turn.reason(answer):
                await self.steer(reason)
        except (LookupError, TypeError, AttributeError, AgentLost, asyncio.CancelledError):
            self._abandon(heard)
        else:
            heard.respond(result)
