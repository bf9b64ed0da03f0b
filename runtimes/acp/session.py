"""Run turns in a session that one ACP agent's process has open, using the protocol alone."""

import asyncio
from collections.abc import Awaitable, Coroutine
from dataclasses import replace

from pydantic import Field

from runtimes.acp import records, requests
from runtimes.acp.agent import CANCELLED, Agent, Refusal
from runtimes.acp.choices import Choices
from runtimes.acp.updates import Progress, Replay, TurnLog
from runtimes.base import Alive, Answer, Cause, Cut, Declined, Finding, Finished, Problem, SessionInfo, Usage, mark
from runtimes.keeper.rejoining import RejoinedProcess, json_rpc_request, json_rpc_response, never_sent
from runtimes.records import Json, Malformed
from runtimes.session import ProcessSession, SessionNote
from runtimes.turns import COMPACTED, Turn, answer_of, base64_of, cut_after

_REPLAY_PAUSE_SECONDS = 0.2


class AcpNote(SessionNote):
    session_id: str
    handshake: records.Initialized
    environment: dict[str, str]  # the variables that the relay added, apart from its own
    can_compact: bool
    reasons: list[str]
    config_options: list[records.ConfigOption] = Field(default_factory=list)


class AcpSession(ProcessSession):
    """An open ACP session."""

    def __init__(self, agent: Agent, info: SessionInfo, session_id: str) -> None:
        super().__init__(agent.process, info)
        self.agent = agent
        self.id = self.loaded_id = session_id
        self.replay = Replay()
        self.choices = Choices(records.SessionState())
        self.sees_images = agent.can("image")
        self._update_count = 0
        self._log: TurnLog | Replay = self.replay  # where updates go
        self._turn_log = TurnLog()
        self._progress = Progress(self._turn_log)
        self._running_prompts: list[asyncio.Task[object]] | None = None
        self._unreadable: dict[str, Malformed] = {}  # by the kind of update
        self._reasons: list[str] = []  # why people declined requests, which an ACP response cannot carry
        self._can_compact = False
        agent.on_update = self._on_update
        agent.on_event = self._emit
        agent.on_request = self._ask
        agent.on_prompt = self._await_response

    async def load(self, *, replaying: bool) -> Choices:
        """Load the session with a replay of its history, or resume it without one."""
        method = "session/load" if replaying else "session/resume"
        state = await self.agent.fetch(
            method, records.SessionState, sessionId=self.id, cwd=self.info.directory, mcpServers=[]
        )
        # A replay should end before that response. If it went on, it would pass for the next turn's output.
        while replaying:
            count = self._update_count
            await asyncio.sleep(_REPLAY_PAUSE_SECONDS)
            replaying = self._update_count > count
        if error := self._unreadable.get("current_mode_update"):  # the session might run in a wider mode
            raise error
        self.loaded_id = state.session_id or self.id
        self.choices = Choices(state)
        return self.choices

    async def ready(self) -> None:
        """Do nothing, because ACP has no way to ask whether another program is running a turn."""

    async def _run(self, turn: Turn, prompt: str) -> Finished:
        extras = turn.extras
        if extras.compact and not self._can_compact:
            problem = Problem(Cause.OTHER, f"{self.agent.title} offers no `compact`. See `/new`.")
            return Finished("failed", problem=problem)
        self._begin_log(prompt)
        self._reasons = []
        if extras.compact:
            prompt = "/compact"
        elif extras.skill:
            prompt = f"/{extras.skill} {prompt}"
        images = [{"type": "image", "mimeType": image.media_type, "data": base64_of(image)} for image in extras.images]

        async def send() -> str:
            await self.choices.choose(self.agent, self.id, "model", extras.model or None)
            await self.choices.choose(self.agent, self.id, "thought_level", extras.effort or None)
            self._record.note(config_options=[option.model_dump() for option in self.choices.options])
            return await self._stop_reason([self._send_prompt(prompt, images)])

        return await self._result(turn, send())

    def _note(self) -> Json:
        environment = {name: value for name, value in self.agent.environment.items() if not name.startswith("RELAY_")}
        return {
            "session_id": self.id,
            "handshake": self.agent.handshake(),
            "environment": environment,
            "can_compact": self._can_compact,
            "reasons": [],
        }

    async def _catch_up(self, turn: Turn, process: RejoinedProcess) -> Finished:
        note = self.agent.parser.parse(AcpNote, process.note, "note")
        self._can_compact, self._reasons = note.can_compact, note.reasons
        self.choices.options = note.config_options
        prompts = [self.agent.expect(each["id"]) for each in process.sent if each.get("method") == "session/prompt"]
        if not prompts:
            raise never_sent()
        self._begin_log(mark(turn.tag))
        process.replay(json_rpc_request, json_rpc_response)
        return await self._result(turn, self._stop_reason([self.agent.result_of(each) for each in prompts]))

    def _begin_log(self, prompt: str) -> None:
        self._log = self._turn_log = TurnLog(prompt)
        self._progress = Progress(self._turn_log)
        self.replay.turns.append(self._turn_log)

    def _await_response(self, call_id: int) -> None:
        self._record.await_end(str(call_id), {"id": call_id, "result": None}, {"id": call_id, "error": None})

    async def _result(self, turn: Turn, prompting: Awaitable[str]) -> Finished:
        """Wait for the turn's prompts, send any reasons for declining as further ones, and return the result."""
        log, extras = self._turn_log, turn.extras
        try:
            stop_reason = await prompting
            while self._reasons and stop_reason == "end_turn" and not turn.interrupt.is_set():
                reason = self._reasons.pop(0)
                self._record.note(reasons=self._reasons)
                stop_reason = await self._stop_reason([self._send_prompt(reason, [])])
        except Refusal as refusal:
            return Finished("failed", answer_of(log.texts), self.agent.problem_of(refusal))
        answer = answer_of(log.texts)
        if stop_reason == "end_turn":
            return COMPACTED if extras.compact else Finished("completed", answer)
        if stop_reason == "cancelled":
            return Finished("interrupted", answer)
        problem = self.agent.advice.problem(Cause.OTHER, f"the turn stopped for `{stop_reason}`")
        return Finished("failed", answer, problem)

    async def _send_prompt(self, text: str, images: list[Json]) -> object:
        return await self.agent.call(
            "session/prompt", sessionId=self.id, prompt=[{"type": "text", "text": text}, *images]
        )

    async def _stop_reason(self, prompts: list[Coroutine[None, None, object]]) -> str:
        """Wait for the responses to the prompts, and to any that steering adds. Return why the agent last stopped."""
        running = self._running_prompts = [asyncio.create_task(prompt) for prompt in prompts]
        try:
            for prompt in running:
                end = self.agent.parser.parse(records.PromptEnd, await prompt, "session/prompt")
                if end.usage and (usage := self.agent.parser.parse_or_skip(records.TokenUsage, end.usage, "usage")):
                    self._count_tokens(usage)
            return end.stop_reason
        finally:
            self._running_prompts = None
            await asyncio.gather(*running, return_exceptions=True)

    def _count_tokens(self, usage: records.TokenUsage) -> None:
        cached = (usage.cached_read_tokens or 0) + (usage.cached_write_tokens or 0)
        self._emit(Usage(input_tokens=(usage.input_tokens or 0) + cached, output_tokens=usage.output_tokens or 0))

    async def _ask(self, asked: records.PermissionRequest) -> Json:
        # A request may leave out what earlier updates have said about its tool call.
        known = self._progress.calls.get(asked.tool_call.tool_call_id, asked.tool_call)
        call = known.model_copy(update={name: value for name, value in asked.tool_call if value})
        request = requests.describe(call, self.info.directory)
        turn = self._turn
        if not (turn and request.detail and requests.can_be_allowed_once(asked)):
            flaw = "with no way to allow it only once" if request.detail else "without saying what for"
            self._emit(Declined(f"{request.what}, {flaw}", request.detail))
            return requests.outcome_of(asked, Answer("decline"))
        request = replace(request, for_session=requests.scope_of(call), id=f"{asked.request_id} {call.tool_call_id}")
        asking = asyncio.create_task(turn.ask(request))
        self._turn_tasks.add(asking)
        await asyncio.wait([asking])
        self._turn_tasks.discard(asking)
        if asking.cancelled() or turn.interrupt.is_set():
            return CANCELLED
        if reason := turn.reason(asking.result()):
            self._reasons.append(reason)
            self._record.note(reasons=self._reasons)
        return requests.outcome_of(asked, asking.result())

    async def _send_interrupt(self) -> None:
        await self.agent.cancel(self.id)

    async def _look_up_in_history(self, tag: str) -> Finding:
        """Always return `Cut`. A replay has no stop reasons and may be incomplete, so it proves no end or absence."""
        if error := self._unreadable.get("tool_call"):  # the list of steps would be wrong
            raise error
        for log in self.replay.turns:
            if mark(tag) in log.prompt:
                return cut_after(log.steps, log.texts)
        return Cut("The message is not in the history that the agent shows, but it may have begun on it.")

    async def _changed_elsewhere(self) -> bool:
        return not await self.has_background_work()  # ACP cannot tell, so the session is loaded again for each turn

    def _on_update(self, params: object) -> None:
        self._emit(Alive())
        kind = "session/update"
        try:
            notification = self.agent.parser.parse(records.SessionUpdate, params, kind)
            if notification.session_id != self.id:
                return
            self._update_count += 1
            kind = str(notification.update.get("sessionUpdate"))
            if kind not in records.UPDATES:
                return
            update = self.agent.parser.parse(records.UPDATES[kind], notification.update, kind)
        except Malformed as error:
            self._unreadable[kind] = error
            if kind in ("session/update", "agent_message_chunk"):
                self._distrust_result(error)
            return
        self._log.add(update)
        if isinstance(update, records.CommandsUpdate):
            self._can_compact |= any(command.name == "compact" for command in update.available_commands)
        if self._turn:
            for event in self._progress.events_of(update):
                self._emit(event)
