"""Run chat's turns in an OpenCode terminal, through the relay's plugin.

A bridge imports this module as it starts, so the modules that parse OpenCode's output are imported where needed.
"""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import psutil

from runtimes.acp.opencode import options
from runtimes.acp.opencode.advice import ADVICE
from runtimes.base import AgentLost, Blocked, Cause, Event, Extras, Finding, Finished, Problem, SessionInfo
from runtimes.plugins.agent import PluginAgent
from runtimes.plugins.messages import Report
from runtimes.plugins.processes import is_terminal_in
from runtimes.plugins.terminal import ConnectedTerminal
from runtimes.records import Json
from runtimes.turns import Ask

if TYPE_CHECKING:
    from runtimes.acp.opencode.stored import StoredSessions

log = logging.getLogger(__name__)


def sessions_through(terminal: ConnectedTerminal) -> "StoredSessions":
    from runtimes.acp.opencode.http import TerminalClient
    from runtimes.acp.opencode.stored import StoredSessions

    return StoredSessions(TerminalClient(terminal))


async def info_through(terminal: ConnectedTerminal, check_directory: Callable[[str], None]) -> SessionInfo:
    """Describe the session as it runs in this terminal."""
    sessions = sessions_through(terminal)
    info = await sessions.info(await sessions.find(terminal.reference, check_directory))
    if terminal.report.details.get("approves_everything") and not info.read_only:
        return replace(info, permissions=f"{info.permissions}; its terminal approves every request by itself")
    return info


def why_too_permissive(terminal: ConnectedTerminal) -> str:
    """Return a sentence on what the terminal would allow that the session's last turn did not, if there is anything."""
    try:
        lacking = options.lacking_in(psutil.Process(terminal.pid), terminal.reference)
    except psutil.Error:
        raise AgentLost("the terminal was closed") from None
    if lacking:
        return f"An earlier terminal of the session had `{lacking[0]}`, and the open one does not."
    return terminal.report.refusal


class OpenCodePluginAgent(PluginAgent):
    """What is particular to OpenCode. `look_up` reads a session's history."""

    name = "opencode"
    advice = ADVICE
    needs_claim_file = True

    def __init__(self, look_up: Callable[[str, str], Awaitable[Finding]]) -> None:
        self._look_up = look_up

    async def has_session(self, pid: int, report: Report) -> bool:
        """Check that the caller is an OpenCode terminal in the reported directory, and record what restricts it."""
        if not is_terminal_in(pid, "opencode", report.directory):
            return False
        try:
            options.note_reported(psutil.Process(pid), report.session)
        except (Blocked, psutil.Error) as error:  # the terminal then counts as one without the plugin
            log.warning("An OpenCode terminal cannot be shared: %s", error)
            return False
        return True

    async def check(self, terminal: ConnectedTerminal) -> None:
        if reason := why_too_permissive(terminal):
            raise Blocked(Cause.BUSY, reason)  # the next try uses a process of the relay's own

    async def prepare(self, terminal: ConnectedTerminal, extras: Extras) -> Json | Finished:
        """Name the session's agent, model and effort. OpenCode would otherwise fall back to its defaults."""
        sessions = sessions_through(terminal)
        stored = await sessions.find(terminal.reference)
        agent = await sessions.agent_named(stored.mode, stored.session.directory)
        current = stored.session.model
        name = extras.model or (current.name if current else "")
        if extras.compact and not name:
            return Finished("failed", problem=Problem(Cause.OTHER, "The session has had no turn to compact yet."))
        variant = current.variant if current and current.name == name else None
        provider, _, model = name.partition("/")
        return {
            "agent": agent.name,
            "model": {"providerID": provider, "modelID": model} if name else None,
            "variant": extras.effort or (None if variant == "default" else variant),
        }

    async def look_up(self, reference: str, tag: str) -> Finding:
        return await self._look_up(reference, tag)

    async def decide(self, terminal: ConnectedTerminal, request: Json, ask: Ask) -> Json | None:
        from runtimes.acp.opencode import requests

        return await requests.decide(request, terminal.report.directory, ask)

    def progress_reader(self, emit: Callable[[Event], None]) -> Callable[[Json], None]:
        from runtimes.acp.opencode.plugin_progress import Progress

        return Progress(emit).read
