"""Run turns in a session that one Claude Code process has open."""

import asyncio
import contextlib
import logging
import uuid
from collections.abc import AsyncIterator, Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Literal

import claude_agent_sdk as sdk
from claude_agent_sdk.types import HookEvent, HookJSONOutput

from runtimes import transcript
from runtimes.base import (
    AgentLost,
    Alive,
    Answer,
    Blocked,
    Cause,
    Declined,
    Extras,
    Finding,
    Finished,
    FollowUp,
    Noted,
    OutputLost,
    Problem,
    Request,
    Retrying,
    SessionInfo,
    Usage,
    mark,
)
from runtimes.claude import history, holders, modes, requests, terminals, transport
from runtimes.claude.background import Background
from runtimes.claude.chat_modes import Replaced
from runtimes.claude.history import SessionFile
from runtimes.claude.options import RESTRICTIONS
from runtimes.claude.records import PARSER, stream
from runtimes.claude.records.content import ToolResult, ToolUse
from runtimes.claude.records.control import PreToolUseHook, ServerInfo, StopHook
from runtimes.claude.run import Run, quota_of
from runtimes.keeper.rejoining import RejoinedProcess, never_sent
from runtimes.process import AgentProcess, Unreadable
from runtimes.program import Program
from runtimes.records import Json, Malformed, Record
from runtimes.restrictions import Restrictions
from runtimes.session import ProcessSession, SessionNote
from runtimes.turns import COMPACTED, Turn, asking_with_id, base64_of

logging.getLogger("claude_agent_sdk").setLevel(logging.CRITICAL)  # it logs every exit of the process as fatal

_WRONG_SESSION = Problem(
    Cause.SESSION, "Claude Code went on in another session, so it was stopped. Attach the session again."
)
_LEFT_BEHIND = Noted(
    "The terminal has moved on to another session, after `/clear` or a resume there. This message runs in the earlier "
    "session, so the terminal does not show it. To follow it, the owner can pick its session from `/sessions`."
)

_LAST_STATES = ("completed", "cancelled", "discarded")  # of a message that Claude Code was sent


class ClaudeNote(SessionNote):
    pid: int | None
    mode: str
    model: str
    replaced: Replaced | None
    restrictions: Restrictions
    file_size: int
    tasks: list[str]
    wake_ups: int


class ClaudeSession(ProcessSession):
    """An open Claude Code session."""

    def __init__(
        self,
        process: AgentProcess,
        info: SessionInfo,
        program: Program,
        stored: SessionFile | None,
        restrictions: Restrictions,
    ) -> None:
        """Without `stored`, the session serves only to store a note, to probe the model or to list choices."""
        super().__init__(process, info)
        self.replaced: Replaced | None = None  # set if chat has chosen the session's mode
        self._program = program
        self._stored = stored
        self._restrictions = restrictions
        self._size_at_open = stored.file.stat().st_size if stored else 0
        self._sent: list[str] = []
        self._background = Background()
        self._current_run: Run | None = None
        self._unanswered: set[str] = set()  # the ids of the prompt and of any steering
        self._results: list[Finished] = []
        self._result: asyncio.Future[Finished] | None = None
        self._last_turn: Turn | None = None
        self._shell_directory = info.directory
        self._model = ""
        self.has_shared_terminal: Callable[[], bool] = lambda: False
        self.was_just_left_behind: Callable[[], bool] = lambda: False
        hooks: dict[HookEvent, list[sdk.HookMatcher]] = {
            "Stop": [sdk.HookMatcher(hooks=[self._on_stop])],
            "PreToolUse": [sdk.HookMatcher("Bash", [self._on_command])],
        }
        options = sdk.ClaudeAgentOptions(can_use_tool=self._ask, hooks=hooks)
        self._transport = transport.ProcessTransport(process, self._on_line)
        self._client = sdk.ClaudeSDKClient(options, self._transport)

    async def connect(self) -> None:
        try:
            await self._client.connect()
        except AgentLost:
            raise
        except Exception as error:  # the SDK has no narrower type for a refused call
            raise self._program.broken(error) from None
        self._reader = asyncio.create_task(self._read())
        self.server_info = PARSER.parse(ServerInfo, await self._client.get_server_info() or {}, "initialize")
        self._pid = self.server_info.pid
        self._background.wake_ups = self.server_info.work_in_flight.session_crons  # a resume restores them
        self._set_mode(self.server_info.current_permission_mode)

    async def reconnect(self, note: ClaudeNote) -> None:
        """Take up a process that an earlier relay started, in the state in which its turn began."""
        await self._client.connect()
        self._reader = asyncio.create_task(self._read())
        self._pid, self.mode, self._model, self.replaced = note.pid, note.mode, note.model, note.replaced
        self._size_at_open = note.file_size
        self._background.tasks, self._background.wake_ups = note.tasks, note.wake_ups

    def _note(self) -> Json:
        return {
            "pid": self._pid,
            "mode": self.mode,
            "model": self._model,
            "replaced": asdict(self.replaced) if self.replaced else None,
            "restrictions": self._restrictions,
            "file_size": self._stored.file.stat().st_size if self._stored else 0,
            "tasks": self._background.tasks,
            "wake_ups": self._background.wake_ups,
        }

    async def confirm(self, mode: str) -> None:
        """Check that Claude opened the right session, in the right directory and in no wider mode.

        Claude works in whatever directory it was started in, and does not always restore the mode.
        """
        own = [holder for holder in await holders.find(self._program, self.info.reference) if holder.pid == self._pid]
        if not own or Path(own[0].cwd).resolve() != Path(self.info.directory).resolve():
            raise Blocked(Cause.SESSION, "Claude Code opened another session or directory than the recorded one.")
        if modes.width(self.mode) > modes.width(mode):
            raise Blocked(
                Cause.PERMISSIONS,
                f"The session came back in the mode `{self.mode}`, not `{mode}`. Check `command` under "
                "[runtimes.claude], or run one turn of it in a terminal, in the mode you want.",
            )

    async def ready(self) -> None:
        if not terminals.is_only_holder(self._pid, self.info.reference):
            for holder in await holders.find(self._program, self.info.reference):
                if holder.pid != self._pid:
                    raise holders.held_by(holder)
        if self._current_run:
            raise Blocked(Cause.BUSY, "Claude Code is busy with a turn of its own, after some background work.")

    def may_stay_open(self) -> bool:
        return not self._process.ended and terminals.is_only_holder(self._pid, self.info.reference)

    async def has_background_work(self) -> bool:
        busy = self._current_run or self._background.pending
        return not self._process.ended and bool(busy or await super().has_background_work())

    async def release(self) -> None:
        if self._current_run or self._background.pending:  # it would finish that work before exiting
            await self._process.kill()
        await super().release()

    async def store(self, note: str) -> None:
        """Add a message to the session without running a turn."""
        await self._send_and_wait(note, shouldQuery=False)

    async def steer(self, text: str) -> Literal["joined", "ended", "unable"]:
        if not self._unanswered:
            return "ended"
        await self._send(text)  # it joins at the next tool's result, or else follows as a turn that we wait for
        return "joined"

    async def _run(self, turn: Turn, prompt: str) -> Finished:
        self._last_turn, extras = turn, turn.extras
        if self.was_just_left_behind():
            turn.emit(_LEFT_BEHIND)
        if refusal := await self._apply_settings(extras):
            return refusal
        if extras.compact:
            prompt = "/compact"
        elif extras.skill:
            prompt = f"/{extras.skill} {prompt}"
        blocks: list[Json] = []
        for image in extras.images:
            source = {"type": "base64", "media_type": image.media_type, "data": base64_of(image)}
            blocks.append({"type": "image", "source": source})
        content = [*blocks, {"type": "text", "text": prompt}] if blocks else prompt
        # If Claude has just begun a turn of its own, this waits behind it instead of joining it.
        result = await self._send_and_wait(
            content, priority="later", client_composed=not (extras.compact or extras.skill)
        )
        return await self._conclude(turn, result)

    async def _catch_up(self, turn: Turn, process: RejoinedProcess) -> Finished:
        self._last_turn = turn
        self._sent = [message["uuid"] for message in process.sent if message.get("type") == "user"]
        if not self._sent:
            raise never_sent()
        self._unanswered = set(self._sent)
        self._result = asyncio.get_running_loop().create_future()
        process.replay(transport.permission_request_id, transport.answered_id)
        return await self._conclude(turn, await self._wait_unless_lost(self._result, self._reader))

    async def _conclude(self, turn: Turn, result: Finished) -> Finished:
        if result.status == "interrupted":
            for task in self._background.tasks_of(turn):
                with contextlib.suppress(Exception):  # the task has just ended, and the SDK has no narrower type
                    await self._client.stop_task(task)
        return COMPACTED if turn.extras.compact and result == Finished("completed") else result

    async def _apply_settings(self, extras: Extras) -> Finished | None:
        """Set the effort and the model. Return a failed result if Claude Code refuses the model."""
        if extras.effort:  # the SDK has no call for it
            request = {"subtype": "apply_flag_settings", "settings": {"effortLevel": extras.effort}}
            self._process.send({"type": "control_request", "request_id": "effort", "request": request})
        if extras.model not in ("", self._model):
            try:
                await self._client.set_model(extras.model)
            except Exception as error:  # the SDK has no narrower type for a refused call
                return Finished(
                    "failed", problem=Problem(Cause.OTHER, f"Claude Code refused the model: {error}. See `/model`.")
                )
            self._model = extras.model
        return None

    async def _send_and_wait(self, content: str | list[Json], **fields: object) -> Finished:
        self._results, self._result = [], asyncio.get_running_loop().create_future()
        await self._send(content, **fields)
        return await self._wait_unless_lost(self._result, self._reader)

    async def _send(self, content: str | list[Json], **fields: object) -> None:
        """Send a user message. `client_composed` keeps Claude from acting on a `/` or an `@` in it."""
        message_id = str(uuid.uuid4())  # Claude drops a repeated one without a result

        async def message() -> AsyncIterator[Json]:
            yield {
                "type": "user",
                "uuid": message_id,
                "message": {"role": "user", "content": content},
                "client_composed": True,
            } | fields

        self._sent.append(message_id)
        self._unanswered.add(message_id)
        ends = ({"type": "command_lifecycle", "command_uuid": message_id, "state": state} for state in _LAST_STATES)
        self._record.await_end(message_id, *ends)
        if not self._reader.done():
            await self._client.query(message())

    async def _send_interrupt(self) -> None:
        if self._current_run and self._current_run.prompted:
            with contextlib.suppress(Exception):  # the process is gone, which ends the turn too
                await self._client.interrupt()

    async def _look_up_in_history(self, tag: str) -> Finding:
        assert self._stored
        return await asyncio.to_thread(self._stored.look_up, tag)

    async def _changed_elsewhere(self) -> bool:
        def changed(stored: SessionFile) -> bool:
            tightened = modes.width(stored.mode()) < modes.width(self.mode) and not self._current_run
            if self.replaced:  # each message must begin in chat's mode, which an approved plan ends
                tightened = (stored.mode(), self.mode) != (self.replaced.own, self.replaced.by)
            tightened |= RESTRICTIONS.read(self.info.reference) != self._restrictions
            return tightened or bool(stored.prompt_ids_from(self._size_at_open) - set(self._sent))

        assert self._stored
        if self.has_shared_terminal() and not await self.has_background_work():
            return True  # the next turn belongs in that terminal
        try:
            return await asyncio.to_thread(changed, self._stored)
        except Blocked:
            return True

    async def _turns_left_out(self, tag: str) -> int:
        links = self._stored.links() if self._stored else ()
        return await asyncio.to_thread(transcript.turns_left_out, links, mark(tag))

    async def _ask(self, tool: str, tool_input: Json, context: sdk.ToolPermissionContext) -> sdk.PermissionResult:
        # Between turns, only a sub-agent in the background can be asking.
        run = self._current_run or self._unprompted_run()

        async def ask(request: Request) -> Answer:
            if run.turn and run.turn.extras.ask:
                return await run.turn.extras.ask(request)
            run.emit(Declined(request.what, request.detail))
            return Answer("decline")

        directory = self._shell_directory if tool == "Bash" else self.info.directory
        request_id = self._transport.take_request_id(context.tool_use_id)
        return await requests.decide(asking_with_id(ask, request_id), tool, tool_input, context, directory)

    def _unprompted_run(self) -> Run:
        return Run(self._background.likely_cause() or self._last_turn, prompted=False)

    async def _on_command(self, call: sdk.HookInput, tool_use: str | None, context: sdk.HookContext) -> HookJSONOutput:
        if hook := PARSER.parse_or_skip(PreToolUseHook, call, "PreToolUse"):
            self._shell_directory = hook.cwd  # a request does not say where an earlier `cd` has led
        return {}

    async def _on_stop(self, report: sdk.HookInput, tool_use: str | None, context: sdk.HookContext) -> HookJSONOutput:
        if hook := PARSER.parse_or_skip(StopHook, report, "Stop"):
            self._background.wake_ups = len(hook.session_crons)  # only this hook is told of pending wake-ups
        return {}

    def _set_mode(self, mode: str) -> None:
        self.info = modes.with_mode(self.info, mode, self._restrictions)
        self.mode = mode

    async def _read(self) -> None:
        """Wait until the process ends or cannot be followed any longer. The messages themselves go to `_on_line`."""
        try:
            async for _ in self._client.receive_messages():
                pass
        except Exception:  # the SDK passes on any error from the transport as a plain `Exception`
            await self._process.kill()
        finally:
            await self._client.disconnect()

    async def _on_line(self, line: Json | Unreadable) -> None:
        if isinstance(line, Unreadable):
            self._emit(OutputLost())
            return
        kind = stream.kind_of(line)
        if kind not in stream.MESSAGES:
            return
        try:
            message = PARSER.parse(stream.MESSAGES[kind], line, kind)
        except Malformed as error:
            self._on_malformed(kind, error)
        else:
            await self._on_message(message)

    def _on_malformed(self, kind: str, error: Malformed) -> None:
        """Give up on the turn if its result depends on the message. The other kinds only report progress."""
        if kind == "assistant":
            self._distrust_result(error)
        elif kind in ("result", "system/init", "command_lifecycle"):
            if kind == "result":
                self._current_run = None
            self._finish(error)

    async def _on_message(self, message: Record) -> None:
        match message:
            case stream.StreamEvent() | stream.Assistant() | stream.User() if self._current_run:
                self._on_activity(self._current_run, message)
            case stream.Result():
                self._on_result(message)
            case stream.CommandLifecycle(state="started") if message.command_uuid in self._unanswered:
                self._current_run = self._current_run or Run(self._turn, prompted=True)
                self._current_run.started.add(message.command_uuid)
            case stream.Init() if self._stored and message.session_id != self.info.reference:
                await self._process.kill()
                self._finish(Finished("failed", problem=_WRONG_SESSION))
            case stream.Init():
                self._current_run = self._current_run or self._unprompted_run()
                self._background.note_turn_start()
            case stream.Status() if message.permission_mode:
                self._set_mode(message.permission_mode)
            case stream.TasksChanged() | stream.TaskStarted() | stream.TaskEnded():
                self._background.note_task(message)
                if isinstance(message, stream.TaskEnded) and self._current_run:
                    self._current_run.on_task_ended(message)
            case stream.RateLimitEvent():
                self._emit(Usage(quota=quota_of(message.rate_limit_info)))
            case stream.CompactBoundary():
                self._emit(Usage(context_used=message.compact_metadata.post_tokens))
            case stream.ApiRetry(error=error, error_status=status) if self._current_run:
                text = f"{error} (HTTP {status})".replace("_", " ") if status else "it could not connect to the model"
                self._current_run.emit(Retrying(history.problem_of(error, status, text)))

    def _on_activity(self, run: Run, message: stream.StreamEvent | stream.Assistant | stream.User) -> None:
        run.emit(Alive())
        if isinstance(message, stream.StreamEvent):
            run.on_stream_event(message)
        elif isinstance(message, stream.Assistant):
            run.on_reply(message)
            for block in message.message.content:
                if isinstance(block, ToolUse) and run.turn:
                    self._background.note_call(block.id, block.name, run.turn, message.parent_tool_use_id)
        else:
            for block in message.message.content:
                if isinstance(block, ToolResult):
                    run.on_tool_result(block)
                    if not block.is_error:
                        self._background.note_success(block.tool_use_id)

    def _on_result(self, end: stream.Result) -> None:
        run = self._current_run or Run(self._last_turn, prompted=False)
        self._current_run = None
        answered = self._unanswered & {*run.started, *(end.user_message_uuids or ())}
        if not answered:
            cause = self._background.turn_of_run(end.origin.run_id if end.origin else None) or run.turn
            if cause:
                cause.emit(FollowUp(run.finish(end)))
            return
        self._unanswered -= answered
        self._results.append(run.finish(end))
        if not self._unanswered:
            answer = "\n\n".join(result.answer for result in self._results if result.answer)
            self._finish(replace(self._results[-1], answer=answer))

    def _finish(self, outcome: Finished | Malformed) -> None:
        """End the wait for the running turn's result."""
        self._unanswered = set()
        if self._result is None or self._result.done():
            return
        if isinstance(outcome, Malformed):
            self._result.set_exception(outcome)
        else:
            self._result.set_result(outcome)
