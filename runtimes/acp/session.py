"""A session that one ACP agent's process has open, as far as the protocol alone can tell of it."""

import asyncio

from runtimes.acp.agent import Agent, Refusal
from runtimes.acp.choices import Choices
from runtimes.acp.updates import Heard, Replay
from runtimes.base import Alive, Cause, Cut, Finding, Finished, SessionInfo, mark
from runtimes.process import Json
from runtimes.session import ProcessSession, Turn
from runtimes.turns import answer_of, how_far

_REPLAY_PAUSE_SECONDS = 0.2


class AcpSession(ProcessSession):
    def __init__(self, agent: Agent, info: SessionInfo, session_id: str) -> None:
        super().__init__(agent.process, info)
        self.agent, self.id = agent, session_id
        self.replay, self._updates = Replay(), 0
        self._heard: Heard | Replay = self.replay
        agent.on_update, agent.on_event = self._hear, self._emit

    async def load(self, *, replaying: bool) -> Choices:
        method = "session/load" if replaying else "session/resume"
        stated = await self.agent.call(method, sessionId=self.id, cwd=self.info.directory, mcpServers=[])
        # A replay should end before that answer. One that went on would pass for the next turn's words.
        counted = -1
        while replaying and counted < (counted := self._updates):
            await asyncio.sleep(_REPLAY_PAUSE_SECONDS)
        return Choices(stated)

    async def ready(self) -> None:
        """ACP has no way to ask."""

    async def _run(self, turn: Turn, prompt: str) -> Finished:
        heard = self._heard = Heard(prompt)
        self.replay.turns.append(heard)
        try:
            end = await self.agent.call("session/prompt", sessionId=self.id, prompt=[{"type": "text", "text": prompt}])
        except Refusal as refusal:
            return Finished("failed", answer_of(heard.texts), self.agent.problem_of(refusal))
        answer, reason = answer_of(heard.texts), end.get("stopReason")
        if reason in ("end_turn", "cancelled"):
            return Finished("completed" if reason == "end_turn" else "interrupted", answer)
        return Finished("failed", answer, self.agent.advice.problem(Cause.OTHER, f"the turn stopped for `{reason}`"))

    async def _ask_to_stop(self) -> None:
        await self.agent.cancel(self.id)

    async def _in_history(self, tag: str) -> Finding:
        """A replay has no stop reasons, and need not be whole, so it proves neither an end nor an absence."""
        if heard := next((each for each in self.replay.turns if mark(tag) in each.prompt), None):
            return how_far(heard.steps, heard.texts)
        return Cut("The message is not in the history that the agent shows, but it may have begun on it.")

    async def _changed_elsewhere(self) -> bool:
        return not await self.has_background_work()  # it cannot be known, so the session is loaded for each turn

    def _hear(self, session: str, update: Json) -> None:
        if session == self.id:
            self._updates += 1
            self._heard.add(update)
        self._emit(Alive())
