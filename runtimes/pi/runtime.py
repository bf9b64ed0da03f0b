"""The pi runtime. Sessions are listed and checked from their files, and each open one has a process.

Every `relay` command imports this module, so the modules that speak to pi are imported where they are first needed.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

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
    OfferedMode,
    Onlooker,
    OpenSession,
    OpenTerminal,
    Option,
    PastTurn,
    PermissionMode,
    PluginStatus,
    SessionInfo,
)
from runtimes.opening import OpensInModes
from runtimes.pi import options
from runtimes.pi.advice import ADVICE
from runtimes.plugins.past import with_state
from runtimes.process import end_leftovers
from runtimes.program import Program
from runtimes.system import command_line_length

if TYPE_CHECKING:
    from runtimes.keeper.keepers import Keepers
    from runtimes.keeper.rejoining import RejoinedProcess
    from runtimes.pi.folder import ConfigFolder
    from runtimes.pi.history import SessionFile
    from runtimes.pi.records.rpc import ListedModel
    from runtimes.pi.session import PiSession
    from runtimes.pi.terminals import Terminals
    from runtimes.plugins.copied import CopiedPlugin
    from runtimes.plugins.registry import TerminalRegistry

_OLDEST = (0, 80, 4)
_OLDEST_FOR_EXTENSION = (1, 10, 0)
_INSTALL = "npm install -g @earendil-works/pi-coding-agent"
_SCRATCH_OPTIONS = ("--mode", "rpc", "--no-session")
_READING_TOOLS = ("find", "grep", "ls", "read")
_WARNING = "pi runs its tools without asking, and has no sandbox. Whoever may prompt it has a shell here."


def _efforts(model: "ListedModel") -> tuple[str, ...]:
    """Return the model's thinking levels. Its map removes a level with a null, and adds a higher one by naming it."""
    if not model.reasoning:
        return ()
    levels = dict.fromkeys(("off", "minimal", "low", "medium", "high"), "on") | (model.thinking_level_map or {})
    return tuple(level for level, offered in levels.items() if offered is not None)


def _resume_options(stored: "SessionFile", tools: list[str] | None) -> list[str]:
    """Return the options that resume the session. Unless it is told the tools, pi adds those of every extension."""
    words = ["--session", str(stored.file)]
    if tools:
        words += ["--tools", ",".join(tools)]
    elif tools is not None:
        words.append("--no-tools")
    return words + options.arguments(options.to_apply(stored.id))


async def _own_tools(stored: "SessionFile") -> list[str] | None:
    from runtimes.pi.modes import own_setup

    return (await asyncio.to_thread(own_setup, stored)).tool_names


def _info(stored: "SessionFile", tools: list[str] | None) -> SessionInfo:
    read_only = tools is not None and set(tools) <= set(_READING_TOOLS)
    permissions = _describe(tools) + options.RESTRICTIONS.describe(options.RESTRICTIONS.read(stored.id))
    return SessionInfo(stored.id, stored.directory, permissions, warning=_WARNING, read_only=read_only)


def _describe(tools: list[str] | None) -> str:
    if tools is None or {"bash", "powershell"} & set(tools):
        return "run any command and change any file; it asks only if an extension makes it"
    if set(tools) <= set(_READING_TOOLS):
        return "read files but not change them" if tools else "use no tools"
    return f"use the tools {', '.join(tools)}; it asks only if an extension makes it"


class PiRuntime(OpensInModes):
    """Lists, creates and opens pi sessions."""

    variables: tuple[str, ...] = ("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR")
    abilities = Abilities(can_watch=True, session_variable="PI_SESSION_ID")

    def __init__(self, command: Sequence[str]) -> None:
        self._program = Program("pi", "pi", command, _INSTALL)

    @cached_property
    def _folder(self) -> "ConfigFolder":
        from runtimes.pi.folder import ConfigFolder

        return ConfigFolder(self._program.command)

    @cached_property
    def _terminals(self) -> "Terminals":
        from runtimes.pi.terminals import Terminals

        return Terminals(self._folder, self._program, self._registry, self._measure_plain_pi)

    @cached_property
    def _registry(self) -> "TerminalRegistry":
        from runtimes.pi.sharing import PiPluginAgent
        from runtimes.plugins.registry import TerminalRegistry

        return TerminalRegistry(PiPluginAgent(lambda reference: self._folder.find(reference)))

    @cached_property
    def _extension(self) -> "CopiedPlugin":
        from runtimes.plugins.copied import CopiedPlugin

        return CopiedPlugin("pi", Path(__file__).with_name("extension"), self._folder.extensions / "agent-relay")

    async def install_plugin(self, folder: Path) -> str:
        await self._program.require_version(_OLDEST_FOR_EXTENSION, "share its terminal")
        self._extension.write(folder)
        return "A pi terminal that is already open loads it when you enter `/reload` there."

    async def uninstall_plugin(self, folder: Path) -> str:
        self._extension.remove()
        return "A pi terminal that is already open keeps it until you enter `/reload` there."

    async def plugin_status(self, folder: Path) -> PluginStatus:
        return self._extension.status(folder)

    async def observe_terminals(self, folder: Path, on_change: Callable[[Sequence[OpenTerminal]], None]) -> None:
        def is_stored(terminal: OpenTerminal) -> bool:
            return any(each.report.details.get("is_stored") for each in self._registry.on(terminal.reference))

        await self._registry.serve(folder, lambda terminals: on_change(list(filter(is_stored, terminals))))

    def knows_terminal(self, pid: int) -> bool:
        return self._registry.has_process(pid)

    def check_installed(self) -> None:
        self._program.find()

    def locate(self) -> str:
        return self._program.find()

    async def diagnose(self) -> dict[str, str]:
        await self._check_version()
        no_login = "" if (await self.catalogue("", "/")).models else f"pi has no model to use. {ADVICE.to_log_in}"
        return {f"version {await self._program.version()}": "", "login": no_login}

    async def list_sessions(self) -> list[ListedSession]:
        return await asyncio.to_thread(self._folder.list_sessions)

    async def validate(self, reference: str) -> SessionInfo:
        await self._check_version()
        stored = await self._find(reference)
        self._folder.check_trust(stored.directory)
        return _info(stored, await _own_tools(stored))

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
            pi = next((child for child in launcher.children(recursive=True) if child.name() == "pi"), launcher)
            given = [*self._program.command[1:], *_SCRATCH_OPTIONS, "--no-mcp"]
            return (command_line_length(pi.pid) or 0) - options.length_of(given)

    async def new(self, like: str | None, as_of: float, directory: str) -> str:
        from runtimes.pi.history import SessionFile, Setup
        from runtimes.pi.modes import own_setup

        await self._check_version()
        self._folder.check_trust(directory)
        setup = Setup()
        if like:
            # `new` is how a user replaces a lost session, so it must work. Start read-only in that case.
            setup = Setup.with_only(_READING_TOOLS)
            with contextlib.suppress(Blocked):
                setup = await asyncio.to_thread(own_setup, await self._find(like), as_of)
        created = await asyncio.to_thread(SessionFile.create, self._folder.folder_for(directory), directory, setup)
        return options.copy(like, created.id)

    async def new_confined(self, directory: str, *, read_only: bool) -> str:
        from runtimes.pi.history import SessionFile, Setup

        if not read_only:
            raise Blocked(Cause.PERMISSIONS, "pi has no sandbox and asks for nothing, so it can only start read-only.")
        await self._check_version()
        self._folder.check_trust(directory)
        setup = Setup.with_only(_READING_TOOLS)
        created = await asyncio.to_thread(SessionFile.create, self._folder.folder_for(directory), directory, setup)
        return created.id

    async def modes(self, reference: str) -> list[OfferedMode]:
        from runtimes.pi.modes import reading_tools

        stored = await self._find(reference)
        info = _info(stored, reading_tools(await _own_tools(stored)))
        return [OfferedMode(PermissionMode.READ_ONLY, info.permissions)]

    async def _open(
        self,
        reference: str,
        mode: PermissionMode | None,
        check_directory: Callable[[str], None],
        environment: Mapping[str, str],
    ) -> OpenSession:
        from runtimes.pi import modes
        from runtimes.pi.session import PiSession
        from runtimes.pi.sharing import SharedPiSession

        assert mode in (None, PermissionMode.READ_ONLY), "pi offers no other mode"
        stored = await self._find(reference)
        modes.OWN.end(reference)
        check_directory(stored.directory)
        if terminal := await self._registry.find(reference):
            await end_leftovers(reference)
            own = await _own_tools(stored)
            info = _info(stored, modes.reading_tools(own) if mode else own)
            return SharedPiSession(self._registry.agent, terminal, replace(info, mode=mode))
        self._folder.check_trust(stored.directory)
        await self._terminals.check_free(stored)
        await self._check_version()
        await end_leftovers(reference)
        tools = await _own_tools(stored)
        if mode:
            modes.OWN.begin(reference, tools)
            tools = modes.reading_tools(tools)
        else:  # a crash may have cut a read-only turn
            await asyncio.to_thread(modes.restore_tools, stored)
        arguments = ["--mode", "rpc", *_resume_options(stored, tools)]
        async with self._program.starting(
            *arguments, directory=stored.directory, environment=environment, session=reference, is_kept=True
        ) as process:
            session_class = modes.ReadOnlyPiSession if mode else PiSession
            session = session_class(process, replace(_info(stored, tools), mode=mode), self._terminals, stored)
            session.has_moved_to_terminal = lambda: bool(self._registry.on(reference))
            state = await session.read_state()
            if state.session_id != reference or Path(state.session_file or "") != stored.file:
                raise Blocked(Cause.SESSION, "pi opened another session than the recorded one. Attach it again.")
        return session

    def keep_agents(self, keepers: "Keepers") -> None:
        self._program.keepers = keepers

    async def reconnect(self, process: "RejoinedProcess") -> "PiSession":
        from runtimes.pi.modes import ReadOnlyPiSession
        from runtimes.pi.session import PiNote, PiSession

        info = process.parser.parse(PiNote, process.note, "note").info
        session_class = ReadOnlyPiSession if info.mode else PiSession
        session = session_class(process, info, self._terminals, await self._find(info.reference))
        session.has_moved_to_terminal = lambda: bool(self._registry.on(info.reference))
        return session

    async def peek(self, reference: str, tag: str) -> Finding:
        finding = await asyncio.to_thread((await self._find(reference)).look_up, tag)
        return finding if isinstance(finding, Finished) and not finding.problem else MayBeRunning()

    async def catalogue(self, reference: str, directory: str) -> Catalogue:
        from runtimes.pi.records.rpc import Commands, Models

        chosen = None
        with contextlib.suppress(Blocked):
            chosen = (await asyncio.to_thread((await self._find(reference)).setup)).model
        async with self._scratch(directory, "--no-mcp") as scratch:
            models = (await scratch.call("get_available_models")).read(Models).models
            commands = (await scratch.call("get_commands")).read(Commands).commands
            default = scratch.model.name if scratch.model else ""
        skills = [command for command in commands if command.source == "skill"]
        return Catalogue(
            models=tuple(Model(model.name, _efforts(model)) for model in models),
            model=f"{chosen.provider}/{chosen.model_id}" if chosen else default,
            skills=tuple(Option(skill.name.removeprefix("skill:"), skill.description) for skill in skills),
        )

    async def probe(self, reference: str) -> None:
        stored = await self._find(reference)
        model = (await asyncio.to_thread(stored.setup)).model_options
        async with self._scratch(stored.directory, "--no-tools", *model) as scratch:
            await turns.probe(scratch)

    async def recent(self, reference: str, count: int) -> list[PastTurn]:
        turns = await asyncio.to_thread((await self._find(reference)).recent, count)
        return with_state(turns, self._registry.on(reference))

    async def watch(self, reference: str, onlooker: Onlooker) -> None:
        stored = await self._find(reference)

        async def latest_turn() -> PastTurn | None:
            return next(iter(await self.recent(reference, 1)), None)

        requests = asyncio.create_task(self._registry.forward_requests(reference, onlooker, latest_turn))
        try:
            async for latest in past.follow(stored.file, stored.recent):
                for turn in with_state(latest, self._registry.on(reference)):
                    await onlooker.show(turn)
        finally:
            requests.cancel()

    async def fork(self, reference: str) -> str:
        from runtimes.pi import modes

        stored = await self._find(reference)
        created = await asyncio.to_thread(stored.copy)
        await asyncio.to_thread(modes.pass_to_copy, stored, created)
        return options.copy(reference, created.id)

    async def fork_into(self, reference: str, directory: str) -> str:
        from runtimes.pi import modes

        stored = await self._find(reference)
        created = await asyncio.to_thread(stored.copy_into, self._folder.folder_for(directory), directory)
        await asyncio.to_thread(modes.pass_to_copy, stored, created)
        return options.copy(reference, created.id)

    async def fork_before(self, reference: str, tag: str) -> str:
        from runtimes.pi import modes

        stored = await self._find(reference)
        created = await asyncio.to_thread(stored.copy_before, tag)
        await asyncio.to_thread(modes.pass_to_rewound_copy, stored, created)
        return options.copy(reference, created.id)

    async def resume_command(self, reference: str) -> list[str]:
        stored = await self._find(reference)
        command = self._program.with_arguments(*_resume_options(stored, await _own_tools(stored)))
        options.expect(reference, command[1:])
        return command

    @contextlib.asynccontextmanager
    async def _scratch(self, directory: str, *more: str) -> AsyncIterator["PiSession"]:
        """Run pi for the length of the block, with a session that is not stored."""
        from runtimes.pi.session import PiSession

        async with self._program.starting(*_SCRATCH_OPTIONS, *more, directory=directory) as process:
            scratch = PiSession(process, SessionInfo("", directory, ""), self._terminals, None)
            await scratch.read_state()
        try:
            yield scratch
        finally:
            await scratch.release()

    async def close(self) -> None:
        await self._program.close()

    async def _check_version(self) -> None:
        await self._program.require_version(_OLDEST, "tell when a turn has settled (on Node 20, npm picks an old one)")

    async def _find(self, reference: str) -> "SessionFile":
        return await asyncio.to_thread(self._folder.find, reference)
