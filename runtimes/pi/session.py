"""Run turns in a session that one `pi --mode rpc` process has open."""

import asyncio
import contextlib
import secrets
from dataclasses import replace
from typing import Literal

from runtimes import transcript
from runtimes.base import (
    MARK_START,
    AgentLost,
    Alive,
    Blocked,
    Cause,
    Extras,
    Finding,
    Finished,
    OutputLost,
    SessionInfo,
    Unread,
    mark,
)
from runtimes.keeper.rejoining import RejoinedProcess, never_sent
from runtimes.pi import dialogs, history, options
from runtimes.pi.history import SessionFile
from runtimes.pi.progress import Progress
from runtimes.pi.records import PARSER, rpc
from runtimes.pi.records.messages import Prompt, Reply
from runtimes.pi.terminals import Terminals
from runtimes.process import AgentProcess, Unreadable
from runtimes.records import Json, Malformed, Record
from runtimes.restrictions import Restrictions
from runtimes.session import ProcessSession, SessionNote
from runtimes.turns import COMPACTED, Turn, asking_with_id, base64_of

_ENDS_OF_A_PROMPT: tuple[Json, ...] = (
    {"type": "agent_settled"},
    {"type": "response", "command": "prompt", "success": False},
    {"type": "response", "command": "prompt", "data": {"disposition": "handled"}},
)


class PiNote(SessionNote):
    model: rpc.ListedModel | None
    restrictions: Restrictions


def _dialog_id(line: Json) -> object:
    return line.get("id") if line.get("type") == "extension_ui_request" else None


def _answered_dialog_id(line: Json) -> object:
    return line.get("id") if line.get("type") == "extension_ui_response" else None


class PiSession(ProcessSession):
    """An open pi session. Without `stored`, it serves only to probe the model or to list choices."""

    def __init__(
        self, process: AgentProcess, info: SessionInfo, terminals: Terminals, stored: SessionFile | None
    ) -> None:
        super().__init__(process, info)
        self.pid = process.pid
        self.model: rpc.ListedModel | None = None
        self._terminals = terminals
        self._stored = stored
        self._restrictions = options.RESTRICTIONS.read(stored.id) if stored else {}  # as the process was started
        self._calls: dict[str, asyncio.Future[rpc.Response]] = {}
        self._replies: list[list[Reply]] = [[]]  # to the relay's prompt, and to each one that an extension added
        self._settled: asyncio.Future[rpc.Settled] | None = None
        self._steering = asyncio.Lock()
        self._accepts_steering = False
        self._steered: set[str] = set()  # the texts that people have added
        self._progress = Progress(self._emit)
        self._reader = asyncio.create_task(self._read())

    async def call(self, command: str, **fields: object) -> rpc.Response:
        call_id = secrets.token_hex(8)  # an earlier relay's calls may still be answered
        self._calls[call_id] = asyncio.get_running_loop().create_future()
        self._process.send({"id": call_id, "type": command, **fields})
        try:
            return await self._wait_unless_lost(self._calls[call_id], self._reader)
        finally:
            del self._calls[call_id]

    async def ready(self) -> None:
        assert self._stored
        await self._terminals.check_free(self._stored)
        if await self._is_streaming():
            raise Blocked(Cause.BUSY, "The session is busy with a turn that did not come from chat.")

    async def has_background_work(self) -> bool:
        with contextlib.suppress(AgentLost):
            return await self._is_streaming() or await super().has_background_work()
        return False

    async def _is_streaming(self) -> bool:
        """Return whether a turn is running. An extension can start one."""
        return (await self.call("get_state")).read(rpc.State).is_streaming

    async def read_state(self) -> rpc.State:
        """Return pi's state, and note its current model."""
        state = (await self.call("get_state")).read(rpc.State)
        self._set_model(state.model)
        return state

    def _set_model(self, model: rpc.ListedModel | None) -> None:
        self.model = model
        self._progress.context_size = model.context_window if model else None
        self.sees_images = model is not None and "image" in model.input

    def _note(self) -> Json:
        return {"model": self.model.model_dump() if self.model else None, "restrictions": self._restrictions}

    async def steer(self, text: str) -> Literal["joined", "ended", "unable"]:
        async with self._steering:
            if not self._accepts_steering:
                return "ended"
            self._record.await_end("run", {"type": "agent_settled"})
            response = await self.call("prompt", message=text, streamingBehavior="steer")
            self._steered.add(text)
        return "joined" if response.success else "ended"

    async def _apply_settings(self, extras: Extras) -> Finished | None:
        """Set the model and the effort. Return a failed result if pi refuses the model."""
        if extras.model and not (self.model and self.model.name == extras.model):
            provider, _, model = extras.model.partition("/")
            response = await self.call("set_model", provider=provider, modelId=model)
            if not response.success:
                return _failure(response)
            await self.read_state()
            self._record.note(**self._note())
        if extras.effort:
            await self.call("set_thinking_level", level=extras.effort)
        return None

    def _compacted(self, response: rpc.Response) -> Finished:
        if not response.success:
            return _failure(response)
        self._progress.on_compacted(response.data)
        return COMPACTED

    async def _run(self, turn: Turn, prompt: str) -> Finished:
        extras = turn.extras
        if extras.skill:
            prompt = f"/skill:{extras.skill} {prompt}"
        images = [{"type": "image", "data": base64_of(image), "mimeType": image.media_type} for image in extras.images]
        async with self._steering:
            if failure := await self._apply_settings(extras):
                return failure
            if extras.compact:
                self._record.await_end("run", {"type": "response", "command": "compact"})
                return self._compacted(await self.call("compact"))
            self._replies = [[]]
            self._settled = asyncio.get_running_loop().create_future()
            self._record.await_end("run", *_ENDS_OF_A_PROMPT)
            response = await self.call("prompt", message=prompt, images=images)
        return await self._result_after(response)

    async def _catch_up(self, turn: Turn, process: RejoinedProcess) -> Finished:
        note = PARSER.parse(PiNote, process.note, "note")
        self._set_model(note.model)
        self._restrictions = note.restrictions
        calls = [message for message in process.sent if message.get("type") in ("prompt", "compact")]
        if not calls:
            raise never_sent()
        self._steered = {call["message"] for call in calls[1:]}
        self._settled = asyncio.get_running_loop().create_future()
        self._calls |= {call["id"]: asyncio.Future() for call in calls}
        async with self._steering:
            process.replay(_dialog_id, _answered_dialog_id)
            responses = [await self._wait_unless_lost(self._calls[call["id"]], self._reader) for call in calls]
        return self._compacted(responses[0]) if turn.extras.compact else await self._result_after(responses[0])

    async def _result_after(self, response: rpc.Response) -> Finished:
        """Return the result of the prompt that had this response."""
        if not response.success:
            return _failure(response)
        if response.read(rpc.PromptAccepted).disposition == "handled":
            return Finished("completed")  # an extension took the prompt, and no run follows
        while True:
            settled = self._settled
            assert settled
            end = await self._wait_unless_lost(settled, self._reader)
            async with self._steering:
                if settled is self._settled:  # otherwise, steering at the very end has started another run
                    break
        results = [history.result_of(replies) for replies in self._replies if replies] or [Finished("completed")]
        answer = "\n\n".join(result.answer for result in results if result.answer)
        return Finished("interrupted", answer) if end.aborted else replace(results[-1], answer=answer)

    async def _send_interrupt(self) -> None:
        response = await self.call("clear_queue")  # otherwise what an extension queued would answer the next prompt
        cleared = PARSER.parse_or_skip(rpc.ClearedQueue, response.data or {}, "clear_queue")
        for text in cleared.steering if cleared else ():
            if text in self._steered:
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
        return bool(newest and not (await self.call("get_entries", since=newest.id)).success)

    async def _turns_left_out(self, tag: str) -> int:
        links = self._stored.links() if self._stored else ()
        return await asyncio.to_thread(transcript.turns_left_out, links, mark(tag))

    async def _read(self) -> None:
        async for line in self._process.messages():
            if not isinstance(line, Unreadable):
                self._on_line(line)
            elif b'"type":"response"' in line.edges:
                self._fail_calls(AgentLost("its answer could not be read"))
            else:
                self._emit(OutputLost())

    def _on_line(self, line: Json) -> None:
        kind = str(line.get("type"))
        is_notice = kind == "extension_ui_request" and line.get("method") not in rpc.DIALOG_METHODS
        if kind not in rpc.EVENTS or is_notice:
            self._emit(Alive())
            return
        try:
            event = PARSER.parse(rpc.EVENTS[kind], line, kind)
        except Malformed as error:
            self._on_malformed(kind, line, error)
        else:
            self._on_event(event)

    def _on_malformed(self, kind: str, line: Json, error: Malformed) -> None:
        """End any wait that depends on the message. The other kinds only report progress."""
        if kind == "response":
            self._fail_calls(error)
        elif kind == "agent_settled" and self._settled and not self._settled.done():
            self._accepts_steering = False
            self._settled.set_exception(error)
        elif kind == "message_end":
            self._distrust_result(error)
        elif kind == "extension_ui_request":
            self._respond(line.get("id"), dialogs.CANCELLED)

    def _fail_calls(self, error: AgentLost) -> None:
        for call in self._calls.values():
            if not call.done():
                call.set_exception(error)

    def _on_event(self, event: Record) -> None:
        match event:
            case rpc.Response():
                self._on_response(event)
            case rpc.Settled() if self._settled and not self._settled.done():
                self._accepts_steering = False
                self._settled.set_result(event)
            case rpc.MessageEnd(message=Reply() as reply):
                self._replies[-1].append(reply)
                self._progress.on_event(event)
            case rpc.MessageEnd(message=Prompt() as prompt) if MARK_START not in prompt.text:
                self._replies.append([])
            case rpc.Dialog() if self._turn:
                self._during_turn(self._answer(self._turn, event))
            case rpc.Dialog():
                self._respond(event.id, dialogs.CANCELLED)
            case _:
                self._progress.on_event(event)

    def _on_response(self, response: rpc.Response) -> None:
        call = self._calls.get(response.id or "")
        if call and not call.done():
            call.set_result(response)
        if response.command != "prompt":
            return
        accepted = PARSER.parse_or_skip(rpc.PromptAccepted, response.data or {}, "prompt")
        if accepted and accepted.disposition == "started":
            self._accepts_steering = True
            if self._settled and self._settled.done():
                self._settled = asyncio.get_running_loop().create_future()

    async def _answer(self, turn: Turn, dialog: rpc.Dialog) -> None:
        fields = dialogs.CANCELLED
        try:
            fields, answer = await dialogs.ask(asking_with_id(turn.ask, dialog.id), dialog, self.info.directory)
            if reason := turn.reason(answer):
                with contextlib.suppress(AgentLost):
                    await self.call("steer", message=reason)
        finally:
            self._respond(dialog.id, fields)  # an open dialog would hang the turn, and any abort too

    def _respond(self, dialog_id: object, fields: Json) -> None:
        self._process.send({"type": "extension_ui_response", "id": dialog_id, **fields})


def _failure(response: rpc.Response) -> Finished:
    return Finished("failed", problem=history.problem_of(response.error))
