"""A session that one ACP agent's process has open, as far as the protocol alone can tell of it."""

import asyncio
from dataclasses import replace

from runtimes.acp import requests
from runtimes.acp.agent import Agent, Refusal
from runtimes.acp.choices import Choices
from runtimes.acp.updates import Doings, Heard, Replay
from runtimes.base import Alive, Answer, Cause, Cut, Declined, Finding, Finished, Problem, SessionInfo, Usage, mark
from runtimes.records import Json
from runtimes.session import ProcessSession
from runtimes.turns import COMPACTED, Turn, answer_of, base64_of, cut_after

_REPLAY_PAUSE_SECONDS = 0.2


class AcpSession(ProcessSession):
    def __init__(self, agent: Agent, info: SessionInfo, session_id: str) -> None:
        super().__init__(agent.process, info)
        self.agent, self.id = agent, session_id
        self.replay, self._updates = Replay(), 0
        self._heard: Heard | Replay = self.replay
        self.choices, self.sees_images = Choices({}), agent.can("image")
        self._doings = Doings(Heard())
        self._reasons: list[str] = []  # for refusals, which ACP cannot carry
        self._can_compact = False
        agent.on_update, agent.on_event, agent.on_request = self._hear, self._emit, self._ask

    async def load(self, *, replaying: bool) -> Choices:
        method = "session/load" if replaying else "session/resume"
        stated = await self.agent.call(method, sessionId=self.id, cwd=self.info.directory, mcpServers=[])
        # A replay should end before that answer. One that went on would pass for the next turn's words.
        counted = -1
        while replaying and counted < (counted := self._updates):
            await asyncio.sleep(_REPLAY_PAUSE_SECONDS)
        self.choices = Choices(stated)
        return self.choices

    async def ready(self) -> None:
        """ACP has no way to ask."""

    async def _run(self, turn: Turn, prompt: str) -> Finished:
        extras, heard = turn.extras, Heard(prompt)
        if extras.compact and not self._can_compact:
            return Finished(
                "failed", problem=Problem(Cause.OTHER, f"{self.agent.title} offers no `compact`. See `/new`.")
            )
        self._heard, self._doings, self._reasons = heard, Doings(heard), []
        self.replay.turns.append(heard)
        text = "/compact" if extras.compact else f"/{extras.skill} " * bool(extras.skill) + prompt
        images = [{"type": "image", "mimeType": each.media_type, "data": base64_of(each)} for each in extras.images]
        try:
            await self.choices.choose(self.agent, self.id, "model", extras.model or None)
            await self.choices.choose(self.agent, self.id, "thought_level", extras.effort or None)
            reason = await self._prompt(text, images)
            while self._reasons and reason == "end_turn" and not turn.interrupt.is_set():
                reason = await self._prompt(self._reasons.pop(0), [])
        except Refusal as refusal:
            return Finished("failed", answer_of(heard.texts), self.agent.problem_of(refusal))
        answer = answer_of(heard.texts)
        if reason == "end_turn":
            return COMPACTED if extras.compact else Finished("completed", answer)
        if reason == "cancelled":
            return Finished("interrupted", answer)
        return Finished("failed", answer, self.agent.advice.problem(Cause.OTHER, f"the turn stopped for `{reason}`"))

    async def _prompt(self, text: str, more: list[Json]) -> str | None:
        """Returns why it stopped."""
        end = await self.agent.call("session/prompt", sessionId=self.id, prompt=[{"type": "text", "text": text}, *more])
        self._count(end.get("usage") or {})
        return end.get("stopReason")

    def _count(self, usage: Json) -> None:
        if usage:
            given = sum(usage.get(part) or 0 for part in ("inputTokens", "cachedReadTokens", "cachedWriteTokens"))
            self._emit(Usage(given, usage.get("outputTokens") or 0))

    async def _ask(self, asked: Json) -> Json:
        call = self._doings.calls.get(asked["toolCall"].get("toolCallId"), {})
        request = requests.describe(
            call | {key: value for key, value in asked["toolCall"].items() if value}, self.info.directory
        )
        if not ((turn := self._turn) and request.detail and requests.can_be_allowed_once(asked)):
            lack = "with no way to allow it only once" if request.detail else "without saying what for"
            self._emit(Declined(f"{request.what}, {lack}", request.detail))
            return requests.outcome_of(asked, Answer("decline"))
        self._turn_tasks.add(
            asking := asyncio.create_task(turn.ask(replace(request, for_session=requests.scope_of(asked))))
        )
        await asyncio.wait([asking])
        self._turn_tasks.discard(asking)
        if asking.cancelled() or turn.interrupt.is_set():
            return {"outcome": {"outcome": "cancelled"}}
        self._reasons += filter(None, [turn.reason(asking.result())])
        return requests.outcome_of(asked, asking.result())

    async def _send_interrupt(self) -> None:
        await self.agent.cancel(self.id)

    async def _look_up_in_history(self, tag: str) -> Finding:
        """A replay has no stop reasons, and need not be whole, so it proves neither an end nor an absence."""
        if heard := next((each for each in self.replay.turns if mark(tag) in each.prompt), None):
            return cut_after(heard.steps, heard.texts)
        return Cut("The message is not in the history that the agent shows, but it may have begun on it.")

    async def _changed_elsewhere(self) -> bool:
        return not await self.has_background_work()  # it cannot be known, so the session is loaded for each turn

    def _hear(self, session: str, update: Json) -> None:
        if session == self.id:
            self._updates += 1
            self._heard.add(update)
            if update["sessionUpdate"] == "available_commands_update":
                self._can_compact |= any(each["name"] == "compact" for each in update["availableCommands"])
            for event in self._doings.of(update) if self._turn else ():
                self._emit(event)
        self._emit(Alive())
