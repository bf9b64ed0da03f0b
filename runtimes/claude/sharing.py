"""What is particular to Claude Code when chat shares a terminal through the relay's mod."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from runtimes import transcript
from runtimes.base import (
    NO_EXTRAS,
    Answer,
    CannotEnforce,
    Event,
    Extras,
    Finding,
    Finished,
    FollowUp,
    NeverReceived,
    Noted,
    PermissionMode,
    Request,
    SessionInfo,
    Usage,
    mark,
)
from runtimes.claude import chat_modes, commands, history, modes, options, terminals
from runtimes.claude.history import SessionFile
from runtimes.claude.records import PARSER
from runtimes.claude.records.content import Message, Reply, ToolResult
from runtimes.claude.records.mod import Details, FollowUpItem, PermissionRequest, UsageItem
from runtimes.claude.records.stream import Assistant, RateLimit
from runtimes.claude.run import Run, quota_of
from runtimes.plugins.agent import PluginAgent
from runtimes.plugins.messages import ChatTurn, Report
from runtimes.plugins.session import JOINED_AT_THE_DESK, PluginSession
from runtimes.plugins.terminal import ConnectedTerminal
from runtimes.program import load_module
from runtimes.records import Json
from runtimes.restrictions import Restrictions, cannot_apply
from runtimes.turns import Ask, Turn, answer_of

_LOOKS_FOR_AN_ANSWER = 25  # the file lags a little


def _details_of(terminal: ConnectedTerminal) -> Details:
    return PARSER.parse(Details, terminal.report.details, "mod's details")


def _restrictions_of(terminal: ConnectedTerminal) -> Restrictions:
    """Record the terminal's restrictions. Raise `Blocked` if it lacks one that the session had earlier."""
    running_with = options.of_terminal(terminal.pid) or {}
    options.RESTRICTIONS.add(terminal.reference, running_with)
    recorded = options.RESTRICTIONS.read(terminal.reference)
    for name, values in recorded.items():
        if name not in running_with or not set(values) <= set(running_with[name]):
            raise cannot_apply(name, "a terminal without it has the session. Quit that")
    return recorded


def has_another_process(terminal: ConnectedTerminal) -> bool:
    """Return whether any other Claude Code has the terminal's session open, so that a turn could branch it."""
    return any(entry.session_id == terminal.reference and entry.pid != terminal.pid for entry in terminals.running())


def join(
    agent: PluginAgent, terminal: ConnectedTerminal, directory: str, chosen: PermissionMode | None
) -> PluginSession:
    """Return the session as this terminal has it now, held to the mode that chat has chosen."""
    if Path(terminal.report.directory).resolve() != Path(directory).resolve():
        message = "The session's terminal works in another directory than the one in which the session began."
        raise agent.busy(terminal, message)
    info = SessionInfo(terminal.reference, directory, "")
    details, restrictions = _details_of(terminal), _restrictions_of(terminal)
    if chosen:
        chat_modes.check_in_terminal(chosen, details.mode, details.enforced_modes)
        return PluginSession(agent, terminal, chat_modes.info_in(chosen, info, details.mode, restrictions))
    return PluginSession(agent, terminal, modes.with_mode(info, details.mode, restrictions))


def _result(status: Literal["completed", "failed", "interrupted"], texts: list[str], error: str) -> Finished:
    problem = history.problem_of(None, None, error) if status == "failed" else None
    return Finished(status, answer_of(texts), problem)


def _usage_of(item: UsageItem) -> Usage:
    quota = None
    if limit := max(item.limits, key=lambda limit: limit.percent_used, default=None):
        quota = quota_of(RateLimit(utilization=limit.percent_used / 100, rate_limit_type=limit.kind))
    return Usage(
        input_tokens=item.tokens.all_input,
        output_tokens=item.tokens.output_tokens or 0,
        cost=item.cost,
        context_used=item.context.tokens,
        context_size=item.context.window,
        quota=quota,
    )


class ClaudeAgent(PluginAgent):
    """Checks a Claude Code terminal, and translates what its mod reports."""

    name = "claude"
    advice = history.ADVICE
    sees_images = False  # a mod's prompt cannot carry one, so the agent reads the saved file

    async def has_session(self, pid: int, report: Report) -> bool:
        entry = terminals.entry_of(pid)
        return entry is not None and entry.session_id == report.session

    def take_over_remark(self, pid: int) -> str:
        return commands.take_over_remark(pid)

    async def check(self, terminal: ConnectedTerminal) -> None:
        await self._checked_mode(terminal)

    async def prepare(self, terminal: ConnectedTerminal, extras: Extras) -> Json | Finished:
        return {"mode": await self._checked_mode(terminal)}  # the mod drops the prompt if that changes on the way

    async def _checked_mode(self, terminal: ConnectedTerminal) -> str:
        """Return the terminal's mode. Raise `Blocked` if it allows more than the last turn's did."""
        details = _details_of(terminal)
        last = details.last_turn_mode or await asyncio.to_thread(lambda: SessionFile.find(terminal.reference).mode())
        if modes.width(details.mode) > modes.width(last):
            raise self.busy(
                terminal,
                f"The session's terminal is in the mode `{details.mode}`, which allows more than its last turn's "
                f"`{last}`. Run one turn there, or switch it back with Shift-Tab.",
            )
        return details.mode

    async def look_up(self, reference: str, tag: str) -> Finding:
        return await asyncio.to_thread(lambda: SessionFile.find(reference).look_up(tag))

    async def turns_left_out(self, reference: str, tag: str) -> int:
        return await asyncio.to_thread(
            lambda: transcript.turns_left_out(SessionFile.find(reference).links(), mark(tag))
        )

    async def result_of(self, terminal: ConnectedTerminal, turn: ChatTurn) -> Finished:
        if turn.state == "failed":
            return _result("failed", turn.texts, turn.error)
        if turn.state == "completed" and not turn.texts:  # an answer that is too long for a report is left out of it
            for _ in range(_LOOKS_FOR_AN_ANSWER):
                if isinstance(stored := await self.look_up(terminal.reference, turn.tag), Finished):
                    return stored
                if isinstance(stored, NeverReceived):  # a compaction has no prompt
                    break
                await asyncio.sleep(0.2)
        return await super().result_of(terminal, turn)

    async def decide(self, terminal: ConnectedTerminal, request: Json, ask: Ask) -> Json | None:
        await load_module("claude_agent_sdk")
        import claude_agent_sdk as sdk

        from runtimes.claude import requests

        asked = PARSER.parse(PermissionRequest, request, "PermissionRequest")
        was_asked = False

        async def ask_a_person(request: Request) -> Answer:
            nonlocal was_asked
            was_asked = True
            return await ask(request)

        context = sdk.ToolPermissionContext()
        directory = asked.cwd if asked.tool_name == "Bash" else terminal.report.directory
        result = await requests.decide(ask_a_person, asked.tool_name, asked.tool_input, context, directory)
        if not was_asked:  # chat cannot show it
            return None
        if isinstance(result, sdk.PermissionResultDeny):
            return {"behavior": "deny", "message": result.message}
        if asked.tool_name == "ExitPlanMode":  # the terminal ignores an approval that names no mode
            leave = {"type": "setMode", "mode": "default", "destination": "session"}
            return {"behavior": "allow", "updatedInput": {}, "updatedPermissions": [leave]}
        decision: Json = {"behavior": "allow"}
        if result.updated_input is not None:
            decision["updatedInput"] = result.updated_input
        return decision

    def progress_reader(self, emit: Callable[[Event], None]) -> Callable[[Json], None]:
        run = Run(Turn("", emit, asyncio.Event(), NO_EXTRAS), prompted=True)

        def read(item: Json) -> None:
            match item.get("kind"):
                case "reply":
                    run.on_reply(Assistant(message=PARSER.parse(Reply, item | {"model": ""}, "mod's reply")))
                case "results":
                    for block in PARSER.parse(Message, item, "mod's results").content:
                        if isinstance(block, ToolResult):
                            run.on_tool_result(block)
                case "usage":
                    emit(_usage_of(PARSER.parse(UsageItem, item, "mod's usage")))
                case "joined":
                    emit(Noted(JOINED_AT_THE_DESK))
                case "follow_up":
                    ended = PARSER.parse(FollowUpItem, item, "mod's follow-up")
                    emit(FollowUp(_result(ended.status, ended.texts, ended.error)))

        return read


def why_not_in(terminal: ConnectedTerminal, mode: PermissionMode) -> str:
    """Return why the terminal cannot run a turn in the mode, or "" if it can."""
    details = _details_of(terminal)
    try:
        chat_modes.check_in_terminal(mode, details.mode, details.enforced_modes)
    except CannotEnforce as reason:
        return str(reason)
    return ""
