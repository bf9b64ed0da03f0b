"""Run turns in an open OpenCode session."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable
from dataclasses import replace
from typing import Literal

from runtimes.acp.agent import Agent
from runtimes.acp.opencode import options, requests, terminals
from runtimes.acp.opencode.advice import ADVICE
from runtimes.acp.opencode.history import History
from runtimes.acp.opencode.records import PARSER, PendingRequest, RequestDetails, Statuses
from runtimes.acp.records import TokenUsage
from runtimes.acp.session import AcpNote, AcpSession
from runtimes.base import AgentLost, Answer, Declined, Finding, Finished, Retrying, SessionInfo, mark
from runtimes.keeper.rejoining import RejoinedProcess
from runtimes.records import Json
from runtimes.turns import Turn, cause_in

_WATCH_SECONDS = 0.5
_COUNT_SECONDS = 5
_REPLIES = {"allow": "once", "allow_session": "always", "decline": "reject"}


class _Note(AcpNote):
    began_at: float
    restricted_by: dict[str, str]


class OpenCodeSession(AcpSession):
    """An ACP session that also uses OpenCode's HTTP port."""

    def __init__(self, agent: Agent, info: SessionInfo, history: History, last_prompt: str) -> None:
        super().__init__(agent, info, history.session)
        self._history = history
        self._last_prompt = last_prompt  # the id or the mark of the last prompt that this process knows
        self._environment = options.environment_for(history.session)  # as the process was started
        self._can_compact = True  # although OpenCode does not list the command
        self._seen_requests: set[str] = set()

    async def ready(self) -> None:
        await terminals.check_free(await self._history.last_turn())

    async def steer(self, text: str) -> Literal["joined", "ended", "unable"]:
        """Send a second prompt. In OpenCode it joins the running one, which is not part of ACP."""
        if self._running_prompts is None:
            return "ended"
        # One that comes too late to join is a turn of its own, which is waited for too.
        self._running_prompts.append(asyncio.create_task(self._send_prompt(text, [])))
        return "joined"

    def _count_tokens(self, usage: TokenUsage) -> None:
        """Ignore ACP's figures, which cover only the last call of the model. `_result` counts the stored messages."""

    def _note(self) -> Json:
        self._began_at = time.time()
        return super()._note() | {"began_at": self._began_at, "restricted_by": self._environment}

    async def _catch_up(self, turn: Turn, process: RejoinedProcess) -> Finished:
        note = PARSER.parse(_Note, process.note, "note")
        self._began_at, self._environment = note.began_at, note.restricted_by
        return await super()._catch_up(turn, process)

    async def _result(self, turn: Turn, prompting: Awaitable[str]) -> Finished:
        counted: set[str] = set()
        self._during_turn(self._watch(turn))
        self._during_turn(self._keep_counting(turn, counted))
        self._last_prompt = mark(turn.tag)
        result = await super()._result(turn, prompting)
        await self._count_replies(turn, counted)
        if not (result.problem or turn.interrupt.is_set()):
            return result
        # Over ACP every failure of the model has the same code, and a turn cancelled between tries has "ended".
        stored = await self._look_up_in_history(turn.tag)
        if isinstance(stored, Finished):
            return stored
        return result if result.problem else Finished("interrupted", result.answer)

    async def _keep_counting(self, turn: Turn, counted: set[str]) -> None:
        """Report tokens while the turn runs, for a cap and for a turn that is cut."""
        while True:
            await asyncio.sleep(_COUNT_SECONDS)
            await self._count_replies(turn, counted)

    async def _count_replies(self, turn: Turn, counted: set[str]) -> None:
        with contextlib.suppress(AgentLost):
            for reply, usage in (await self._history.usage_since(self._began_at)).items():
                if reply not in counted and (usage.input_tokens or usage.output_tokens):
                    counted.add(reply)
                    turn.emit(usage)

    async def _look_up_in_history(self, tag: str) -> Finding:
        return await self._history.look_up(tag)

    async def _changed_elsewhere(self) -> bool:
        """Return whether a terminal has added a prompt or a restriction.

        The history is shared, but this process keeps the mode and model that the session had when it was opened.
        """
        try:
            await terminals.note_options(self._history)
            last = await self._history.last_turn()
        except AgentLost:
            return True
        if options.environment_for(self.id) != self._environment:
            return True
        if not last:
            return False
        return not (self._last_prompt and self._last_prompt in last[0].info.id + last[0].text)

    async def _watch(self, turn: Turn) -> None:
        """Poll for what ACP does not show: retries, and the requests of sub-agents, which would hang the turn."""
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            with contextlib.suppress(AgentLost):
                await self._report_retries()
            with contextlib.suppress(AgentLost):
                await self._take_up_requests(turn)

    async def _report_retries(self) -> None:
        statuses = await self._history.http.get("/session/status", Statuses, directory=self.info.directory)
        for status in statuses.root.values() if statuses else ():
            if status.type == "retry":
                self._emit(Retrying(ADVICE.problem(cause_in(status.message), status.message)))

    async def _take_up_requests(self, turn: Turn) -> None:
        listed = await self._history.http.get_list("/permission", PendingRequest, directory=self.info.directory)
        for pending in listed:
            if pending.session_id != self.id and pending.id not in self._seen_requests:
                self._seen_requests.add(pending.id)
                self._during_turn(self._answer_sub_agent(turn, pending))

    async def _answer_sub_agent(self, turn: Turn, pending: PendingRequest) -> None:
        if asked := PARSER.parse_or_skip(RequestDetails, pending.model_extra, "GET /permission"):
            request = requests.describe(asked, self.info.directory, in_sub_agent=True)
            answer = await turn.ask(replace(request, id=pending.id))
        else:
            turn.emit(Declined("for something that the relay could not read, in a sub-agent"))
            answer = Answer("decline")
        reply = {"reply": _REPLIES[answer.verdict]}
        if answer.text:
            reply["message"] = answer.text
        with contextlib.suppress(AgentLost):
            path = f"/permission/{pending.id}/reply"
            await self._history.http.call("POST", path, reply, directory=self.info.directory)
