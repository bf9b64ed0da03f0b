"""A turn in the daemon. `turn/start` would steer a turn that a terminal has just begun, so it goes by Codex's queue."""

import asyncio
import contextlib

from runtimes.base import MARK_START, AgentLost, Finished, Noted, SessionInfo
from runtimes.codex import history
from runtimes.codex.run import Run
from runtimes.codex.server import REQUEST, AppServer, Heard
from runtimes.jsonrpc import RpcError
from runtimes.records import Json
from runtimes.turns import Turn

REJOIN = "relay/rejoin"
_NEVER_STARTED = Heard("relay/neverStarted", {})
_NUDGE_SECONDS, _MOST_MISSES = 1, 5
_JOINED = Noted("Something that was typed at the terminal has joined this turn, so the answer may be to both.")


async def queued_under(server: AppServer, thread: str, tag: str) -> str | None:
    queued = (await server.call("thread/queue/list", threadId=thread, limit=100))["data"]
    return next((each["id"] for each in queued if each["clientUserMessageId"] == tag), None)


class QueuedRun(Run):
    def __init__(self, server: AppServer, info: SessionInfo, turn: Turn) -> None:
        super().__init__(server, info, turn)
        self._is_compaction = False
        self.sub_agents: dict[str, str] = {}  # turn id -> thread id

    async def follow(self, method: str, **params: object) -> Finished:
        starting = asyncio.create_task(self._see_it_started())
        try:
            return await super().follow(method, **params)
        finally:
            starting.cancel()

    async def _begin(self, method: str, params: Json) -> None:
        thread, call = self._info.reference, self._server.call
        if method == REJOIN:
            for request in params["requests"]:
                self.inbox.put_nowait(request)
            await self._rejoin()
        elif method == "turn/start":
            given = {name: params.pop(name) for name in ("input", "clientUserMessageId")}
            if settings := {name: value for name, value in params.items() if value}:
                await call("thread/settings/update", threadId=thread, **settings)
            await call("thread/queue/add", threadId=thread, **given)
        else:
            self._is_compaction = True
            await super()._begin(method, params)

    async def _rejoin(self) -> None:
        queued = await queued_under(self._server, self._info.reference, self._turn.tag)
        if not queued and (found := await history.find(self._server, self._info.reference, self._turn.tag)):
            self._id = (turn := found[0])["id"]
            self.begun = {item["id"]: item for item in turn["items"] if item.get("status") == "inProgress"}
            self._started.set()
            if turn["status"] != "inProgress":
                self.inbox.put_nowait(Heard("turn/completed", {"turn": turn}))

    async def _see_it_started(self) -> None:
        """Esc at the terminal stalls the queue, and a person there may take a prompt out of it."""
        misses = 0
        with contextlib.suppress(AgentLost):
            while True:
                await asyncio.sleep(_NUDGE_SECONDS)
                if self._id:
                    return
                with contextlib.suppress(RpcError):
                    misses = 0 if await self._is_active() else misses + 1
                    if await self._nudge(give_up=self.stopping or misses >= _MOST_MISSES) or misses > _MOST_MISSES:
                        self.inbox.put_nowait(_NEVER_STARTED)
                        return

    async def _is_active(self) -> bool:
        thread = (await self._server.call("thread/read", threadId=self._info.reference))["thread"]
        return bool(thread["status"]["type"] == "active")

    async def _nudge(self, *, give_up: bool) -> bool:
        """Whether the prompt has been taken out of the queue."""
        thread = self._info.reference
        if not (queued := await queued_under(self._server, thread, self._turn.tag)):
            return False
        method = "thread/queue/delete" if give_up else "thread/queue/start"
        return bool((await self._server.call(method, threadId=thread, queuedSubmissionId=queued)).get("deleted"))

    def _hear(self, heard: Heard) -> Finished | None:
        if heard is _NEVER_STARTED:
            return None if self._id else Finished("interrupted")
        params, turn = heard.params, heard.params.get("turn", {})
        item = params["item"] if heard.method == "item/started" else {}
        is_ours = (
            item.get("type") == "contextCompaction" if self._is_compaction else item.get("clientId") == self._turn.tag
        )
        if is_ours and not self._id:
            self._id = params["turnId"]
        elif heard.method == "turn/started" and self._id and turn.get("rootTurnId") == self._id != turn["id"]:
            self.sub_agents[turn["id"]] = params["threadId"]
        if about := params.get("turnId") or turn.get("id"):
            if about != self._id and about not in self.sub_agents:
                return None
        elif heard.method == REQUEST and not (self._id and params["threadId"] == self._info.reference):
            return None
        if item.get("type") == "userMessage" and about == self._id and not _is_from_chat(item):
            self._turn.emit(_JOINED)
        return super()._hear(heard)

    def _abandon(self, heard: Heard) -> None:
        """The terminal can still answer it, and so can the relay after a restart."""


def _is_from_chat(message: Json) -> bool:
    return any(MARK_START in part.get("text", "") for part in message["content"])
