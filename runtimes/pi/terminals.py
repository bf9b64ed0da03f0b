"""Telling whether a terminal has a pi session. pi takes no lock, and hides its arguments, so this is a guess."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from pathlib import Path

import psutil

from runtimes.base import Blocked, Cause, Terminal
from runtimes.pi import options
from runtimes.pi.folder import Folder
from runtimes.pi.history import Stored
from runtimes.process import marker_of
from runtimes.program import Program


def command_line_length(process: psutil.Process) -> int:
    """psutil would drop the zeros that pi has written over its arguments."""
    return len(Path(f"/proc/{process.pid}/cmdline").read_bytes())


def _is_interactive(process: psutil.Process) -> bool:
    return str(Path(f"/proc/{process.pid}/fd/0").readlink()).startswith(("/dev/pts/", "/dev/tty"))


def _name_used_for(process: psutil.Process, program: str) -> str:
    """Return the path by which its shell started the program, which may be another link to the same file."""
    path = process.environ().get("_", "")
    return path if Path(process.cwd(), path).resolve() == Path(program).resolve() else program


def _open_in(directory: Path) -> list[psutil.Process]:
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.name() == "pi" and Path(process.cwd()) == directory and not marker_of(process):
                found.append(process)
    return found


class Terminals:
    def __init__(self, folder: Folder, program: Program, measure_plain_pi: Callable[[], Awaitable[int]]) -> None:
        self._folder, self._program, self._measure_plain_pi = folder, program, measure_plain_pi
        self._plain_length = 0

    def _on(self, stored: Stored) -> list[psutil.Process]:
        """With N terminals in a directory, they are taken to have the N sessions last typed in there."""
        if not (terminals := _open_in(Path(stored.directory).resolve())) or not (typed_at := stored.last_typed_at()):
            return []
        beside = (each for each in self._folder.sessions() if each.directory == stored.directory)
        newer = sum(each.id != stored.id and each.last_typed_at() > typed_at for each in beside)
        return terminals if newer < len(terminals) else []

    async def _note(self, stored: Stored, terminals: list[psutil.Process], *, is_attaching: bool) -> str:
        ours = [each for each in terminals if each in psutil.Process().parents()]
        lengths = []
        for process in ours or terminals:
            with contextlib.suppress(OSError, psutil.Error):
                if _is_interactive(process) and (length := command_line_length(process)):
                    program = self._program.find()
                    lengths.append(length - len(_name_used_for(process, program)) + len(program))
        if lengths and not self._plain_length:
            self._plain_length = await self._measure_plain_pi()
        extra = [each - self._plain_length for each in lengths]
        return options.note(stored, extra, is_attaching=is_attaching and bool(lengths))

    async def note_options(self, stored: Stored, *, is_attaching: bool) -> str:
        return await self._note(stored, await asyncio.to_thread(self._on, stored), is_attaching=is_attaching)

    async def check_free(self, stored: Stored) -> None:
        if terminals := await asyncio.to_thread(self._on, stored):
            await self._note(stored, terminals, is_attaching=False)
            raise Blocked(
                Cause.BUSY,
                "pi is open in another program in the session's directory, probably on this session. Quit it there, "
                "or give it a prompt in another session.",
                Terminal(),
            )
