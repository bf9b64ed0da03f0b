"""Tell whether a terminal has a pi session open.

pi takes no lock and hides its arguments. So for a terminal without the relay's extension, this is a guess.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from pathlib import Path

import psutil

from runtimes import system
from runtimes.base import Blocked, Cause, Terminal
from runtimes.pi import options
from runtimes.pi.folder import ConfigFolder
from runtimes.pi.history import SessionFile
from runtimes.plugins.registry import TerminalRegistry
from runtimes.process import marker_of
from runtimes.program import Program
from runtimes.records import Malformed


def _name_used_for(process: psutil.Process, program: str) -> str:
    """Return the path by which its shell started the program, which may be another link to the same file."""
    path = process.environ().get("_", "")
    return path if Path(process.cwd(), path).resolve() == Path(program).resolve() else program


def _open_in(directory: Path) -> list[psutil.Process]:
    terminals = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if system.title_of(process) == "pi" and Path(process.cwd()) == directory and not marker_of(process):
                terminals.append(process)
    return terminals


class Terminals:
    """Finds the terminals that probably have a session open, and notes their options."""

    def __init__(
        self,
        folder: ConfigFolder,
        program: Program,
        registry: TerminalRegistry,
        measure_plain_pi: Callable[[], Awaitable[int]],
    ) -> None:
        self._folder, self._program, self._measure_plain_pi = folder, program, measure_plain_pi
        self._registry = registry
        self._plain_length = 0

    def _terminals_of(self, stored: SessionFile) -> list[psutil.Process]:
        """Return the terminals without the extension that may have the session open.

        If a directory has N of them, they are taken to have the N sessions that were last typed in there, apart from
        those that the extension has reported.
        """
        in_directory = _open_in(Path(stored.directory).resolve())
        terminals = [process for process in in_directory if not self._registry.has_process(process.pid)]
        typed_at = stored.last_typed_at() if terminals else 0
        if not typed_at:
            return []
        newer = 0
        for other in self._folder.sessions():
            with contextlib.suppress(Malformed):  # another session's bad file must not block this one
                is_candidate = other.directory == stored.directory and not self._registry.on(other.id)
                if is_candidate and other.id != stored.id and other.last_typed_at() > typed_at:
                    newer += 1
        return terminals if newer < len(terminals) else []

    async def _note(self, stored: SessionFile, terminals: list[psutil.Process], *, is_attaching: bool) -> str:
        ancestors = [process for process in terminals if process in psutil.Process().parents()]
        lengths, unmeasured = [], []
        for process in ancestors or terminals:
            with contextlib.suppress(OSError, psutil.Error):
                if not system.is_interactive(process.pid):
                    continue
                if length := system.command_line_length(process.pid):
                    program = self._program.find()
                    lengths.append(length - len(_name_used_for(process, program)) + len(program))
                elif length is None:
                    unmeasured.append(options.UNKNOWN_LENGTH)
        if lengths and not self._plain_length:
            self._plain_length = await self._measure_plain_pi()
        extra = [length - self._plain_length for length in lengths] + unmeasured
        return options.note(stored, extra, is_attaching=is_attaching and bool(extra))

    async def note_options(self, stored: SessionFile, *, is_attaching: bool) -> str:
        return await self._note(stored, await asyncio.to_thread(self._terminals_of, stored), is_attaching=is_attaching)

    async def check_free(self, stored: SessionFile) -> None:
        """Raise `Blocked` if a terminal probably has the session open."""
        if self._registry.on(stored.id):
            raise Blocked(Cause.BUSY, "A terminal has just opened the session.")
        if terminals := await asyncio.to_thread(self._terminals_of, stored):
            await self._note(stored, terminals, is_attaching=False)
            raise Blocked(
                Cause.BUSY,
                "pi is open in another program in the session's directory, probably on this session. Quit it there, "
                "or give it a prompt in another session. To run messages in that terminal, run "
                "`relay plugin install pi` and enter `/reload` there.",
                Terminal(),
            )
