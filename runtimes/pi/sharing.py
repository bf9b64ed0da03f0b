"""Run chat's turns in a pi terminal, through the relay's extension.

A bridge imports this module as it starts, so the modules that parse pi's output are imported where they are needed.
"""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from runtimes import transcript
from runtimes.base import Blocked, CannotEnforce, Cause, Event, Extras, Finding, Finished, SessionInfo, mark
from runtimes.pi import options
from runtimes.pi.advice import ADVICE
from runtimes.plugins.agent import PluginAgent
from runtimes.plugins.messages import Report
from runtimes.plugins.processes import is_terminal_in
from runtimes.plugins.session import PluginSession
from runtimes.plugins.terminal import ConnectedTerminal
from runtimes.records import Json, Malformed
from runtimes.turns import Ask

if TYPE_CHECKING:
    from runtimes.pi.history import SessionFile
    from runtimes.pi.records.extension import Details

log = logging.getLogger(__name__)


def details_of(report: Report) -> "Details":
    from runtimes.pi.records import PARSER
    from runtimes.pi.records.extension import Details

    return PARSER.parse(Details, report.details, "extension's report")


class PiPluginAgent(PluginAgent):
    """What is particular to pi. `find` returns a stored session, or raises `Blocked`."""

    name = "pi"
    advice = ADVICE
    needs_claim_file = True

    def __init__(self, find: Callable[[str], "SessionFile"]) -> None:
        self._find = find

    async def has_session(self, pid: int, report: Report) -> bool:
        """Check that the caller is a pi terminal in the session's directory, and record its options."""
        try:
            arguments = details_of(report).arguments
        except Malformed:
            return False
        directory = report.directory
        with contextlib.suppress(Blocked):  # a new session has no file yet, and `check` compares the directories later
            directory = (await asyncio.to_thread(self._find, report.session)).directory
        if not is_terminal_in(pid, "pi", directory, interpreters=("node", "nodejs", "bun")):
            return False
        try:
            options.note_reported(report.session, arguments, directory)
        except Blocked as blocked:  # the terminal then counts as one without the extension
            log.warning("A pi terminal cannot be shared: %s", blocked)
            return False
        return True

    async def check(self, terminal: ConnectedTerminal) -> None:
        from runtimes.pi.modes import own_setup

        details = details_of(terminal.report)
        stored = await asyncio.to_thread(self._find, terminal.reference)
        if Path(stored.directory).resolve() != Path(terminal.report.directory).resolve():
            message = "The session's terminal works in another directory than the session. Quit it there."
            raise Blocked(Cause.BUSY, message, terminal.as_terminal())
        options.check_reported(stored.id, details.arguments, stored.directory)
        last_tools = (await asyncio.to_thread(own_setup, stored)).tool_names
        if last_tools is not None and (added := set(details.tools) - {*last_tools, *details.typed_tools}):
            raise Blocked(
                Cause.PERMISSIONS,
                f"The session's terminal has tools that its last turn did not: {', '.join(sorted(added))}. "
                "Run one turn there to let chat use them, or quit it.",
                terminal.as_terminal(),
            )

    async def prepare(self, terminal: ConnectedTerminal, extras: Extras) -> Json | Finished:
        """Name the tools that `check` has passed. The extension drops the prompt if the terminal has more by then."""
        await self.check(terminal)
        return {"tools": details_of(terminal.report).tools}

    async def look_up(self, reference: str, tag: str) -> Finding:
        return await asyncio.to_thread(lambda: self._find(reference).look_up(tag))

    async def decide(self, terminal: ConnectedTerminal, request: Json, ask: Ask) -> Json | None:
        from runtimes.pi import dialogs
        from runtimes.pi.records import PARSER, rpc

        dialog = PARSER.parse_or_skip(rpc.Dialog, request, "dialog")
        if not dialog:
            return None
        fields, answer = await dialogs.ask(ask, dialog, terminal.report.directory)
        if answer.allows or not answer.text:
            return fields
        turn = terminal.report.turn
        tag = turn.tag if turn and turn.is_open else "answer"
        return fields | {"reason": f"{mark(tag)} Your request was declined: {answer.text}"}

    def progress_reader(self, emit: Callable[[Event], None]) -> Callable[[Json], None]:
        from runtimes.pi.progress import Progress

        return Progress(emit).read

    async def turns_left_out(self, reference: str, tag: str) -> int:
        return await asyncio.to_thread(lambda: transcript.turns_left_out(self._find(reference).links(), mark(tag)))


class SharedPiSession(PluginSession):
    """A session in a pi terminal, whose model may not take images."""

    def __init__(self, agent: PluginAgent, terminal: ConnectedTerminal, info: SessionInfo) -> None:
        super().__init__(agent, terminal, info)
        details = details_of(terminal.report)
        self.sees_images = details.sees_images
        if info.mode and info.mode not in details.enforced_modes:
            raise CannotEnforce(
                "The session's terminal runs an older plugin, which cannot enforce a mode. "
                "Run `relay plugin install pi`, enter `/reload` at the terminal, and retry."
            )
