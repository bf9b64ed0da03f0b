"""The runtime for ACP agents. Each open session has a process. Listing or checking sessions starts a brief one.

Every `relay` command imports this module, so the modules that speak ACP are imported where they are first needed.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from runtimes.acp.dialect import Dialect
from runtimes.acp.reference import require_directory, split_reference
from runtimes.base import (
    Blocked,
    Catalogue,
    Finding,
    ListedSession,
    OfferedMode,
    Onlooker,
    OpenSession,
    PastTurn,
    PermissionMode,
    SessionInfo,
)
from runtimes.process import end_leftovers
from runtimes.program import Program, load_module

if TYPE_CHECKING:
    from runtimes.acp.agent import Agent
    from runtimes.acp.manager import SessionManager
    from runtimes.acp.session import AcpSession
    from runtimes.keeper.keepers import Keepers
    from runtimes.keeper.rejoining import RejoinedProcess


def _directory_for(reference: str) -> str:
    """Return the directory to start the agent in. Some agents see only the sessions of that directory."""
    return require_directory(split_reference(reference)[1] or "/")


class AcpRuntime:
    """Lists, creates and opens the sessions of one ACP agent."""

    def __init__(self, program: Program, dialect: Dialect) -> None:
        self._program = program
        self._dialect = dialect
        self.variables = dialect.variables
        self.abilities = dialect.abilities(program)
        # Sessions from `new` stay open, because an agent may store nothing of a session before its first turn.
        self._unstored: dict[str, AcpSession] = {}

    def check_installed(self) -> None:
        self._program.find()

    def locate(self) -> str:
        return self._program.find()

    async def diagnose(self) -> dict[str, str]:
        """Check that the agent starts. ACP shows a missing login only when a session is loaded."""
        async with self._briefly("/") as manager:
            return {f"version {manager.agent.info.version}": ""}

    async def list_sessions(self) -> list[ListedSession]:
        async with self._briefly(str(Path.cwd())) as manager:
            return sorted(await manager.list_sessions(), key=lambda session: session.updated_at, reverse=True)

    async def validate(self, reference: str) -> SessionInfo:
        if reference in self._unstored:
            return self._unstored[reference].info
        directory = _directory_for(reference) if split_reference(reference)[1] else str(Path.cwd())
        async with self._briefly(directory, self._dialect.session_environment(reference)) as manager:
            return await manager.validate(reference)

    def pass_restrictions(self, original: str, other: str) -> None:
        self._dialect.pass_restrictions(original, other)

    async def note_terminal(self, reference: str, *, is_attaching: bool) -> str:
        if not await asyncio.to_thread(self._dialect.has_terminals):
            return ""
        async with self._briefly(_directory_for(reference)) as manager:
            return await manager.note_terminal(reference, is_attaching=is_attaching)

    async def new(self, like: str | None, as_of: float, directory: str) -> str:
        async with self._starting(directory, is_kept=True) as manager:
            session = await manager.new(like, as_of, directory)
        if isinstance(session, str):
            await manager.agent.process.stop()
            return session
        self._unstored[session.info.reference] = session
        return session.info.reference

    async def new_confined(self, directory: str, *, read_only: bool) -> str:
        async with self._briefly(directory) as manager:
            return await manager.new_confined(directory, read_only=read_only)

    async def open(
        self, reference: str, check_directory: Callable[[str], None], environment: Mapping[str, str] = {}
    ) -> OpenSession:
        if directory := split_reference(reference)[1]:
            check_directory(directory)  # before a program starts in it
        session = self._unstored.pop(reference, None)
        if session and not session.agent.process.ended:
            return session
        await end_leftovers(reference)
        await self.note_terminal(reference, is_attaching=False)
        restricted = {**environment, **self._dialect.session_environment(reference)}
        async with self._starting(_directory_for(reference), reference, restricted, is_kept=True) as manager:
            return await manager.open(reference, check_directory)

    async def modes(self, reference: str) -> list[OfferedMode]:
        async with self._briefly(_directory_for(reference), self._dialect.session_environment(reference)) as manager:
            return await manager.modes(reference)

    async def open_in_mode(
        self,
        reference: str,
        mode: PermissionMode,
        check_directory: Callable[[str], None],
        environment: Mapping[str, str] = {},
    ) -> OpenSession:
        if directory := split_reference(reference)[1]:
            check_directory(directory)  # before a program starts in it
        await end_leftovers(reference)
        await self.note_terminal(reference, is_attaching=False)
        restricted = self._dialect.session_environment(reference)
        async with self._briefly(_directory_for(reference), restricted) as manager:
            restricted = restricted | await manager.environment_in(reference, mode)
        async with self._starting(
            _directory_for(reference), reference, {**environment, **restricted}, is_kept=True
        ) as manager:
            return await manager.open_in_mode(reference, mode, check_directory)

    def keep_agents(self, keepers: "Keepers") -> None:
        self._program.keepers = keepers

    async def reconnect(self, process: "RejoinedProcess") -> "AcpSession":
        await load_module("acp")
        from runtimes.acp.agent import Agent
        from runtimes.acp.manager import SessionManager
        from runtimes.acp.session import AcpNote

        note = process.parser.parse(AcpNote, process.note, "note")
        agent = Agent(process, note.environment)
        agent.take_handshake(note.handshake)
        # A dialect talks to the process in other ways too. Of one that has ended, only the log is left.
        manager = SessionManager(agent) if process.ended else self._dialect.manager_for(agent)
        return manager.rebuild(note.info, note.session_id)

    async def catalogue(self, reference: str, directory: str) -> Catalogue:
        if reference in self._unstored:
            return self._unstored[reference].choices.catalogue()
        async with self._briefly(directory) as manager:
            return await manager.catalogue(reference, directory)

    async def peek(self, reference: str, tag: str) -> Finding:
        async with self._briefly(_directory_for(reference)) as manager:
            return await manager.peek(reference, tag)

    async def probe(self, reference: str) -> None:
        async with self._running(reference) as manager:
            await manager.probe(reference)

    async def recent(self, reference: str, count: int) -> list[PastTurn]:
        if reference in self._unstored:
            return []
        async with self._briefly(_directory_for(reference)) as manager:
            return await manager.recent(reference, count)

    async def histories(self, references: Sequence[str], count: int) -> dict[str, list[PastTurn]]:
        async with self._briefly("/", self._dialect.reading_environment()) as manager:
            return await manager.histories(references, count)

    async def watch(self, reference: str, onlooker: Onlooker) -> None:
        async with self._running(reference) as manager:
            await manager.watch(reference, onlooker)

    async def fork(self, reference: str) -> str:
        async with self._briefly(_directory_for(reference)) as manager:
            return await manager.fork(reference)

    async def resume_command(self, reference: str) -> list[str]:
        return self._dialect.resume_command(self._program, reference)

    async def close(self) -> None:
        await self._program.close()

    @contextlib.asynccontextmanager
    async def _starting(
        self, directory: str, session: str = "", environment: Mapping[str, str] = {}, *, is_kept: bool = False
    ) -> AsyncIterator["SessionManager"]:
        """Start the agent for a block with a time limit, and leave it running afterwards."""
        from runtimes.acp.agent import Agent

        environment = {**environment, **self._dialect.process_environment()}
        async with Agent.starting(self._program, directory, session, environment, is_kept=is_kept) as agent:
            with self._explaining_refusals(agent):
                yield self._dialect.manager_for(agent)

    @contextlib.asynccontextmanager
    async def _briefly(self, directory: str, environment: Mapping[str, str] = {}) -> AsyncIterator["SessionManager"]:
        """Run the agent for the length of a block with a time limit."""
        async with self._starting(directory, environment=environment) as manager:
            yield manager
        await manager.agent.process.stop()

    @contextlib.asynccontextmanager
    async def _running(self, reference: str) -> AsyncIterator["SessionManager"]:
        """Run the agent for the length of a block with no time limit."""
        async with self._starting(_directory_for(reference)) as manager:
            pass
        try:
            with self._explaining_refusals(manager.agent):
                yield manager
        finally:
            await manager.agent.process.stop()

    @contextlib.contextmanager
    def _explaining_refusals(self, agent: "Agent") -> Iterator[None]:
        from runtimes.acp.agent import Refusal

        try:
            yield
        except Refusal as refusal:
            problem = agent.problem_of(refusal)
            raise Blocked(problem.cause, problem.message) from None
