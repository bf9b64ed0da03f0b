"""Run an agent as the relay's own child. This serves brief calls, and any agent that has no keeper."""

import asyncio
import contextlib
import os
import signal
from asyncio.subprocess import PIPE
from collections.abc import AsyncIterator, Mapping, Sequence

from runtimes.keeper.program import EDGE_BYTES, EXIT_SECONDS, MAX_LINE_BYTES
from runtimes.process import AgentProcess, Unreadable, end_marked, environment_for, new_marker
from runtimes.records import Parser
from runtimes.system import identity_of


class ChildProcess(AgentProcess):
    """An agent whose pipes the relay holds itself, so that it ends with the relay."""

    def __init__(self, process: asyncio.subprocess.Process, marker: str, parser: Parser) -> None:
        assert process.stdin and process.stdout and process.stderr
        super().__init__(process.pid, marker, parser)
        self._process = process
        self._stdin, self._stdout = process.stdin, process.stdout
        self._stderr_tail = b""
        self._stderr_reader = asyncio.create_task(self._keep_stderr_tail(process.stderr))

    @classmethod
    async def start(
        cls, title: str, command: Sequence[str], *, directory: str, environment: Mapping[str, str], session: str
    ) -> "ChildProcess":
        marker = new_marker(session, identity_of(os.getpid()))
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            env=environment_for(directory, environment, marker),
            cwd=directory,
            limit=MAX_LINE_BYTES,
            start_new_session=True,  # Ctrl-C is for the relay, which lets turns finish
        )
        return cls(process, marker, Parser(title))

    def write_line(self, line: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(line + b"\n")

    async def _lines(self) -> AsyncIterator[bytes | Unreadable]:
        edges = b""
        while True:
            try:
                line = await self._stdout.readuntil()
            except asyncio.IncompleteReadError:
                return
            except asyncio.LimitOverrunError as overrun:
                skipped = await self._stdout.readexactly(overrun.consumed)
                edges = (edges or skipped)[:EDGE_BYTES] + skipped[-EDGE_BYTES:]
                continue
            yield Unreadable(edges + line[-EDGE_BYTES:]) if edges else line
            edges = b""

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
        self._stdin.close()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), EXIT_SECONDS)
        await self.kill()

    async def kill(self) -> None:
        if self.ended:
            return
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        await asyncio.to_thread(end_marked, self._is_own_marker)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), EXIT_SECONDS)
        await asyncio.wait([self._stderr_reader], timeout=1)  # the end of stderr says why it exited
        self.ended = True

    def _ending(self) -> tuple[int | None, str]:
        return self._process.returncode, self._stderr_tail.decode(errors="replace")

    async def _keep_stderr_tail(self, stderr: asyncio.StreamReader) -> None:
        while chunk := await stderr.read(2**16):
            self._stderr_tail = (self._stderr_tail + chunk)[-4000:]
