"""An adapter for the toy agent in heron.py, with only the required parts of the contract.

Heron cannot tell when a terminal has a session, so this adapter does not check for one.
"""

import asyncio
import contextlib
import os
import re
import sys
import tempfile
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path

import psutil
from pydantic import BaseModel, ValidationError

from runtimes import base


class Settings(BaseModel):
    command: list[str] = [sys.executable, str(Path(__file__).with_name("heron.py"))]


class Header(BaseModel):
    cwd: str
    read_only: bool = False


class Block(BaseModel):
    type: str
    text: str = ""
    input: dict[str, str] = {}


class Entry(BaseModel):
    role: str
    content: list[Block] = []
    status: int | None = None  # the model's HTTP status, in the entry that ends a turn

    @property
    def text(self) -> str:
        return "".join(block.text for block in self.content)


def sessions_folder() -> Path:
    return Path.home() / ".heron"


def create_session(folder: Path, header: Header) -> Path:
    folder.mkdir(exist_ok=True)
    file = folder / str(uuid.uuid4())
    file.write_text(header.model_dump_json() + "\n")
    return file


def read_session(file: Path) -> tuple[Header, list[Entry]]:
    first, *rest = file.read_bytes().splitlines()
    try:
        return Header.model_validate_json(first), [Entry.model_validate_json(line) for line in rest]
    except ValidationError:
        raise base.AgentLost("Heron's session file cannot be read") from None


def find_turn(file: Path, tag: str) -> base.Finding:
    """Return what the history says about a turn that is no longer running."""
    _, entries = read_session(file)
    starts = [index for index, entry in enumerate(entries) if entry.text.startswith(base.mark(tag))]
    if not starts:
        return base.NeverReceived()  # Heron stores a prompt before it calls the model.
    answer, steps = "", []
    for entry in entries[starts[0] + 1 :]:
        if entry.status == 200:
            return base.Finished("completed", answer)
        if entry.status:
            cause = {401: base.Cause.LOGIN, 429: base.Cause.USAGE_LIMIT}.get(entry.status, base.Cause.PROVIDER)
            return base.Finished("failed", problem=base.Problem(cause, f"Heron's model answered {entry.status}."))
        if entry.role == "user" and entry.text:
            break  # This is the next turn's prompt.
        answer = entry.text or answer
        steps += [f"$ {block.input.get('command')}" for block in entry.content if block.type == "tool_use"]
    return base.Cut("Heron received the message.", steps=tuple(steps))


def processes_of(file: Path) -> list[psutil.Process]:
    """Return the session's processes. Its shell commands inherit the variable, even if they detach."""
    processes = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get("RELAY_HERON_SESSION") == str(file):
                processes.append(process)
    return processes


def kill_processes_of(file: Path) -> None:
    while processes := processes_of(file):
        for process in processes:
            with contextlib.suppress(psutil.Error):
                process.kill()


class HeronSession:
    """An open session. Each turn is one process."""

    def __init__(self, command: list[str], file: Path, info: base.SessionInfo, environment: Mapping[str, str]) -> None:
        self.info = info
        self._command = command
        self._file = file
        self._environment = {**os.environ, **environment, "RELAY_HERON_SESSION": str(file)}
        self._running_tag: str | None = None
        self._was_lost = False

    async def usable(self) -> bool:
        return not self._was_lost

    async def ready(self) -> None:
        """Heron never starts a turn by itself, so a session is always ready."""

    async def turn(
        self, prompt: str, tag: str, emit: Callable[[base.Event], None], interrupt: asyncio.Event
    ) -> base.Finished:
        if interrupt.is_set():
            return base.Finished("interrupted")
        if not prompt.startswith(base.mark(tag)):
            prompt = f"{base.mark(tag)}\n{prompt}"
        process = await asyncio.create_subprocess_exec(
            *self._command, self._file, prompt, cwd=self.info.directory, env=self._environment
        )
        self._running_tag = tag
        waits = [asyncio.create_task(process.wait()), asyncio.create_task(interrupt.wait())]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
            kill_processes_of(self._file)
            await process.wait()
            self._running_tag = None
        finding = find_turn(self._file, tag)
        if isinstance(finding, base.Finished):
            return finding
        if interrupt.is_set():
            return base.Finished("interrupted")
        self._was_lost = True
        raise base.AgentLost(f"Heron ended with exit status {process.returncode}")

    async def force_stop(self, patience: float) -> str:
        kill_processes_of(self._file)
        return "Heron's process was ended."

    async def look_up(self, tag: str) -> base.Finding:
        return base.MayBeRunning() if tag == self._running_tag else find_turn(self._file, tag)

    async def has_background_work(self) -> bool:
        return False

    async def release(self) -> None:
        kill_processes_of(self._file)


class HeronRuntime:
    """Lists, creates and opens Heron's sessions."""

    def __init__(self, settings: Settings) -> None:
        self._command = settings.command
        self._opened: set[Path] = set()

    def check_installed(self) -> None:
        if not Path(self._command[-1]).is_file():
            raise base.Blocked(base.Cause.PROGRAM, "Heron was not found. Set `command` under [runtimes.heron].")

    async def list_sessions(self) -> list[base.ListedSession]:
        sessions = []
        for file in sessions_folder().glob("*"):
            header, entries = read_session(file)
            first_prompt = entries[0].text if entries else ""
            sessions.append(base.ListedSession(file.name, header.cwd, first_prompt, file.stat().st_mtime))
        return sorted(sessions, key=lambda session: session.updated_at, reverse=True)

    async def validate(self, reference: str) -> base.SessionInfo:
        header, _ = read_session(self._find(reference))
        permissions = "use no tools" if header.read_only else "run any command, without asking"
        return base.SessionInfo(reference, header.cwd, permissions, read_only=header.read_only)

    async def new(self, like: str | None, as_of: float, directory: str) -> str:
        try:
            read_only = like is not None and (await self.validate(like)).read_only
        except base.Blocked:
            read_only = True  # The old session is lost, so start with the fewest permissions.
        return create_session(sessions_folder(), Header(cwd=directory, read_only=read_only)).name

    async def open(
        self, reference: str, check_directory: Callable[[str], None], environment: Mapping[str, str] = {}
    ) -> base.OpenSession:
        self.check_installed()
        info = await self.validate(reference)
        check_directory(info.directory)
        file = self._find(reference)
        kill_processes_of(file)  # A relay that died may have left a turn running.
        self._opened.add(file)
        return HeronSession(self._command, file, info, environment)

    async def peek(self, reference: str, tag: str) -> base.Finding:
        finding = find_turn(self._find(reference), tag)
        return finding if isinstance(finding, base.Finished) else base.MayBeRunning()

    async def probe(self, reference: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            file = create_session(Path(folder), Header(cwd=folder, read_only=True))
            scratch = HeronSession(self._command, file, base.SessionInfo("", folder, ""), {})
            result = await scratch.turn("Reply with OK.", "probe", lambda event: None, asyncio.Event())
        if result.problem:
            raise base.Blocked(result.problem.cause, result.problem.message)

    async def close(self) -> None:
        for file in self._opened:
            kill_processes_of(file)

    def _find(self, reference: str) -> Path:
        file = sessions_folder() / reference
        if not (re.fullmatch(r"[0-9a-f-]{36}", reference) and file.exists()):
            raise base.Blocked(base.Cause.SESSION, "Heron has no such session. `relay sessions` lists the ones it has.")
        return file


adapter = base.RuntimeAdapter(settings=Settings, create=HeronRuntime)
