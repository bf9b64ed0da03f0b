"""A session that one Claude Code process has open."""

import asyncio
import contextlib
import logging
import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import claude_agent_sdk as sdk
from claude_agent_sdk.types import HookJSONOutput

from runtimes import transcript
from runtimes.base import (
    AgentLost,
    Alive,
    Blocked,
    Cause,
    Declined,
    Event,
    Finding,
    Finished,
    FollowUp,
    OutputLost,
    Problem,
    Retrying,
    SessionInfo,
    mark,
)
from runtimes.claude import history, holders, modes, requests
from runtimes.claude.background import Background
from runtimes.claude.history import Stored
from runtimes.claude.transport import ProcessTransport
from runtimes.process import AgentProcess, Json
from runtimes.program import Program
from runtimes.session import ProcessSession, Turn
from runtimes.turns import answer_of

logging.getLogger("claude_agent_sdk").setLevel(logging.CRITICAL)  # it calls every exit of the process fatal

_STRAYED = Problem(
    Cause.SESSION, "Claude Code went on in another session, so it was stopped. Attach the session again."
)


@dataclass
class _Run:
    """A turn as Claude sees it: ours, or one that it began by itself because of an earlier one."""

    turn: Turn | None
    prompted: bool
    texts: list[str] = field(default_factory=list)
    error: str | None = None

    def emit(self, event: Event) -> None:
        if self.turn and self.prompted:
            self.turn.emit(event)
        elif self.turn and isinstance(event, Finished | Declined):
            self.turn.emit(FollowUp(event))

    def result(self, end: sdk.ResultMessage) -> Finished:
        answer = answer_of(self.texts)
        if (end.terminal_reason or "").startswith("aborted"):
            return Finished("interrupted", answer)
        if end.is_error:  # `subtype` says success even then
            message = end.result or "; ".join(end.errors or ())
            return Finished("failed", answer, history.problem_of(self.error, end.api_error_status, message))
        return Finished("completed", answer or end.result or "")  # a hook that blocks a prompt answers in `result`


class ClaudeSession(ProcessSession):
    def __init__(self, process: AgentProcess, info: SessionInfo, program: Program, stored: Stored | None) -> None:
        """With no `stored`, it serves only `say` and a probe."""
        super().__init__(process, info)
        self._program, self._stored = program, stored
        self._size_at_open = stored.file.stat().st_size if stored else 0
        self._sent: list[str] = []
        self._background = Background()
        self._run_now: _Run | None = None
        self._result: asyncio.Future[Finished] | None = None
        self._last_turn: Turn | None = None
        options = sdk.ClaudeAgentOptions(
            can_use_tool=self._decline, hooks={"Stop": [sdk.HookMatcher(hooks=[self._on_stop])]}, verbatim_prompts=True
        )
        self._client = sdk.ClaudeSDKClient(options, ProcessTransport(process, lambda: self._emit(OutputLost())))

    async def connect(self) -> None:
        try:
            await self._client.connect()
        except AgentLost:
            raise
        except Exception as error:  # the SDK has no narrower type for a refused call
            raise self._program.broken(error) from None
        self._reader = asyncio.create_task(self._read())
        hello = await self._client.get_server_info() or {}
        self._pid = hello.get("pid")
        self._background.wake_ups = hello.get("work_in_flight", {}).get("session_crons", 0)  # a resume restores them
        self._set_mode(hello.get("current_permission_mode", "unknown"))

    async def confirm(self, mode: str) -> None:
        """Claude works in whatever directory it was started in, and does not always restore the mode."""
        own = [each for each in await holders.of(self._program, self.info.reference) if each.pid == self._pid]
        if not own or Path(own[0].cwd).resolve() != Path(self.info.directory).resolve():
            raise Blocked(Cause.SESSION, "Claude Code opened another session or directory than the recorded one.")
        if modes.width(self.mode) > modes.width(mode):
            raise Blocked(
                Cause.PERMISSIONS,
                f"The session came back in the mode `{self.mode}`, not `{mode}`. Check `command` under "
                "[runtimes.claude], or run one turn of it in a terminal, in the mode you want.",
            )

    async def ready(self) -> None:
        if any(each.pid != self._pid for each in await holders.of(self._program, self.info.reference)):
            raise holders.taken()
        if self._run_now:
            raise Blocked(Cause.BUSY, "Claude Code is busy with a turn of its own, after some background work.")

    async def has_background_work(self) -> bool:
        busy = self._run_now or self._background.pending
        return not self._process.ended and bool(busy or await super().has_background_work())

    async def release(self) -> None:
        if self._run_now or self._background.pending:  # it would see them through before it exits
            await self._process.kill()
        await super().release()

    async def store(self, note: str) -> None:
        """Add to the session, without a turn."""
        await self._send(note, shouldQuery=False)

    async def _run(self, turn: Turn, prompt: str) -> Finished:
        self._last_turn = turn
        # If Claude has just begun a turn of its own, this waits behind it instead of joining it.
        result = await self._send(prompt, priority="later")
        if result.status == "interrupted":
            for task in self._background.begun_by(turn):
                with contextlib.suppress(Exception):  # it has just ended
                    await self._client.stop_task(task)
        return result

    async def _send(self, text: str, **fields: object) -> Finished:
        async def message() -> AsyncIterator[Json]:
            yield {"type": "user", "uuid": self._sent[-1], "message": {"role": "user", "content": text}, **fields}

        self._sent.append(str(uuid.uuid4()))  # Claude drops a repeated one without a result
        self._result = asyncio.get_running_loop().create_future()
        if not self._reader.done():
            await self._client.query(message())
        return await self._unless_lost(self._result, self._reader)

    async def _ask_to_stop(self) -> None:
        if self._run_now and self._run_now.prompted:
            with contextlib.suppress(Exception):  # then the turn ends by its process's loss
                await self._client.interrupt()

    async def _in_history(self, tag: str) -> Finding:
        assert self._stored
        return await asyncio.to_thread(self._stored.look_up, tag)

    async def _changed_elsewhere(self) -> bool:
        def changed(stored: Stored) -> bool:
            tightened = modes.width(stored.mode()) < modes.width(self.mode) and not self._run_now
            return tightened or bool(stored.prompt_ids_from(self._size_at_open) - set(self._sent))

        assert self._stored
        try:
            return await asyncio.to_thread(changed, self._stored)
        except Blocked:
            return True

    async def _turns_left_out(self, tag: str) -> int:
        links = self._stored.links() if self._stored else ()
        return await asyncio.to_thread(transcript.turns_left_out, links, mark(tag))

    async def _decline(self, tool: str, given: Json, context: sdk.ToolPermissionContext) -> sdk.PermissionResultDeny:
        request = requests.describe(tool, given)
        # Between turns, only a sub-agent in the background can be asking.
        (self._run_now or _Run(self._background.cause_of_own_turn() or self._last_turn, False)).emit(request)
        return sdk.PermissionResultDeny(message=requests.REFUSAL)

    async def _on_stop(self, report: sdk.HookInput, tool_use: str | None, context: sdk.HookContext) -> HookJSONOutput:
        self._background.note_stop(report)  # only this hook is told of pending wake-ups
        return {}

    def _set_mode(self, mode: str) -> None:
        self.mode, self.info = mode, replace(self.info, permissions=modes.describe(mode))

    async def _read(self) -> None:
        try:
            while not self._process.ended:
                try:
                    async for message in self._client.receive_messages():
                        await self._hear(message)
                    return
                except (sdk.ClaudeSDKError, LookupError, TypeError, AttributeError):
                    self._emit(OutputLost())
        except Exception:  # it has ended, or it cannot be followed any longer
            await self._process.kill()
        finally:
            await self._client.disconnect()

    async def _hear(self, message: sdk.Message) -> None:
        if isinstance(message, sdk.SystemMessage):
            await self._hear_system(message.subtype, message.data)
        elif isinstance(message, sdk.ResultMessage):
            self._end(message)
        elif run := self._run_now:
            run.emit(Alive())
            if isinstance(message, sdk.AssistantMessage):
                self._hear_reply(run, message)
            elif isinstance(message, sdk.UserMessage):
                for block in message.content:
                    if isinstance(block, sdk.ToolResultBlock) and not block.is_error:
                        self._background.note_success(block.tool_use_id)

    async def _hear_system(self, subtype: str, event: Json) -> None:
        self._background.note_event(subtype, event)
        if subtype == "command_lifecycle" and event["state"] == "started" and event["command_uuid"] in self._sent[-1:]:
            self._run_now = _Run(self._turn, prompted=True)
        elif subtype == "init" and self._stored and event["session_id"] != self.info.reference:
            await self._process.kill()
            self._settle(Finished("failed", problem=_STRAYED))
        elif subtype == "init":
            self._run_now = self._run_now or _Run(self._background.cause_of_own_turn() or self._last_turn, False)
            self._background.note_turn_start()
        elif subtype == "status" and (mode := event.get("permissionMode")):
            self._set_mode(mode)
        elif subtype == "api_retry" and self._run_now:
            kind, status = event.get("error"), event.get("error_status")
            words = f"{kind} (HTTP {status})".replace("_", " ") if status else "it could not connect to the model"
            self._run_now.emit(Retrying(history.problem_of(kind, status, words)))

    def _hear_reply(self, run: _Run, reply: sdk.AssistantMessage) -> None:
        run.error = reply.error
        for block in reply.content:
            if isinstance(block, sdk.ToolUseBlock) and run.turn:
                self._background.note_call(block.id, block.name, run.turn, reply.parent_tool_use_id)
            elif isinstance(block, sdk.TextBlock) and not reply.parent_tool_use_id and reply.model != history.MADE_UP:
                run.texts.append(block.text)

    def _end(self, end: sdk.ResultMessage) -> None:
        run, self._run_now = self._run_now or _Run(self._last_turn, False), None
        if run.prompted or set(self._sent[-1:]) & set(end.user_message_uuids or ()):
            self._settle(run.result(end))
        elif turn := self._background.began_run(str(dict(end.origin or {}).get("runId"))) or run.turn:
            turn.emit(FollowUp(run.result(end)))

    def _settle(self, result: Finished) -> None:
        if self._result and not self._result.done():
            self._result.set_result(result)
