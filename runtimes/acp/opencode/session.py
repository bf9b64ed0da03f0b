"""An open OpenCode session."""

import asyncio
import contextlib
import time
from dataclasses import replace
from typing import Literal

from runtimes.acp import requests
from runtimes.acp.agent import Agent
from runtimes.acp.opencode import options, terminals
from runtimes.acp.opencode.history import ADVICE, History, text_of
from runtimes.acp.session import AcpSession
from runtimes.base import AgentLost, Finding, Finished, Retrying, SessionInfo, mark
from runtimes.records import Json
from runtimes.turns import Turn, cause_in

_WATCH_SECONDS = 0.5
_REPLIES = {"allow": "once", "allow_session": "always", "decline": "reject"}


class OpenCodeSession(AcpSession):
    def __init__(self, agent: Agent, info: SessionInfo, history: History, last_prompt: str) -> None:
        super().__init__(agent, info, history.session)
        self._history, self._last_prompt = history, last_prompt  # its id, or its mark
        self._environment = options.environment_for(history.session)  # which its process was started with
        self._can_compact = True  # though it does not say so
        self._added: list[asyncio.Task[str | None]] | None = None  # while a prompt is out
        self._taken_up: set[str] = set()

    async def ready(self) -> None:
        await terminals.check_free(await self._history.last_turn())

    async def steer(self, text: str) -> Literal["joined", "ended", "unable"]:
        """In OpenCode a second prompt joins the first, which is no part of ACP."""
        if self._added is None:
            return "ended"
        self._added.append(asyncio.create_task(super()._prompt(text, [])))
        return "joined"

    async def _prompt(self, text: str, more: list[Json]) -> str | None:
        added = self._added = []
        try:
            reason = await super()._prompt(text, more)
            for prompt in added:  # one that came too late to join is a turn of its own
                reason = await prompt
            return reason
        finally:
            self._added = None
            await asyncio.gather(*added, return_exceptions=True)

    def _count(self, usage: Json) -> None:
        """That is only the last call of the model, so the stored messages are counted instead."""

    async def _run(self, turn: Turn, prompt: str) -> Finished:
        self._during_turn(self._watch(turn))
        self._last_prompt, began_at = mark(turn.tag), time.time()
        result = await super()._run(turn, prompt)
        with contextlib.suppress(AgentLost):
            for usage in await self._history.usage_since(began_at):
                turn.emit(usage)
        if not (result.problem or turn.interrupt.is_set()):
            return result
        # Over ACP every failure of the model has the same code, and a turn cancelled between tries has "ended".
        if isinstance(stored := await self._look_up_in_history(turn.tag), Finished):
            return stored
        return result if result.problem else Finished("interrupted", result.answer)

    async def _look_up_in_history(self, tag: str) -> Finding:
        return await self._history.look_up(tag)

    async def _changed_elsewhere(self) -> bool:
        """The history is shared, but this process keeps the mode and model that the session had when it was opened."""
        try:
            await terminals.note_options(self._history)
            last = await self._history.last_turn()
        except AgentLost:
            return True
        if options.environment_for(self.id) != self._environment:
            return True
        return bool(last) and not (self._last_prompt and self._last_prompt in last[0]["info"]["id"] + text_of(last[0]))

    async def _watch(self, turn: Turn) -> None:
        """ACP shows neither a retry nor a sub-agent's request, which would hang the turn."""
        port, here = self._history.port, self.info.directory
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            with contextlib.suppress(AgentLost):
                for status in (await port.call("GET", "/session/status", directory=here) or {}).values():
                    if status["type"] == "retry":
                        self._emit(Retrying(ADVICE.problem(cause_in(status["message"]), status["message"])))
                for asked in await port.call("GET", "/permission", directory=here) or ():
                    if asked["sessionID"] != self.id and asked["id"] not in self._taken_up:
                        self._taken_up.add(asked["id"])
                        self._during_turn(self._answer_sub_agent(turn, asked))

    async def _answer_sub_agent(self, turn: Turn, asked: Json) -> None:
        kind, title = (
            "execute" if asked["permission"] == "bash" else "other",
            f"{asked['permission']}: {', '.join(asked['patterns'])}",
        )
        request = requests.describe(
            {"kind": kind, "title": title, "rawInput": asked.get("metadata")}, self.info.directory
        )
        answer = await turn.ask(
            replace(request, what=f"{request.what}, in a sub-agent", for_session=", ".join(asked.get("always", ())))
        )
        reply = {"reply": _REPLIES[answer.verdict]} | ({"message": answer.text} if answer.text else {})
        with contextlib.suppress(AgentLost):
            await self._history.port.call(
                "POST", f"/permission/{asked['id']}/reply", reply, directory=self.info.directory
            )
