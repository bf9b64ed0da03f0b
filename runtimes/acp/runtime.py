"""An ACP agent's sessions. Each open one has a process, and so has each question about them."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from pathlib import Path

from runtimes.acp.agent import Agent, Refusal
from runtimes.acp.keeper import Keeper, catalogue_in, require_directory, split
from runtimes.acp.opencode.options import RESTRICTIONS, environment_for
from runtimes.acp.session import AcpSession
from runtimes.base import (
    Abilities,
    Blocked,
    Catalogue,
    Cause,
    Finding,
    ListedSession,
    Onlooker,
    OpenSession,
    PastTurn,
    SessionInfo,
)
from runtimes.process import end_leftovers
from runtimes.program import Program
from runtimes.restrictions import terminals_named


def _keeper_for(agent: Agent) -> Keeper:
    if (agent.hello.get("agentInfo") or {}).get("name") != "OpenCode":
        return Keeper(agent)
    from runtimes.acp.opencode.keeper import OpenCodeKeeper

    return OpenCodeKeeper(agent)


def _directory_for(reference: str) -> str:
    """Some agents see only the sessions of the directory that they were started in."""
    return require_directory(split(reference)[1] or "/")


class AcpRuntime:
    variables: tuple[str, ...] = ("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR")

    def __init__(self, program: Program) -> None:
        self._program = program
        self._is_opencode = Path(program.command[0]).name == "opencode"
        self.abilities = Abilities(sees_terminals=self._is_opencode, can_watch=self._is_opencode)
        self._unstored: dict[str, AcpSession] = {}  # made by `new`; an agent may keep nothing of them before a turn

    def check_installed(self) -> None:
        self._program.find()

    def locate(self) -> str:
        return self._program.find()

    async def diagnose(self) -> dict[str, str]:
        """ACP shows a missing login only at a session's load."""
        async with self._asking("/") as keeper:
            return {f"version {(keeper.agent.hello.get('agentInfo') or {}).get('version', 'unknown')}": ""}

    async def list_sessions(self) -> list[ListedSession]:
        async with self._asking(str(Path.cwd())) as keeper:
            return sorted(await keeper.list_sessions(), key=lambda session: session.updated_at, reverse=True)

    async def validate(self, reference: str) -> SessionInfo:
        if reference in self._unstored:
            return self._unstored[reference].info
        directory = _directory_for(reference) if split(reference)[1] else str(Path.cwd())
        async with self._asking(directory, environment_for(reference)) as keeper:
            return await keeper.validate(reference)

    def pass_restrictions(self, original: str, other: str) -> None:
        RESTRICTIONS.pass_on(original, other)

    async def note_terminal(self, reference: str, *, is_attaching: bool) -> str:
        if not await asyncio.to_thread(any, terminals_named("opencode")):  # no other agent's terminal can be seen
            return ""
        async with self._asking(_directory_for(reference)) as keeper:
            return await keeper.note_terminal(reference, is_attaching=is_attaching)

    async def new(self, like: str | None, as_of: float, directory: str) -> str:
        async with self._starting(directory) as keeper:
            session = await keeper.new(like, as_of, directory)
        if isinstance(session, str):
            await keeper.agent.process.stop()
            return session
        self._unstored[session.info.reference] = session
        return session.info.reference

    async def new_confined(self, directory: str, *, read_only: bool) -> str:
        async with self._asking(directory) as keeper:
            return await keeper.new_confined(directory, read_only=read_only)

    async def open(
        self, reference: str, check_directory: Callable[[str], None], environment: Mapping[str, str] = {}
    ) -> OpenSession:
        if directory := split(reference)[1]:
            check_directory(directory)  # before a program starts in it
        if (session := self._unstored.pop(reference, None)) and not session.agent.process.ended:
            return session
        await end_leftovers(reference)
        await self.note_terminal(reference, is_attaching=False)
        restricted = {**environment, **environment_for(reference)}
        async with self._starting(_directory_for(reference), reference, restricted) as keeper:
            return await keeper.open(reference, check_directory)

    async def catalogue(self, reference: str, directory: str) -> Catalogue:
        if reference in self._unstored:
            return catalogue_in(self._unstored[reference].choices)
        async with self._asking(directory) as keeper:
            return await keeper.catalogue(reference, directory)

    async def peek(self, reference: str, tag: str) -> Finding:
        async with self._asking(_directory_for(reference)) as keeper:
            return await keeper.peek(reference, tag)

    async def probe(self, reference: str) -> None:
        async with self._running(reference) as keeper:
            await keeper.probe(reference)

    async def recent(self, reference: str, count: int) -> list[PastTurn]:
        if reference in self._unstored:
            return []
        async with self._asking(_directory_for(reference)) as keeper:
            return await keeper.recent(reference, count)

    async def watch(self, reference: str, onlooker: Onlooker) -> None:
        async with self._running(reference) as keeper:
            await keeper.watch(reference, onlooker)

    async def fork(self, reference: str) -> str:
        async with self._asking(_directory_for(reference)) as keeper:
            return await keeper.fork(reference)

    async def resume_command(self, reference: str) -> list[str]:
        if not self._is_opencode:
            how = f"ACP does not tell how {self._program.title} resumes a session in a terminal."
            raise Blocked(Cause.OTHER, f"{how} Resume it there by hand; `relay status --json` has its id.")
        command = [self._program.find(), "--session", reference]
        variables = [f"{name}={value}" for name, value in environment_for(reference).items()]
        return ["/usr/bin/env", *variables, *command] if variables else command

    async def close(self) -> None:
        await self._program.close()

    @contextlib.asynccontextmanager
    async def _starting(
        self, directory: str, session: str = "", environment: Mapping[str, str] = {}
    ) -> AsyncIterator[Keeper]:
        async with Agent.starting(self._program, directory, session, environment) as agent:
            with self._plainly(agent):
                yield _keeper_for(agent)

    @contextlib.asynccontextmanager
    async def _asking(self, directory: str, environment: Mapping[str, str] = {}) -> AsyncIterator[Keeper]:
        async with self._starting(directory, environment=environment) as keeper:
            yield keeper
        await keeper.agent.process.stop()

    @contextlib.asynccontextmanager
    async def _running(self, reference: str) -> AsyncIterator[Keeper]:
        """Unlike `_asking`, with no time limit."""
        async with self._starting(_directory_for(reference)) as keeper:
            pass
        try:
            with self._plainly(keeper.agent):
                yield keeper
        finally:
            await keeper.agent.process.stop()

    @contextlib.contextmanager
    def _plainly(self, agent: Agent) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            problem = agent.problem_of(refusal)
            raise Blocked(problem.cause, problem.message) from None
        except (LookupError, TypeError, AttributeError) as error:
            raise self._program.broken(f"its answer does not follow ACP ({error!r})") from None
