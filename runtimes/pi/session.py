"""A session that one `pi --mode rpc` has open."""

import asyncio
import contextlib
import itertools
from dataclasses import replace

from runtimes import transcript
from runtimes.base import (
    MARK_START,
    AgentLost,
    Alive,
    Blocked,
    Cause,
    Declined,
    Finding,
    Finished,
    OutputLost,
    Retrying,
    SessionInfo,
    mark,
)
from runtimes.pi import history, terminals
from runtimes.pi.folder import Folder
from runtimes.pi.history import Stored
from runtimes.process import AgentProcess, Json, Unreadable
from runtimes.session import ProcessSession, Turn
from runtimes.turns import cause_in

_DIALOGS = ("confirm", "select", "input", "editor")


class PiSession(ProcessSession):
    def __init__(self, process: AgentProcess, info: SessionInfo, folder: Folder, stored: Stored) -> None:
        super().__init__(process, info)
        self._folder, self._stored = folder, stored
        self._ids = map(str, itertools.count())
        self._calls: dict[str, asyncio.Future[Json]] = {}
        self._replies: list[list[Json]] = [[]]  # to our prompt, and to each that an extension added
        self._settled: asyncio.Future[Json] | None = None
        self._reader = asyncio.create_task(self._read())

    async def call(self, command: str, **fields: object) -> Json:
        self._calls[call_id := next(self._ids)] = asyncio.get_running_loop().create_future()
        self._process.send({"id": call_id, "type": command, **fields})
        try:
            return await self._unless_lost(self._calls[call_id], self._reader)
        finally:
            del self._calls[call_id]

    async def ready(self) -> None:
        await asyncio.to_thread(terminals.check_free, self._folder, self._stored)
        if await self._has_own_turn():
            raise Blocked(Cause.BUSY, "The session is busy with a turn that did not come from chat.")

    async def has_background_work(self) -> bool:
        with contextlib.suppress(AgentLost):
            return await self._has_own_turn() or await super().has_background_work()
        return False

    async def _has_own_turn(self) -> bool:
        """An extension can start one."""
        return bool((await self.call("get_state"))["data"]["isStreaming"])

    async def _run(self, turn: Turn, prompt: str) -> Finished:
        self._replies, self._settled = [[]], asyncio.get_running_loop().create_future()
        taken = await self.call("prompt", message=prompt)
        if not taken["success"]:
            return history.result_of([{"stopReason": "error", "errorMessage": taken["error"]}])
        if taken.get("data", {}).get("disposition") == "handled":
            return Finished("completed")  # an extension took it, and no run follows
        aborted = (await self._unless_lost(self._settled, self._reader)).get("aborted")
        results = [history.result_of(replies) for replies in self._replies if replies] or [Finished("completed")]
        answer = "\n\n".join(result.answer for result in results if result.answer)
        return Finished("interrupted", answer) if aborted else replace(results[-1], answer=answer)

    async def _ask_to_stop(self) -> None:
        await self.call("clear_queue")  # or what an extension queued would answer the next prompt
        await self.call("abort")

    async def _in_history(self, tag: str) -> Finding:
        return await asyncio.to_thread(self._stored.look_up, tag)

    async def _changed_elsewhere(self) -> bool:
        try:
            newest = await asyncio.to_thread(next, self._stored.links(), None)
        except Blocked:
            return True
        # pi answers with an error for an entry that it does not have.
        return bool(newest and not (await self.call("get_entries", since=newest.id))["success"])

    async def _turns_left_out(self, tag: str) -> int:
        return await asyncio.to_thread(transcript.turns_left_out, self._stored.links(), mark(tag))

    async def _read(self) -> None:
        async for message in self._process.messages():
            try:
                self._hear({} if isinstance(message, Unreadable) else message)
            except (LookupError, TypeError, AttributeError):
                self._emit(OutputLost())

    def _hear(self, message: Json) -> None:
        match message["type"]:
            case "response":  # some events repeat a call's id too
                if answer := self._calls.get(message.get("id", "")):
                    answer.set_result(message)
            case "agent_settled" if self._settled and not self._settled.done():
                self._settled.set_result(message)
            case "message_end" if message["message"]["role"] == "assistant":
                self._replies[-1].append(message["message"])
            case "message_end" if message["message"]["role"] == "user":
                self._replies += [[]] * (MARK_START not in transcript.text_of(message["message"]))
            case "auto_retry_start":
                error = message["errorMessage"]
                self._emit(Retrying(history.ADVICE.problem(cause_in(error), error)))
            case "extension_ui_request" if message["method"] in _DIALOGS:
                # Left open, it would hang the turn and any abort.
                self._process.send({"type": "extension_ui_response", "id": message["id"], "cancelled": True})
                asked = [message.get("title"), message.get("message"), *message.get("options", ())]
                self._emit(Declined("a question", "\n".join(filter(None, asked))))
            case _:
                self._emit(Alive())
