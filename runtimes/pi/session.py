"""A session that one `pi --mode rpc` has open."""

import asyncio
import contextlib
import itertools
from dataclasses import replace
from typing import Literal

from runtimes import transcript
from runtimes.base import (
    MARK_START,
    AgentLost,
    Alive,
    Blocked,
    Cause,
    Changed,
    Extras,
    Finding,
    Finished,
    OutputLost,
    Ran,
    Retrying,
    SessionInfo,
    Step,
    Unread,
    Usage,
    Words,
    mark,
)
from runtimes.pi import dialogs, history, options
from runtimes.pi.history import Stored
from runtimes.pi.terminals import Terminals
from runtimes.process import AgentProcess, Unreadable
from runtimes.records import Json
from runtimes.session import ProcessSession
from runtimes.turns import COMPACTED, Turn, base64_of, cause_in, step_of


class PiSession(ProcessSession):
    def __init__(self, process: AgentProcess, info: SessionInfo, terminals: Terminals, stored: Stored | None) -> None:
        """With no `stored`, it serves only to probe or to list."""
        super().__init__(process, info)
        self._terminals, self._stored = terminals, stored
        self._restrictions = (
            options.RESTRICTIONS.read(stored.id) if stored else {}
        )  # which its process was started with
        self.pid = process.pid
        self._ids = map(str, itertools.count())
        self._calls: dict[str, asyncio.Future[Json]] = {}
        self._replies: list[list[Json]] = [[]]  # to our prompt, and to each that an extension added
        self._settled: asyncio.Future[Json] | None = None
        self._steering, self._open_to_steering = asyncio.Lock(), False
        self._steered: set[str] = set()  # by a person
        self._tools: dict[str, Json] = {}  # call -> path
        self._model: Json = {}
        self._reader = asyncio.create_task(self._read())

    async def call(self, command: str, **fields: object) -> Json:
        self._calls[call_id := next(self._ids)] = asyncio.get_running_loop().create_future()
        self._process.send({"id": call_id, "type": command, **fields})
        try:
            return await self._wait_unless_lost(self._calls[call_id], self._reader)
        finally:
            del self._calls[call_id]

    async def ready(self) -> None:
        assert self._stored
        await self._terminals.check_free(self._stored)
        if await self._has_own_turn():
            raise Blocked(Cause.BUSY, "The session is busy with a turn that did not come from chat.")

    async def has_background_work(self) -> bool:
        with contextlib.suppress(AgentLost):
            return await self._has_own_turn() or await super().has_background_work()
        return False

    async def _has_own_turn(self) -> bool:
        """An extension can start one."""
        return bool((await self.call("get_state"))["data"]["isStreaming"])

    async def look_at_model(self) -> Json:
        """Returns pi's state."""
        state: Json = (await self.call("get_state")).get("data", {})
        self._model = state.get("model") or {}
        self.sees_images = "image" in self._model.get("input", ())
        return state

    async def steer(self, text: str) -> Literal["joined", "ended", "unable"]:
        async with self._steering:
            if not self._open_to_steering:
                return "ended"
            taken = await self.call("prompt", message=text, streamingBehavior="steer")
            self._steered.add(text)
        return "joined" if taken["success"] else "ended"

    async def _choose(self, extras: Extras) -> Json | None:
        """pi's refusal, if there is one."""
        provider, _, model = extras.model.partition("/")
        if extras.model and (provider, model) != (self._model.get("provider"), self._model.get("id")):
            if not (chosen := await self.call("set_model", provider=provider, modelId=model))["success"]:
                return chosen
            await self.look_at_model()
        if extras.effort:
            await self.call("set_thinking_level", level=extras.effort)
        return None

    async def _compact(self) -> Finished:
        if not (done := await self.call("compact"))["success"]:
            return history.refused(done)
        self._count(done["data"].get("usage"))
        self._emit(
            Usage(context_used=done["data"].get("estimatedTokensAfter"), context_size=self._model.get("contextWindow"))
        )
        return COMPACTED

    async def _run(self, turn: Turn, prompt: str) -> Finished:
        extras = turn.extras
        async with self._steering:
            if refusal := await self._choose(extras):
                return history.refused(refusal)
            if extras.compact:
                return await self._compact()
            self._replies, self._settled = [[]], asyncio.get_running_loop().create_future()
            images = [{"type": "image", "data": base64_of(each), "mimeType": each.media_type} for each in extras.images]
            taken = await self.call(
                "prompt", message=f"/skill:{extras.skill} " * bool(extras.skill) + prompt, images=images
            )
        if not taken["success"]:
            return history.refused(taken)
        if taken.get("data", {}).get("disposition") == "handled":
            return Finished("completed")  # an extension took it, and no run follows
        while True:
            aborted = (await self._wait_unless_lost(settled := self._settled, self._reader)).get("aborted")
            async with self._steering:
                if settled is self._settled:  # else something added at its very end has begun another run
                    break
        results = [history.result_of(replies) for replies in self._replies if replies] or [Finished("completed")]
        answer = "\n\n".join(result.answer for result in results if result.answer)
        return Finished("interrupted", answer) if aborted else replace(results[-1], answer=answer)

    async def _send_interrupt(self) -> None:
        cleared = await self.call("clear_queue")  # or what an extension queued would answer the next prompt
        for text in filter(self._steered.__contains__, cleared.get("data", {}).get("steering", ())):
            self._emit(Unread(text))
        await self.call("abort")

    async def _look_up_in_history(self, tag: str) -> Finding:
        assert self._stored
        return await asyncio.to_thread(self._stored.look_up, tag)

    async def _changed_elsewhere(self) -> bool:
        assert self._stored
        try:
            if options.to_apply(self._stored.id) != self._restrictions:
                return True
            newest = await asyncio.to_thread(next, self._stored.links(), None)
        except Blocked:
            return True
        # pi answers with an error for an entry that it does not have.
        return bool(newest and not (await self.call("get_entries", since=newest.id))["success"])

    async def _turns_left_out(self, tag: str) -> int:
        return await asyncio.to_thread(
            transcript.turns_left_out, self._stored.links() if self._stored else (), mark(tag)
        )

    async def _read(self) -> None:
        async for message in self._process.messages():
            try:
                self._hear({} if isinstance(message, Unreadable) else message)
            except (LookupError, TypeError, AttributeError):
                self._emit(OutputLost())

    def _hear(self, message: Json) -> None:
        match message["type"]:
            case "response":  # some events repeat a call's id too
                self._hear_response(message)
            case "agent_settled" if self._settled and not self._settled.done():
                self._open_to_steering = False
                self._settled.set_result(message)
            case "message_update" if message["assistantMessageEvent"]["type"] == "text_delta":
                self._emit(Words(str(sum(map(len, self._replies))), message["assistantMessageEvent"]["delta"]))
            case "message_end" if message["message"]["role"] == "assistant":
                self._hear_reply(message["message"])
            case "tool_execution_start":
                self._emit(Step(step_of(message["toolName"], message["args"])))
                self._tools[message["toolCallId"]] = message["args"]
            case "tool_execution_end":
                self._hear_result(message, self._tools.pop(message["toolCallId"], {}))
            case "message_end" if message["message"]["role"] == "user":
                self._replies += [[]] * (MARK_START not in transcript.text_of(message["message"]))
            case "auto_retry_start":
                error = message["errorMessage"]
                self._emit(Retrying(history.ADVICE.problem(cause_in(error), error)))
            case "extension_ui_request" if message["method"] in dialogs.METHODS:
                if self._turn:
                    self._during_turn(self._answer(self._turn, message))
                else:
                    self._respond(message, {"cancelled": True})
            case _:
                self._emit(Alive())

    def _hear_result(self, end: Json, given: Json) -> None:
        if end["toolName"] == "bash":
            self._emit(Ran(given.get("command", ""), end["isError"], transcript.text_of(end["result"])))
        elif end["toolName"] in ("edit", "write") and not end["isError"]:
            self._emit(Changed((given.get("path", ""),)))
        else:
            self._emit(Alive())

    def _hear_response(self, response: Json) -> None:
        if answer := self._calls.get(response.get("id", "")):
            answer.set_result(response)
        if response["command"] == "prompt" and response.get("data", {}).get("disposition") == "started":
            self._open_to_steering = True
            if self._settled and self._settled.done():
                self._settled = asyncio.get_running_loop().create_future()

    def _hear_reply(self, reply: Json) -> None:
        if text := transcript.text_of(reply):
            self._emit(Words(str(sum(map(len, self._replies))), text, whole=True))
        self._replies[-1].append(reply)
        self._count(reply.get("usage"))

    def _count(self, usage: Json | None) -> None:
        if usage and usage["totalTokens"]:
            given, cost = usage["input"] + usage["cacheRead"] + usage["cacheWrite"], usage["cost"]["total"] or None
            self._emit(Usage(given, usage["output"], cost, usage["totalTokens"], self._model.get("contextWindow")))

    async def _answer(self, turn: Turn, dialog: Json) -> None:
        fields: Json = {"cancelled": True}
        try:
            fields, answer = await dialogs.put(turn, dialog, self.info.directory)
            if reason := turn.reason(answer):
                with contextlib.suppress(AgentLost):
                    await self.call("steer", message=reason)
        finally:
            self._respond(dialog, fields)  # left open, it would hang the turn and any abort

    def _respond(self, dialog: Json, fields: Json) -> None:
        self._process.send({"type": "extension_ui_response", "id": dialog["id"], **fields})
