"""An open OpenCode session."""

import asyncio
import contextlib

from runtimes.acp.agent import Agent
from runtimes.acp.opencode import terminals
from runtimes.acp.opencode.history import ADVICE, History, text_of
from runtimes.acp.session import AcpSession
from runtimes.base import AgentLost, Declined, Finding, Finished, Retrying, SessionInfo, mark
from runtimes.session import Turn
from runtimes.turns import cause_in

_WATCH_SECONDS = 0.5


class OpenCodeSession(AcpSession):
    def __init__(self, agent: Agent, info: SessionInfo, history: History, last_prompt: str) -> None:
        super().__init__(agent, info, history.session)
        self._history, self._last_prompt = history, last_prompt  # its id, or its mark

    async def ready(self) -> None:
        await terminals.check_free(await self._history.last_turn())

    async def _run(self, turn: Turn, prompt: str) -> Finished:
        watcher = asyncio.create_task(self._watch())
        self._last_prompt = mark(turn.tag)
        try:
            result = await super()._run(turn, prompt)
        finally:
            watcher.cancel()
        if not (result.problem or turn.interrupt.is_set()):
            return result
        # Over ACP every failure of the model has the same code, and a turn cancelled between tries has "ended".
        if isinstance(stored := await self._in_history(turn.tag), Finished):
            return stored
        return result if result.problem else Finished("interrupted", result.answer)

    async def _in_history(self, tag: str) -> Finding:
        return await self._history.look_up(tag)

    async def _changed_elsewhere(self) -> bool:
        """The history is shared, but this process keeps the mode and model that the session had when it was opened."""
        try:
            last = await self._history.last_turn()
        except AgentLost:
            return True
        return bool(last) and not (self._last_prompt and self._last_prompt in last[0]["info"]["id"] + text_of(last[0]))

    async def _watch(self) -> None:
        """ACP shows neither a retry nor a sub-agent's request, which would hang the turn."""
        port, here = self._history.port, self.info.directory
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            with contextlib.suppress(AgentLost):
                for status in (await port.call("GET", "/session/status", directory=here) or {}).values():
                    if status["type"] == "retry":
                        self._emit(Retrying(ADVICE.problem(cause_in(status["message"]), status["message"])))
                for request in await port.call("GET", "/permission", directory=here) or ():
                    if request["sessionID"] != self.id:
                        asked = f"{request['permission']}: {', '.join(request['patterns'])}"
                        self._emit(Declined("to let a sub-agent use a tool", asked))
                        await port.call(
                            "POST", f"/permission/{request['id']}/reply", {"reply": "reject"}, directory=here
                        )
