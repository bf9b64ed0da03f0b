"""A session that one Claude Code process has open."""

import asyncio
import contextlib
import logging
import uuid
from collections.abc import AsyncIterator
from dataclasses import replace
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
    OutputLost,
    Problem,
    Request,
    Retrying,
    SessionInfo,
    Usage,
    mark,
)
from runtimes.claude import history, holders, modes, requests
from runtimes.claude.background import Background
from runtimes.claude.history import Stored
from runtimes.claude.options import RESTRICTIONS
from runtimes.claude.run import Run, quota_of
from runtimes.claude.transport import ProcessTransport
from runtimes.process import AgentProcess
from runtimes.program import Program
from runtimes.records import Json
from runtimes.restrictions import Restrictions
from runtimes.session import ProcessSession
from runtimes.turns import COMPACTED, Turn, base64_of

logging.getLogger("claude_agent_sdk").setLevel(logging.CRITICAL)  # it calls every exit of the process fatal

_STRAYED = Problem(
    Cause.SESSION, "Claude Code went on in another session, so it was stopped. Attach the session again."
)


class ClaudeSession(ProcessSession):
    def __init__(
        self, process: AgentProcess, info: SessionInfo, program: Program, stored: Stored | None, given: Restrictions
    ) -> None:
        """With no `stored`, it serves only to store a note, to probe or to list."""
        super().__init__(process, info)
        self._program, self._stored, self._restrictions = program, stored, given
        self._size_at_open = stored.file.stat().st_size if stored else 0
        self._sent: list[str] = []
        self._background = Background()
        self._run_now: Run | None = None
        self._unanswered: set[str] = set()  # the prompt, and what was added to its turn
        self._results: list[Finished] = []
        self._result: asyncio.Future[Finished] | None = None
        self._last_turn: Turn | None = None
        self._shell_directory, self._model = info.directory, ""
        hooks: dict[HookEvent, list[sdk.HookMatcher]] = {
            "Stop": [sdk.HookMatcher(hooks=[self._on_stop])],
            "PreToolUse": [sdk.HookMatcher("Bash", [self._on_command])],
        }
        options = sdk.ClaudeAgentOptions(can_use_tool=self._ask, hooks=hooks)
        self._client = sdk.ClaudeSDKClient(options, ProcessTransport(process, lambda: self._emit(OutputLost())))

    async def connect(self) -> None:
        try:
            await self._client.connect()
        except AgentLost:
            raise
        except Exception as error:  # the SDK has no narrower type for a refused call
            raise self._program.broken(error) from None
        self._reader = asyncio.create_task(self._read())
        hello = self.hello = await self._client.get_server_info() or {}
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
        for holder in await holders.of(self._program, self.info.reference):
            if holder.pid != self._pid:
                raise holders.taken(holder)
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
        await self._exchange(note, shouldQuery=False)

    async def steer(self, text: str) -> Literal["joined", "ended", "unable"]:
        if not self._unanswered:
            return "ended"
        await self._send(text)  # it joins at the next tool's result, or else follows as a turn that we wait for
        return "joined"

    async def _run(self, turn: Turn, prompt: str) -> Finished:
        self._last_turn, extras = turn, turn.extras
        if refusal := await self._choose(extras):
            return refusal
        content: str | list[Json] = (
            "/compact" if extras.compact else f"/{extras.skill} {prompt}" if extras.skill else prompt
        )
        if extras.images:
            sources = [
                {"type": "base64", "media_type": each.media_type, "data": base64_of(each)} for each in extras.images
            ]
            content = [*({"type": "image", "source": source} for source in sources), {"type": "text", "text": content}]
        # If Claude has just begun a turn of its own, this waits behind it instead of joining it.
        result = await self._exchange(content, priority="later", client_composed=not (extras.compact or extras.skill))
        if result.status == "interrupted":
            for task in self._background.begun_by(turn):
                with contextlib.suppress(Exception):  # it has just ended
                    await self._client.stop_task(task)
        return COMPACTED if extras.compact and result == Finished("completed") else result

    async def _choose(self, extras: Extras) -> Finished | None:
        if extras.effort:  # the SDK has no call for it
            request = {"subtype": "apply_flag_settings", "settings": {"effortLevel": extras.effort}}
            self._process.send({"type": "control_request", "request_id": "effort", "request": request})
        if extras.model not in ("", self._model):
            try:
                await self._client.set_model(extras.model)
            except Exception as error:
                return Finished(
                    "failed", problem=Problem(Cause.OTHER, f"Claude Code refused the model: {error}. See `/model`.")
                )
            self._model = extras.model
        return None

    async def _exchange(self, content: str | list[Json], **fields: object) -> Finished:
        self._results, self._result = [], asyncio.get_running_loop().create_future()
        await self._send(content, **fields)
        return await self._wait_unless_lost(self._result, self._reader)

    async def _send(self, content: str | list[Json], **fields: object) -> None:
        """`client_composed` keeps Claude from acting on a `/` or an `@`."""
        own_id = str(uuid.uuid4())  # Claude drops a repeated one without a result

        async def message() -> AsyncIterator[Json]:
            yield {
                "type": "user",
                "uuid": own_id,
                "message": {"role": "user", "content": content},
                "client_composed": True,
            } | fields

        self._sent.append(own_id)
        self._unanswered.add(own_id)
        if not self._reader.done():
            await self._client.query(message())

    async def _send_interrupt(self) -> None:
        if self._run_now and self._run_now.prompted:
            with contextlib.suppress(Exception):  # then the turn ends by its process's loss
                await self._client.interrupt()

    async def _look_up_in_history(self, tag: str) -> Finding:
        assert self._stored
        return await asyncio.to_thread(self._stored.look_up, tag)

    async def _changed_elsewhere(self) -> bool:
        def changed(stored: Stored) -> bool:
            tightened = modes.width(stored.mode()) < modes.width(self.mode) and not self._run_now
            tightened |= RESTRICTIONS.read(self.info.reference) != self._restrictions
            return tightened or bool(stored.prompt_ids_from(self._size_at_open) - set(self._sent))

        assert self._stored
        try:
            return await asyncio.to_thread(changed, self._stored)
        except Blocked:
            return True

    async def _turns_left_out(self, tag: str) -> int:
        links = self._stored.links() if self._stored else ()
        return await asyncio.to_thread(transcript.turns_left_out, links, mark(tag))

    async def _ask(self, tool: str, given: Json, context: sdk.ToolPermissionContext) -> sdk.PermissionResult:
        # Between turns, only a sub-agent in the background can be asking.
        run = self._run_now or Run(self._background.cause_of_own_turn() or self._last_turn, False)

        async def ask(request: Request) -> Answer:
            if run.turn and run.turn.extras.ask:
                return await run.turn.extras.ask(request)
            run.emit(Declined(request.what, request.detail))
            return Answer("decline")

        return await requests.put(
            ask, tool, given, context, self._shell_directory if tool == "Bash" else self.info.directory
        )

    async def _on_command(self, call: sdk.HookInput, tool_use: str | None, context: sdk.HookContext) -> HookJSONOutput:
        self._shell_directory = call["cwd"]  # a request does not say where an earlier `cd` has led
        return {}

    async def _on_stop(self, report: sdk.HookInput, tool_use: str | None, context: sdk.HookContext) -> HookJSONOutput:
        self._background.note_stop(report)  # only this hook is told of pending wake-ups
        return {}

    def _set_mode(self, mode: str) -> None:
        self.mode, self.info = mode, modes.with_mode(self.info, mode, self._restrictions)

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
        elif isinstance(message, sdk.RateLimitEvent):
            self._emit(Usage(quota=quota_of(message.rate_limit_info)))
        elif run := self._run_now:
            run.emit(Alive())
            self._hear_in(run, message)

    def _hear_in(self, run: Run, message: sdk.Message) -> None:
        if isinstance(message, sdk.StreamEvent) and not message.parent_tool_use_id:
            run.hear_piece(message.event)
        elif isinstance(message, sdk.AssistantMessage):
            run.hear_reply(message)
            for call in message.content:
                if isinstance(call, sdk.ToolUseBlock) and run.turn:
                    self._background.note_call(call.id, call.name, run.turn, message.parent_tool_use_id)
        elif isinstance(message, sdk.UserMessage):
            for block in message.content:
                if isinstance(block, sdk.ToolResultBlock):
                    run.hear_result(block)
                    if not block.is_error:
                        self._background.note_success(block.tool_use_id)

    async def _hear_system(self, subtype: str, event: Json) -> None:
        self._background.note_event(subtype, event)
        if subtype == "command_lifecycle" and event["state"] == "started" and event["command_uuid"] in self._unanswered:
            self._run_now = self._run_now or Run(self._turn, prompted=True)
            self._run_now.started.add(event["command_uuid"])
        elif subtype == "compact_boundary":
            self._emit(Usage(context_used=event["compact_metadata"].get("post_tokens")))
        elif subtype == "init" and self._stored and event["session_id"] != self.info.reference:
            await self._process.kill()
            self._settle(Finished("failed", problem=_STRAYED))
        elif subtype == "init":
            self._run_now = self._run_now or Run(self._background.cause_of_own_turn() or self._last_turn, False)
            self._background.note_turn_start()
        elif subtype == "status" and (mode := event.get("permissionMode")):
            self._set_mode(mode)
        elif subtype == "api_retry" and self._run_now:
            kind, status = event.get("error"), event.get("error_status")
            words = f"{kind} (HTTP {status})".replace("_", " ") if status else "it could not connect to the model"
            self._run_now.emit(Retrying(history.problem_of(kind, status, words)))

    def _end(self, end: sdk.ResultMessage) -> None:
        run, self._run_now = self._run_now or Run(self._last_turn, False), None
        if answered := self._unanswered & {*run.started, *(end.user_message_uuids or ())}:
            self._unanswered -= answered
            self._results.append(last := run.result(end))
            if not self._unanswered:
                self._settle(replace(last, answer="\n\n".join(each.answer for each in self._results if each.answer)))
        elif turn := self._background.began_run(str(dict(end.origin or {}).get("runId"))) or run.turn:
            turn.emit(FollowUp(run.result(end)))

    def _settle(self, result: Finished) -> None:
        self._unanswered = set()
        if self._result and not self._result.done():
            self._result.set_result(result)
