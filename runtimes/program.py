"""Find and start an agent's installed program, and explain why it does not work."""

import asyncio
import contextlib
import importlib
import re
import shutil
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict, Field

from runtimes.base import AgentLost, Blocked, Cause
from runtimes.child_process import ChildProcess
from runtimes.process import AgentProcess

if TYPE_CHECKING:
    from runtimes.keeper.keepers import Keepers

START_SECONDS = 30
# The relay's own directory may have been deleted, or may hold another project's settings.
_NEUTRAL_DIRECTORY = "/"
_loaded: set[str] = set()


async def load_module(name: str) -> None:
    """Import a module in a thread.

    An agent's library takes most of a second to import, and neither `relay` nor its event loop should wait for that.
    """
    if name not in _loaded:
        await asyncio.to_thread(importlib.import_module, name)
        _loaded.add(name)


def settings_for(*default_command: str) -> type[BaseModel]:
    """Return the model of a config table whose only key is `command`."""

    class Settings(BaseModel):
        model_config = ConfigDict(extra="forbid")

        command: list[str] = Field(default=list(default_command), min_length=1)

    return Settings


class Program:
    """An agent's program, as the `command` in its config table names it."""

    def __init__(self, title: str, table: str, command: Sequence[str], install: str = "") -> None:
        self.title, self.command = title, command
        self.keepers: Keepers | None = None  # Only a bridge has these.
        self._table, self._install = f"[runtimes.{table}]", install
        self._processes: set[AgentProcess] = set()
        self._checked_version: tuple[Path, float, tuple[int, int, int]] | None = None

    def find(self) -> str:
        """Return the program's full path, or raise `Blocked` with advice on installing it."""
        if program := shutil.which(Path(self.command[0]).expanduser()):
            return str(Path(program).absolute())
        install = f"Install {self.title}" + (f" (`{self._install}`)" if self._install else "")
        raise Blocked(
            Cause.PROGRAM,
            f"The program `{self.command[0]}` was not found. {install}, "
            f"or give its path as `command` under {self._table}.",
        )

    def with_arguments(self, *arguments: str) -> list[str]:
        return [self.find(), *self.command[1:], *arguments]

    def broken(self, reason: object) -> Blocked:
        """Return the error for a program that is installed but does not work."""
        fix = f"Check that it runs in a terminal, and `command` under {self._table}."
        return Blocked(Cause.PROGRAM, f"{self.title} did not start: {str(reason).rstrip('.')}. {fix}")

    @contextlib.asynccontextmanager
    async def starting(
        self,
        *arguments: str,
        directory: str = _NEUTRAL_DIRECTORY,
        environment: Mapping[str, str] = {},
        session: str = "",
        is_kept: bool = False,
    ) -> AsyncIterator[AgentProcess]:
        """Start the program, and let the `with` block do the handshake.

        If the block fails or takes too long, the process is killed. Otherwise it keeps running after the block.
        A process that `is_kept` gets a keeper if there can be one, so that its turns outlive the relay.
        """
        command = self.with_arguments(*arguments)
        process: AgentProcess | None = None
        try:
            if is_kept and self.keepers:
                process = await self.keepers.start(
                    self.title, command, directory=directory, environment=environment, session=session
                )
            process = process or await ChildProcess.start(
                self.title, command, directory=directory, environment=environment, session=session
            )
        except OSError as error:
            raise self.broken(error.strerror) from None
        self._processes = {other for other in self._processes if not other.ended}
        self._processes.add(process)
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
        """Run the program to its end, and return what it printed."""
        async with self.starting(*arguments) as process:
            assert isinstance(process, ChildProcess)
            printed = await process.output()
        await process.kill()
        return printed

    async def version(self) -> str:
        printed = await self.output("--version")
        match = re.search(r"\d+\.\d+\.\d+", printed[:1000])
        if not match:
            raise self.broken(f"for `--version` it printed {printed.strip()[:80]!r}, which is no version")
        return match[0]

    async def require_version(self, oldest: tuple[int, int, int], lacks: str) -> None:
        """Raise `Blocked` if the program is older than `oldest`. `lacks` completes the sentence "... is too old to"."""
        program = Path(self.find()).resolve()
        installed = (program, program.stat().st_mtime, oldest)
        if self._checked_version == installed:
            return
        version = await self.version()
        if tuple(map(int, version.split("."))) < oldest:
            needed = ".".join(map(str, oldest))
            message = f"{self.title} {version} is too old to {lacks}. Install {needed} or later: `{self._install}`."
            raise Blocked(Cause.PROGRAM, message)
        self._checked_version = installed

    async def close(self) -> None:
        await asyncio.gather(*(process.stop() for process in self._processes))
