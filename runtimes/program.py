"""A runtime's installed program: finding it, starting it, and saying why it does not work."""

import asyncio
import contextlib
import importlib
import re
import shutil
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from runtimes.base import AgentLost, Blocked, Cause
from runtimes.process import AgentProcess

START_SECONDS = 30
_NOWHERE = "/"  # the relay's own directory may be deleted, or hold another project's settings
_loaded: set[str] = set()


async def load_module(name: str) -> None:
    """The agents' libraries take most of a second to import, which neither `relay` nor its event loop should wait."""
    if name not in _loaded:
        await asyncio.to_thread(importlib.import_module, name)
        _loaded.add(name)


def settings_for(*default_command: str) -> type[BaseModel]:
    class Settings(BaseModel):
        model_config = ConfigDict(extra="forbid")

        command: list[str] = Field(default=list(default_command), min_length=1)

    return Settings


class Program:
    def __init__(self, title: str, table: str, command: Sequence[str], install: str = "") -> None:
        self.title, self.command = title, command
        self._table, self._install = f"[runtimes.{table}]", install
        self._processes: set[AgentProcess] = set()
        self._recent_enough: tuple[Path, float] | None = None

    def find(self) -> str:
        if program := shutil.which(Path(self.command[0]).expanduser()):
            return str(Path(program).absolute())
        install = f"Install {self.title}" + (self._install and f" (`{self._install}`)")
        raise Blocked(
            Cause.PROGRAM,
            f"The program `{self.command[0]}` was not found. {install}, "
            f"or give its path as `command` under {self._table}.",
        )

    def with_arguments(self, *arguments: str) -> list[str]:
        return [self.find(), *self.command[1:], *arguments]

    def broken(self, why: object) -> Blocked:
        fix = f"Check that it runs in a terminal, and `command` under {self._table}."
        return Blocked(Cause.PROGRAM, f"{self.title} did not start: {str(why).rstrip('.')}. {fix}")

    @contextlib.asynccontextmanager
    async def starting(
        self, *arguments: str, directory: str = _NOWHERE, environment: Mapping[str, str] = {}, session: str = ""
    ) -> AsyncIterator[AgentProcess]:
        """The block is the handshake. If that fails or takes too long, the process is ended."""
        command = self.with_arguments(*arguments)
        try:
            process = await AgentProcess.start(command, directory, environment, session)
        except OSError as error:
            raise self.broken(error.strerror) from None
        self._processes = {process, *(each for each in self._processes if not each.ended)}
        try:
            async with asyncio.timeout(START_SECONDS):
                yield process
        except BaseException as error:
            await process.kill()
            if isinstance(error, TimeoutError):
                raise self.broken(f"it gave no answer in {START_SECONDS} seconds{process.stray_output}") from None
            if isinstance(error, AgentLost):
                raise self.broken(error) from None
            raise

    async def output(self, *arguments: str) -> str:
        async with self.starting(*arguments) as process:
            printed = await process.output()
        await process.kill()
        return printed

    async def version(self) -> str:
        printed = await self.output("--version")
        if not (found := re.search(r"\d+\.\d+\.\d+", printed[:1000])):
            raise self.broken(f"for `--version` it printed {printed.strip()[:80]!r}, which is no version")
        return found[0]

    async def require_version(self, oldest: tuple[int, int, int], lacks: str) -> None:
        """`lacks` completes "... is too old to"."""
        program = Path(self.find()).resolve()
        if self._recent_enough == (installed := (program, program.stat().st_mtime)):
            return
        if tuple(map(int, (version := await self.version()).split("."))) < oldest:
            needed = ".".join(map(str, oldest))
            message = f"{self.title} {version} is too old to {lacks}. Install {needed} or later: `{self._install}`."
            raise Blocked(Cause.PROGRAM, message)
        self._recent_enough = installed

    async def close(self) -> None:
        await asyncio.gather(*(process.stop() for process in self._processes))
