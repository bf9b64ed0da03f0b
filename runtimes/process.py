"""Exchange lines of JSON with an agent's process, and end it together with everything that it started."""

import asyncio
import contextlib
import hashlib
import json
import os
import secrets
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import psutil

from runtimes.base import AgentLost
from runtimes.records import Json, Parser
from runtimes.system import is_alive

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


def end_marked(matches: Callable[[str], bool]) -> None:
    for _ in range(100):  # a process may start another just before it dies
        processes = _find_marked(matches)
        if not processes:
            return
        kill_all(processes)


def _has_lost_its_owner(session: str, marker: str) -> bool:
    return marker.startswith(_session_prefix(session)) and not is_alive(marker.split("-")[1])


async def end_leftovers(session: str) -> None:
    """End the processes that a dead relay or a dead keeper left running for this session."""
    await asyncio.to_thread(end_marked, partial(_has_lost_its_owner, session))


def has_leftovers(owner: str) -> bool:
    """Return whether any process is still running that the relay or the keeper with this identity started."""
    return bool(_find_marked(lambda marker: f"-{owner}-" in marker))


def new_marker(session: str, owner: str) -> str:
    """Return the marker for an agent's process. `owner` is the identity of the process that holds its pipes."""
    return f"{_session_prefix(session)}{owner}-{secrets.token_hex(8)}"


def environment_for(directory: str, added: Mapping[str, str], marker: str) -> dict[str, str]:
    return {**os.environ, **added, "PWD": directory, _MARKER: marker}


class AgentProcess(ABC):
    """A running agent program. A marker in its environment identifies every process that it starts."""

    def __init__(self, pid: int, marker: str, parser: Parser) -> None:
        self.pid = pid
        self.ended = False
        self.parser = parser
        self._marker = marker
        self._stray_line = b""

    @abstractmethod
    def write_line(self, line: bytes) -> None: ...

    @abstractmethod
    def _lines(self) -> AsyncIterator[bytes | Unreadable]: ...

    @abstractmethod
    async def stop(self) -> None:
        """Give the process a moment to exit by itself, then kill whatever is left of it."""

    @abstractmethod
    async def kill(self) -> None:
        """Kill the process and everything that it started."""

    @abstractmethod
    def _ending(self) -> tuple[int | None, str]:
        """Return the exit status if it is known, and the end of stderr."""

    def begin_turn(self, tag: str, session: str, note: Json) -> "TurnRecord":
        """Begin the record from which a later relay could rejoin this turn. Only a kept process has one."""
        return TurnRecord()

    def send(self, message: Json) -> None:
        self.write_line(json.dumps(message).encode())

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

        return set() if self.ended else await asyncio.to_thread(find)

    @property
    def stray_output(self) -> str:
        """A clause for an error message that quotes the last unreadable line, if there is one."""
        line = self._stray_line.decode(errors="replace")
        return f", after printing {line!r}, which is not its protocol" if line else ""

    def loss(self) -> AgentLost:
        """Return an error that says how the process ended, with the last lines of its stderr but no stack frames."""
        status, stderr_tail = self._ending()
        lines = [line.strip() for line in stderr_tail.splitlines()]
        lines = [line for line in lines if line and not line.startswith("at ")]
        stderr = " ".join(lines[-3:])[-500:]
        how = "" if status is None else f" with exit status {status}"
        reason = f"its process ended{how}{self.stray_output}"
        return AgentLost(f"{reason}: {stderr}" if stderr else reason)

    def _is_own_marker(self, marker: str) -> bool:
        return marker == self._marker


class TurnRecord:
    """What an adapter tells the keeper about a running turn. This class is for a process that has no keeper."""

    def note(self, **fields: object) -> None:
        """Add to the note that the turn began with."""

    def await_end(self, name: str, *patterns: Json) -> None:
        """Count the turn as running until a line fits one of the patterns, or a later call has the same name.

        A line fits if it has every key and value of the pattern. None stands for any value.
        """

    def release_with(self, message: Json) -> None:
        """Name the message that frees the session, should the turn end with no relay while others go on."""

    def close(self) -> None:
        """Say that the relay has seen the turn's end."""
