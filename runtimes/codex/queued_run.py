"""A turn in the daemon. `turn/start` would steer a turn that a terminal has just begun, so it goes by Codex's queue."""

import asyncio
import contextlib

from runtimes.base import MARK_START, AgentLost, Finished, Noted, SessionInfo
from runtimes.codex import history
from runtimes.codex.run import Run
from runtimes.codex.server import REQUEST, AppServer, Heard
from runtimes.jsonrpc import RpcError
from runtimes.process import Json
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
        self._queued: str | None = None
        self._is_compaction = False
        self._of_sub_agents: set[str] = set()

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
            self._queued = (await call("thread/queue/add", threadId=thread, **given))["queuedSubmission"]["id"]
        else:
            self._is_compaction = True
            await super()._begin(method, params)

    async def _rejoin(self) -> None:
        self._queued = await queued_under(self._server, self._info.reference, self._turn.tag)
        if not self._queued and (found := await history.find(self._server, self._info.reference, self._turn.tag)):
            self._id = (turn := found[0])["id"]
            self.begun = {item["id"]: item for item in turn["items"] if item.get("status") == "inProgress"}
            self._started.set()
            if turn["status"] != "inProgress":
                self.inbox.put_nowait(Heard("turn/completed", {"turn": turn}))

    async def _see_it_started(self) -> None:
        """Esc at the terminal stalls the queue, and a person there may take a prompt out of it."""
        thread, misses = self._info.reference, 0
        with contextlib.suppress(AgentLost, RpcError):
            while misses < _MOST_MISSES:
                await asyncio.sleep(_NUDGE_SECONDS)
                if self._id:
                    return
                if self._queued:
                    with contextlib.suppress(RpcError):  # another turn runs, or ours has just begun
                        method = "thread/queue/delete" if self.stopping else "thread/queue/start"
                        answer = await self._server.call(method, threadId=thread, queuedSubmissionId=self._queued)
                        if answer.get("deleted"):
                            break
                status = (await self._server.call("thread/read", threadId=thread))["thread"]["status"]
                misses = 0 if status["type"] == "active" else misses + 1
            self.inbox.put_nowait(_NEVER_STARTED)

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
        elif heard.method == "turn/started" and self._id and turn.get("rootTurnId") == self._id:
            self._of_sub_agents.add(turn["id"])
        if about := params.get("turnId") or turn.get("id"):
            if about != self._id and about not in self._of_sub_agents:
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
