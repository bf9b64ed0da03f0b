"""Run an agent's process, exchange lines of JSON with it, and end it together with everything that it started."""

import asyncio
import contextlib
import hashlib
import json
import os
import secrets
import signal
from asyncio.subprocess import PIPE
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

from runtimes.base import AgentLost
from runtimes.records import Json, Parser

MAX_LINE_BYTES = 32 * 2**20
_EXIT_SECONDS = 3
_EDGE_BYTES = 1024
_MAX_STRAY_LINES = 100  # a wrapper may print a banner, but not for ever
# Shell commands leave the agent's process group, but they inherit its environment.
_MARKER = "AGENT_RELAY_PROCESS"


@dataclass(frozen=True, slots=True)
class Unreadable:
    """A line of output that is not a JSON object, or is too long to read."""

    edges: bytes  # the whole line, or both ends of an overlong one, which usually name its session


def parse_line(line: bytes | Unreadable) -> Json | Unreadable:
    """Return the line as a JSON object, or as `Unreadable` if it is anything else."""
    if isinstance(line, Unreadable):
        return line
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(message := json.loads(line), dict):
            return message
    return Unreadable(line)


def _session_prefix(session: str) -> str:
    return hashlib.sha256(session.encode()).hexdigest()[:16] + "-"


def identity_of(pid: int) -> str:
    """Return an id for a live process, or an empty text if it has ended.

    The id includes the start time, so that a later process with the same pid has another id.
    """
    with contextlib.suppress(OSError):
        state, *fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return "" if state == "Z" else f"{pid}.{fields[18]}"
    return str(pid) if psutil.pid_exists(pid) else ""


def marker_of(process: psutil.Process) -> str:
    """Return the marker that a relay put in the process's environment. It is empty if no relay is its ancestor."""
    with contextlib.suppress(psutil.Error):
        return process.environ().get(_MARKER, "")
    return ""


def _find_marked(matches: Callable[[str], bool]) -> list[psutil.Process]:
    return [process for process in psutil.process_iter() if matches(marker_of(process))]


def kill_all(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()


def _end_marked(matches: Callable[[str], bool]) -> None:
    for _ in range(100):  # a process may start another just before it dies
        processes = _find_marked(matches)
        if not processes:
            return
        kill_all(processes)


def _outlived_its_relay(session: str, marker: str) -> bool:
    if not marker.startswith(_session_prefix(session)):
        return False
    relay = marker.split("-")[1]
    return identity_of(int(relay.partition(".")[0])) != relay


async def end_leftovers(session: str) -> None:
    """End the processes that a dead relay left running for this session."""
    await asyncio.to_thread(_end_marked, partial(_outlived_its_relay, session))


def has_leftovers(relay: str) -> bool:
    """Return whether any process is still running that the relay with this identity started."""
    return bool(_find_marked(lambda marker: f"-{relay}-" in marker))


def is_leftover(pid: int, session: str) -> bool:
    """Return whether a relay that is now dead started this process for this session."""
    with contextlib.suppress(psutil.Error):
        return _outlived_its_relay(session, marker_of(psutil.Process(pid)))
    return False


class AgentProcess:
    """A running agent program. A marker in its environment identifies every process that it starts."""

    def __init__(self, process: asyncio.subprocess.Process, marker: str, parser: Parser) -> None:
        assert process.stdin and process.stdout and process.stderr
        self.pid = process.pid
        self.ended = False
        self.parser = parser
        self._process = process
        self._marker = marker
        self._stdin, self._stdout = process.stdin, process.stdout
        self._stderr_tail = self._stray_line = b""
        self._stderr_reader = asyncio.create_task(self._keep_stderr_tail(process.stderr))

    @classmethod
    async def start(
        cls, title: str, command: Sequence[str], *, directory: str, environment: Mapping[str, str], session: str
    ) -> "AgentProcess":
        marker = f"{_session_prefix(session)}{identity_of(os.getpid())}-{secrets.token_hex(8)}"
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            env={**os.environ, **environment, "PWD": directory, _MARKER: marker},
            cwd=directory,
            limit=MAX_LINE_BYTES,
            start_new_session=True,  # Ctrl-C is for the relay, which lets turns finish
        )
        return cls(process, marker, Parser(title))

    def write_line(self, line: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(line + b"\n")

    def send(self, message: Json) -> None:
        self.write_line(json.dumps(message).encode())

    async def _lines(self) -> AsyncIterator[bytes | Unreadable]:
        edges = b""
        while True:
            try:
                line = await self._stdout.readuntil()
            except asyncio.IncompleteReadError:
                return
            except asyncio.LimitOverrunError as overrun:
                skipped = await self._stdout.readexactly(overrun.consumed)
                edges = (edges or skipped)[:_EDGE_BYTES] + skipped[-_EDGE_BYTES:]
                continue
            yield Unreadable(edges + line[-_EDGE_BYTES:]) if edges else line
            edges = b""

    async def messages(self) -> AsyncIterator[Json | Unreadable]:
        """Yield each line of output, until the process ends.

        When the iteration ends, the process and everything it started are gone. Only then may its turns count as over.
        """
        stray_lines = 0
        has_spoken = False
        async for line in self._lines():
            message = parse_line(line)
            if isinstance(message, Unreadable):
                stray_lines += 1
                if has_spoken:  # anything earlier is a wrapper's banner
                    self.parser.malformed("output line", "it is not a JSON object, or it is too long")
                self._stray_line = message.edges.strip()[:80] or self._stray_line
            else:
                stray_lines, self._stray_line = 0, b""
                has_spoken = True
            if stray_lines > _MAX_STRAY_LINES:
                break
            yield message
        await (self.kill() if stray_lines > _MAX_STRAY_LINES else self.stop())

    async def output(self) -> str:
        """Return all that a short command prints.

        If that is nothing, return stderr, where an old pi prints its version.
        """
        self._stdin.close()
        printed = b""
        while len(printed) < 2**20 and (chunk := await self._stdout.read(2**16)):
            printed += chunk
        if len(printed) < 2**20:
            status = await self._process.wait()
            await asyncio.wait([self._stderr_reader], timeout=1)
            if status:
                raise self.loss()
        return (printed or self._stderr_tail).decode(errors="replace")

    async def stop(self) -> None:
        """Give the process a moment to exit by itself, then kill whatever is left of it."""
        self._stdin.close()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), _EXIT_SECONDS)
        await self.kill()

    async def kill(self) -> None:
        """Kill the process and everything that it started."""
        if self.ended:
            return
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        await asyncio.to_thread(_end_marked, self._is_own_marker)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), _EXIT_SECONDS)
        await asyncio.wait([self._stderr_reader], timeout=1)  # the end of stderr says why it exited
        self.ended = True

    async def background_processes(self) -> set[psutil.Process]:
        """Return the processes that the agent's shell commands left in the background.

        The agent's own helpers, such as MCP servers, remain its children and are not included.
        """

        def find() -> set[psutil.Process]:
            marked = set(_find_marked(self._is_own_marker))
            with contextlib.suppress(psutil.Error):
                agent = psutil.Process(self.pid)
                return marked - {agent, *agent.children(recursive=True)}
            return set()

        return await asyncio.to_thread(find)

    @property
    def stray_output(self) -> str:
        """A clause for an error message that quotes the last unreadable line, if there is one."""
        line = self._stray_line.decode(errors="replace")
        return f", after printing {line!r}, which is not its protocol" if line else ""

    def loss(self) -> AgentLost:
        """Return an error that says how the process ended, with the last lines of its stderr but no stack frames."""
        lines = [line.strip() for line in self._stderr_tail.decode(errors="replace").splitlines()]
        lines = [line for line in lines if line and not line.startswith("at ")]
        stderr = " ".join(lines[-3:])[-500:]
        reason = f"its process ended with exit status {self._process.returncode}{self.stray_output}"
        return AgentLost(f"{reason}: {stderr}" if stderr else reason)

    def _is_own_marker(self, marker: str) -> bool:
        return marker == self._marker

    async def _keep_stderr_tail(self, stderr: asyncio.StreamReader) -> None:
        while chunk := await stderr.read(2**16):
            self._stderr_tail = (self._stderr_tail + chunk)[-4000:]
