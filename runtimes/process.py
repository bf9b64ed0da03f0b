"""An agent's process: its lines in and out, and ending it together with what it started."""

import asyncio
import contextlib
import os
import secrets
import signal
from asyncio.subprocess import PIPE
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

MAX_LINE_BYTES = 32 * 2**20
_EXIT_SECONDS = 3
_EDGE_BYTES = 1024
# Shell commands leave the agent's process group, but they inherit its environment.
_MARKER = "AGENT_RELAY_PROCESS"


@dataclass(frozen=True, slots=True)
class Overlong:
    edges: bytes  # the line's two ends, which usually say whose it was


class AgentProcess:
    def __init__(self, process: asyncio.subprocess.Process, marker: str) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process, self._marker = process, marker
        self._stdin, self._stdout = process.stdin, process.stdout
        self._stderr_tail = b""
        self._stderr_reader = asyncio.create_task(self._keep_stderr_tail(process.stderr))

    @classmethod
    async def start(cls, command: Sequence[str]) -> "AgentProcess":
        marker = secrets.token_hex(8)
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            env=os.environ | {_MARKER: marker},
            cwd=Path("/"),  # ours may be deleted, or hold another project's settings
            limit=MAX_LINE_BYTES,
            start_new_session=True,  # Ctrl-C is for the relay, which lets turns finish
        )
        return cls(process, marker)

    def write_line(self, line: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(line + b"\n")

    async def lines(self) -> AsyncIterator[bytes | Overlong]:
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
            yield Overlong(edges + line[-_EDGE_BYTES:]) if edges else line
            edges = b""

    async def stop(self) -> None:
        """Let it exit by itself. If it does not, or dies badly, end everything that it started."""
        self._stdin.close()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), _EXIT_SECONDS)
        if self._process.returncode != 0:
            await self.kill()

    async def kill(self) -> None:
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        await asyncio.to_thread(self._kill_descendants)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), _EXIT_SECONDS)

    @property
    def last_words(self) -> str:
        """How it ended, for an error message."""
        said = " ".join(self._stderr_tail.decode(errors="replace").strip().splitlines()[-3:])
        return f"exit status {self._process.returncode}" + (f": {said}" if said else "")

    def _kill_descendants(self) -> None:
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get(_MARKER) == self._marker:
                    process.kill()

    async def _keep_stderr_tail(self, stderr: asyncio.StreamReader) -> None:
        while chunk := await stderr.read(2**16):
            self._stderr_tail = (self._stderr_tail + chunk)[-500:]
