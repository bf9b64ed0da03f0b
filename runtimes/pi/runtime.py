"""pi's sessions. They are listed and checked from its files, and each open one has a process."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from pathlib import Path

import psutil

from runtimes import past, turns
from runtimes.base import (
    Abilities,
    Blocked,
    Catalogue,
    Cause,
    Finding,
    Finished,
    ListedSession,
    MayBeRunning,
    Model,
    Onlooker,
    OpenSession,
    Option,
    PastTurn,
    SessionInfo,
)
from runtimes.pi import options
from runtimes.pi.folder import Folder
from runtimes.pi.history import ADVICE, Setup, Stored
from runtimes.pi.session import PiSession
from runtimes.pi.terminals import Terminals, command_line_length
from runtimes.process import end_leftovers
from runtimes.program import Program
from runtimes.records import Json

_OLDEST = (0, 80, 4)
_INSTALL = "npm install -g @earendil-works/pi-coding-agent"
_SCRATCH = ("--mode", "rpc", "--no-session")
_READING = ("find", "grep", "ls", "read")
_WARNING = "pi runs its tools without asking, and has no sandbox. Whoever may prompt it has a shell here."


def _name(model: Json) -> str:
    return f"{model.get('provider')}/{model.get('id')}"


def _efforts(model: Json) -> tuple[str, ...]:
    """Its map takes levels away with a null, and adds the highest ones by naming them."""
    levels = dict.fromkeys(("off", "minimal", "low", "medium", "high"), "on") | (model.get("thinkingLevelMap") or {})
    return tuple(level for level, offered in levels.items() if offered is not None and model.get("reasoning"))


def _tools_of(setup: Setup) -> list[str] | None:
    return None if setup.tools is None else sorted(tool["name"] for tool in setup.tools)


def _resuming(stored: Stored, tools: list[str] | None) -> list[str]:
    """Unless it is told the tools, pi adds every extension's."""
    named = [] if tools is None else ["--tools", ",".join(tools)] if tools else ["--no-tools"]
    return ["--session", str(stored.file), *named, *options.arguments(options.to_apply(stored.id))]


def _info(stored: Stored, tools: list[str] | None) -> SessionInfo:
    read_only = tools is not None and set(tools) <= set(_READING)
    permissions = _describe(tools) + options.RESTRICTIONS.describe(options.RESTRICTIONS.read(stored.id))
    return SessionInfo(stored.id, stored.directory, permissions, _WARNING, read_only)


def _describe(tools: list[str] | None) -> str:
    if tools is None or {"bash", "powershell"} & set(tools):
        return "run any command and change any file, without asking"
    if set(tools) <= set(_READING):
        return "read files but not change them" if tools else "use no tools"
    return f"use the tools {', '.join(tools)}, without asking"


class PiRuntime:
    variables: tuple[str, ...] = ("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR")
    abilities = Abilities(can_watch=True, session_variable="PI_SESSION_ID")

    def __init__(self, command: Sequence[str]) -> None:
        self._program, self._folder = Program("pi", "pi", command, _INSTALL), Folder(command)
        self._terminals = Terminals(self._folder, self._program, self._measure_plain_pi)

    def check_installed(self) -> None:
        self._program.find()

    def locate(self) -> str:
        return self._program.find()

    async def diagnose(self) -> dict[str, str]:
        await self._check_version()
        no_login = "" if (await self.catalogue("", "/")).models else f"pi has no model to use. {ADVICE.to_log_in}"
        return {f"version {await self._program.version()}": "", "login": no_login}

    async def list_sessions(self) -> list[ListedSession]:
        def read() -> list[ListedSession]:
            return [
                ListedSession(each.id, each.directory, each.first_prompt, each.file.stat().st_mtime)
                for each in self._folder.sessions()
            ]

        return sorted(await asyncio.to_thread(read), key=lambda session: session.updated_at, reverse=True)

    async def validate(self, reference: str) -> SessionInfo:
        await self._check_version()
        stored = await self._find(reference)
        self._folder.check_trust(stored.directory)
        return _info(stored, _tools_of(await asyncio.to_thread(stored.setup)))

    def pass_restrictions(self, original: str, other: str) -> None:
        options.pass_on(original, other)

    async def note_terminal(self, reference: str, *, is_attaching: bool) -> str:
        return await self._terminals.note_options(await self._find(reference), is_attaching=is_attaching)

    async def state_options(self, reference: str, words: Sequence[str]) -> None:
        options.state(await self._find(reference), words)

    async def _measure_plain_pi(self) -> int:
        """Return the length of pi's command line without any option. It depends on how pi was installed."""
        async with self._scratch("/", "--no-mcp") as scratch:
            launcher = psutil.Process(scratch.pid)
            pi = next((each for each in launcher.children(recursive=True) if each.name() == "pi"), launcher)
            return command_line_length(pi) - options.length_of([*self._program.command[1:], *_SCRATCH, "--no-mcp"])

    async def new(self, like: str | None, as_of: float, directory: str) -> str:
        await self._check_version()
        self._folder.check_trust(directory)
        setup = Setup([], None)
        if like:  # `new` is the way out of a lost session: then start narrow
            setup = Setup([], [{"name": name, "description": "", "parameters": {}} for name in _READING])
            with contextlib.suppress(Blocked):
                setup = await asyncio.to_thread((await self._find(like)).setup, as_of)
        made = await asyncio.to_thread(Stored.create, self._folder.place_for(directory), directory, setup)
        return options.copy(like, made.id)

    async def new_confined(self, directory: str, *, read_only: bool) -> str:
        if not read_only:
            raise Blocked(Cause.PERMISSIONS, "pi has no sandbox and asks for nothing, so it can only start read-only.")
        return await self.new("like no session", 0, directory)

    async def open(
        self, reference: str, check_directory: Callable[[str], None], environment: Mapping[str, str] = {}
    ) -> OpenSession:
        stored = await self._find(reference)
        check_directory(stored.directory)
        self._folder.check_trust(stored.directory)
        await self._terminals.check_free(stored)
        await self._check_version()
        await end_leftovers(reference)
        tools = _tools_of(await asyncio.to_thread(stored.setup))
        arguments = ["--mode", "rpc", *_resuming(stored, tools)]
        async with self._program.starting(
            *arguments, directory=stored.directory, environment=environment, session=reference
        ) as process:
            session = PiSession(process, _info(stored, tools), self._terminals, stored)
            state = await session.look_at_model()
            if (state.get("sessionId"), Path(state.get("sessionFile", ""))) != (reference, stored.file):
                raise Blocked(Cause.SESSION, "pi opened another session than the recorded one. Attach it again.")
        return session

    async def peek(self, reference: str, tag: str) -> Finding:
        finding = await asyncio.to_thread((await self._find(reference)).look_up, tag)
        return finding if isinstance(finding, Finished) and not finding.problem else MayBeRunning()

    async def catalogue(self, reference: str, directory: str) -> Catalogue:
        setup = Setup([], None)
        with contextlib.suppress(Blocked):
            setup = await asyncio.to_thread((await self._find(reference)).setup)
        async with self._scratch(directory, "--no-mcp") as scratch:
            models = (await scratch.call("get_available_models"))["data"]["models"]
            commands = (await scratch.call("get_commands"))["data"]["commands"]
            own = "/".join(setup.model_options[1::2]) or _name((await scratch.look_at_model()).get("model") or {})
        skills = [each for each in commands if each["source"] == "skill"]
        return Catalogue(
            tuple(Model(_name(each), _efforts(each)) for each in models),
            own,
            tuple(Option(each["name"].removeprefix("skill:"), each.get("description", "")) for each in skills),
        )

    async def probe(self, reference: str) -> None:
        stored = await self._find(reference)
        model = (await asyncio.to_thread(stored.setup)).model_options
        async with self._scratch(stored.directory, "--no-tools", *model) as scratch:
            await turns.probe(scratch)

    async def recent(self, reference: str, count: int) -> list[PastTurn]:
        return await asyncio.to_thread((await self._find(reference)).recent, count)

    async def watch(self, reference: str, onlooker: Onlooker) -> None:
        stored = await self._find(reference)
        async for latest in past.follow(stored.file, stored.recent):
            for turn in latest:
                await onlooker.show(turn)

    async def fork(self, reference: str) -> str:
        made = await asyncio.to_thread((await self._find(reference)).copy)
        return options.copy(reference, made.id)

    async def fork_into(self, reference: str, directory: str) -> str:
        stored = await self._find(reference)
        made = await asyncio.to_thread(stored.copy_into, self._folder.place_for(directory), directory)
        return options.copy(reference, made.id)

    async def resume_command(self, reference: str) -> list[str]:
        stored = await self._find(reference)
        command = self._program.with_arguments(*_resuming(stored, _tools_of(await asyncio.to_thread(stored.setup))))
        options.expect(reference, command[1:])
        return command

    @contextlib.asynccontextmanager
    async def _scratch(self, directory: str, *more: str) -> AsyncIterator[PiSession]:
        async with self._program.starting(*_SCRATCH, *more, directory=directory) as process:
            scratch = PiSession(process, SessionInfo("", directory, ""), self._terminals, None)
            await scratch.look_at_model()
        try:
            yield scratch
        finally:
            await scratch.release()

    async def close(self) -> None:
        await self._program.close()

    async def _check_version(self) -> None:
        await self._program.require_version(_OLDEST, "tell when a turn has settled (on Node 20, npm picks an old one)")

    async def _find(self, reference: str) -> Stored:
        return await asyncio.to_thread(self._folder.find, reference)
