"""The Claude Code runtime. Sessions are listed and checked from their files, and each open one has a process.

Every `relay` command imports this module, so the modules that speak to Claude Code are imported where they are first
needed.
"""

import asyncio
import contextlib
import json
import math
import uuid
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from runtimes import turns
from runtimes.base import (
    Abilities,
    Blocked,
    Catalogue,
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
    Terminal,
)
from runtimes.claude import modes
from runtimes.claude.options import RESTRICTIONS
from runtimes.opening import OpensInModes
from runtimes.process import end_leftovers
from runtimes.program import Program, load_module
from runtimes.restrictions import as_arguments

if TYPE_CHECKING:
    from runtimes.claude.history import SessionFile
    from runtimes.claude.records.cli import RunningAgent
    from runtimes.claude.session import ClaudeSession
    from runtimes.keeper.keepers import Keepers
    from runtimes.keeper.rejoining import RejoinedProcess
    from runtimes.plugins.registry import TerminalRegistry

_OLDEST = (2, 1, 248)
_EXPANDS = r"(?<!\S)@\S|`|\$\("  # a file, or what a skill's own shell commands would run
_SCRATCH_OPTIONS = ("--no-session-persistence", "--strict-mcp-config", '--settings={"disableAllHooks":true}')


def _find_file(reference: str) -> "SessionFile":
    from runtimes.claude.history import SessionFile

    return SessionFile.find(reference)


def _model_option(model: str | None) -> list[str]:
    return [f"--model={model}"] if model else []


def _mcp_server(command: Sequence[str]) -> dict[str, object]:
    """Return an MCP server's entry. It names no variables, because Claude Code passes on its whole environment."""
    return {"type": "stdio", "command": command[0], "args": list(command[1:])}


class ClaudeRuntime(OpensInModes):
    """Lists, creates and opens Claude Code sessions."""

    variables: tuple[str, ...] = (
        "CLAUDE_CONFIG_DIR",
        "ANTHROPIC_BASE_URL",
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_VERTEX",
        "AWS_PROFILE",
        "AWS_REGION",
    )
    abilities = Abilities(sees_terminals=True, can_watch=True, session_variable="CLAUDE_CODE_SESSION_ID")

    def __init__(self, command: Sequence[str]) -> None:
        self._program = Program("Claude Code", "claude", command, "npm install -g @anthropic-ai/claude-code")
        self._plugin_folder: Path | None = None

    @cached_property
    def _registry(self) -> "TerminalRegistry":
        from runtimes.claude.sharing import ClaudeAgent
        from runtimes.plugins.registry import TerminalRegistry

        return TerminalRegistry(ClaudeAgent())

    def check_installed(self) -> None:
        self._program.find()

    def locate(self) -> str:
        return self._program.find()

    async def diagnose(self) -> dict[str, str]:
        from runtimes.claude import login

        await self._check_program()
        return {f"version {await self._program.version()}": ""} | await login.diagnose(self._program)

    async def list_sessions(self) -> list[ListedSession]:
        from runtimes.claude import listing

        return await asyncio.to_thread(listing.list_sessions)

    async def validate(self, reference: str) -> SessionInfo:
        await self._check_version()
        stored = await asyncio.to_thread(_find_file, reference)
        mode = await asyncio.to_thread(stored.mode)
        return modes.with_mode(SessionInfo(reference, stored.directory, ""), mode, RESTRICTIONS.read(reference))

    def pass_restrictions(self, original: str, other: str) -> None:
        RESTRICTIONS.pass_on(original, other)

    async def note_terminal(self, reference: str, *, is_attaching: bool) -> str:
        from runtimes.claude import holders

        await self._check_version()
        seen = holders.restrictions_of(await holders.find(self._program, reference))
        return RESTRICTIONS.note(reference, seen[0], is_attaching=is_attaching) if len(seen) == 1 else ""

    async def new(self, like: str | None, as_of: float, directory: str) -> str:
        await self._check_program()
        # `new` is how a user replaces a lost session, so it must work. Start in plan mode in that case.
        mode = "plan" if like else None
        model = None
        with contextlib.suppress(Blocked):
            old = await asyncio.to_thread(_find_file, like or "")
            mode = await asyncio.to_thread(old.mode, as_of)
            model, _ = await asyncio.to_thread(old.model)
        return RESTRICTIONS.copy(like, await self._new(directory, mode, model))

    async def new_confined(self, directory: str, *, read_only: bool) -> str:
        await self._check_program()
        return await self._new(directory, "plan" if read_only else "acceptEdits", None)

    async def _new(self, directory: str, mode: str | None, model: str | None) -> str:
        from runtimes.claude import history

        reference = str(uuid.uuid4())
        options = [f"--session-id={reference}"]
        if mode:
            options.append(f"--permission-mode={mode}")
        async with self._starting(options, SessionInfo(reference, directory, "")) as session:
            await session.confirm(mode or session.mode)
            await session.store(history.first_note(model))
        await session.release()
        return reference

    async def modes(self, reference: str) -> list[OfferedMode]:
        from runtimes.claude import chat_modes, sharing

        stored = await asyncio.to_thread(_find_file, reference)
        own = await asyncio.to_thread(stored.mode)
        offered = chat_modes.offered(SessionInfo(reference, stored.directory, ""), own, RESTRICTIONS.read(reference))
        if terminals := self._registry.on(reference):
            return [replace(each, not_now=sharing.why_not_in(terminals[0], each.mode)) for each in offered]
        return offered

    async def _open(
        self,
        reference: str,
        chosen: PermissionMode | None,
        check_directory: Callable[[str], None],
        environment: Mapping[str, str],
    ) -> OpenSession:
        from runtimes.claude import chat_modes, holders, sharing

        stored = await asyncio.to_thread(_find_file, reference)
        chat_modes.OWN.end(reference)
        check_directory(stored.directory)
        await self._check_program()
        terminal = await self._registry.find(reference)
        if terminal and not await asyncio.to_thread(sharing.has_another_process, terminal):
            return sharing.join(self._registry.agent, terminal, stored.directory, chosen)
        await end_leftovers(reference)
        for holder in await holders.find(self._program, reference):
            if not (terminal and holder.pid == terminal.pid):
                raise holders.held_by(holder, "" if terminal else self._why_not_shared(holder))
        if terminal:
            return sharing.join(self._registry.agent, terminal, stored.directory, chosen)
        mode = await asyncio.to_thread(stored.mode)
        restrictions = recorded = RESTRICTIONS.to_apply(reference)
        if chosen:
            replaced = chat_modes.replacing(mode, chosen)
            chat_modes.OWN.begin(reference, replaced)
            mode, restrictions = replaced.by, chat_modes.restrictions_in(chosen, recorded)
        model, restored = await asyncio.to_thread(stored.model)
        options = [f"--resume={reference}", f"--permission-mode={mode}", *_model_option(None if restored else model)]
        info = SessionInfo(reference, stored.directory, "")
        async with self._starting(options, info, stored, environment, restrictions) as session:
            await session.confirm(mode)
        self._follow_terminals(session)
        if chosen:
            session.replaced = replaced
            session.info = chat_modes.info_in(chosen, session.info, replaced.own, recorded)
        return session

    def keep_agents(self, keepers: "Keepers") -> None:
        self._program.keepers = keepers

    async def reconnect(self, process: "RejoinedProcess") -> "ClaudeSession":
        await load_module("claude_agent_sdk")
        from runtimes.claude.session import ClaudeNote, ClaudeSession

        note = process.parser.parse(ClaudeNote, process.note, "note")
        stored = await asyncio.to_thread(_find_file, note.info.reference)
        session = ClaudeSession(process, note.info, self._program, stored, note.restrictions)
        await session.reconnect(note)
        self._follow_terminals(session)
        return session

    def _follow_terminals(self, session: "ClaudeSession") -> None:
        reference = session.info.reference
        session.has_shared_terminal = lambda: bool(self._registry.on(reference))
        session.was_just_left_behind = lambda: self._registry.take_left_behind(reference)

    def _why_not_shared(self, holder: "RunningAgent") -> str:
        from runtimes.claude import plugin, terminals

        if self._plugin_folder and holder.pid and terminals.entry_of(holder.pid):
            return plugin.why_not_shared(self._plugin_folder)
        return ""

    async def catalogue(self, reference: str, directory: str) -> Catalogue:
        await self._check_program()
        async with self._starting(_SCRATCH_OPTIONS, SessionInfo("", directory, "")) as scratch:
            pass
        await scratch.release()
        listed = scratch.server_info.models
        current = None
        with contextlib.suppress(Blocked):
            current, _ = await asyncio.to_thread(lambda: _find_file(reference).model())
        if listed and not current:
            current = listed[0].resolved_model
        named = [model for model in listed if model.value != "default"]
        skills = [command for command in scratch.server_info.commands if not command.builtin]
        return Catalogue(
            models=tuple(Model(model.value, tuple(model.supported_effort_levels)) for model in named),
            model=next((model.value for model in named if model.resolved_model == current), current or ""),
            skills=tuple(Option(skill.name, skill.description) for skill in skills),
            expands=_EXPANDS,
        )

    async def peek(self, reference: str, tag: str) -> Finding:
        finding = await asyncio.to_thread(lambda: _find_file(reference).look_up(tag))
        return finding if isinstance(finding, Finished) else MayBeRunning()

    async def probe(self, reference: str) -> None:
        await self._check_program()
        stored = await asyncio.to_thread(_find_file, reference)
        options = [*_SCRATCH_OPTIONS, "--tools=", *_model_option((await asyncio.to_thread(stored.model))[0])]
        async with self._starting(options, SessionInfo("", stored.directory, "")) as scratch:
            pass
        try:
            await turns.probe(scratch)
        finally:
            await scratch.release()

    async def recent(self, reference: str, count: int) -> list[PastTurn]:
        return await asyncio.to_thread(lambda: _find_file(reference).recent(count))

    async def queued_at(self, reference: str, pattern: str) -> float | None:
        return await asyncio.to_thread(lambda: _find_file(reference).queued_at(pattern))

    async def watch(self, reference: str, onlooker: Onlooker) -> None:
        from runtimes.claude import watching

        await watching.watch(self._registry, await asyncio.to_thread(_find_file, reference), reference, onlooker)

    async def observe_terminals(self, folder: Path, on_change: Callable[[Sequence[OpenTerminal]], None]) -> None:
        from runtimes.claude import terminals

        self._plugin_folder = folder
        await terminals.observe(self._registry, folder, on_change)

    async def install_plugin(self, folder: Path) -> str:
        from runtimes.claude import plugin

        return await plugin.install(self._program, folder)

    async def uninstall_plugin(self, folder: Path) -> str:
        from runtimes.claude import plugin

        return await plugin.uninstall(self._program)

    async def plugin_status(self, folder: Path) -> PluginStatus:
        from runtimes.claude import plugin

        return await asyncio.to_thread(plugin.status, folder)

    async def fork(self, reference: str) -> str:
        await load_module("claude_agent_sdk")
        from claude_agent_sdk import fork_session

        from runtimes.claude import chat_modes

        def copy() -> str:
            mode = _find_file(reference).mode()
            copied = fork_session(reference).session_id
            _find_file(copied).narrow_to(mode, copied)
            chat_modes.OWN.pass_to_copy(reference, copied, chat_modes.Replaced(own=mode, by=mode))
            return RESTRICTIONS.copy(reference, copied)

        return await asyncio.to_thread(copy)

    async def fork_before(self, reference: str, tag: str) -> str:
        await load_module("claude_agent_sdk")
        from claude_agent_sdk import fork_session

        from runtimes.claude import chat_modes

        stored = await asyncio.to_thread(_find_file, reference)
        last_kept = await asyncio.to_thread(stored.last_row_before, tag)
        if not last_kept:  # Claude cannot resume a session that has no message
            return await self.new(reference, math.inf, stored.directory)

        def copy() -> str:
            mode = stored.mode()
            copied = fork_session(reference, up_to_message_id=last_kept).session_id
            _find_file(copied).narrow_to(mode, copied)
            # Its last turn may have had another mode.
            chat_modes.OWN.begin(copied, chat_modes.Replaced(own=mode, by=mode))
            return RESTRICTIONS.copy(reference, copied)

        return await asyncio.to_thread(copy)

    async def fork_into(self, reference: str, directory: str) -> str:
        copied = await self.fork(reference)
        from claude_agent_sdk import project_key_for_directory

        await asyncio.to_thread(lambda: _find_file(copied).move_to(directory, project_key_for_directory(directory)))
        return copied

    async def resume_command(self, reference: str) -> list[str]:
        mode = await asyncio.to_thread(lambda: _find_file(reference).mode())
        return self._program.with_arguments(
            "--resume", reference, "--permission-mode", mode, *as_arguments(RESTRICTIONS.read(reference))
        )

    async def terminal_on(self, reference: str) -> Terminal | None:
        from runtimes.claude import holders

        terminals = (holders.as_terminal(holder) for holder in await holders.find(self._program, reference))
        return max(terminals, key=lambda terminal: bool(terminal.id), default=None)

    async def end_terminal(self, terminal: Terminal) -> None:
        from runtimes.claude import holders

        await holders.end(terminal)

    def mcp_entry(self, name: str, command: Sequence[str], variables: Sequence[str]) -> str:
        return json.dumps({"mcpServers": {name: _mcp_server(command)}}, indent=2)

    async def add_mcp_entry(self, name: str, command: Sequence[str], variables: Sequence[str]) -> None:
        """Add the server through Claude Code's own CLI, because a running Claude Code writes to that file too."""
        with contextlib.suppress(Blocked):  # there may be no entry to remove
            await self._program.output("mcp", "remove", "--scope=user", name)
        await self._program.output("mcp", "add-json", "--scope=user", name, json.dumps(_mcp_server(command)))

    async def close(self) -> None:
        await self._program.close()

    async def _check_version(self) -> None:
        await self._program.require_version(_OLDEST, "take chat text as plain text")

    async def _check_program(self) -> None:
        await asyncio.gather(load_module("claude_agent_sdk"), self._check_version())

    @contextlib.asynccontextmanager
    async def _starting(
        self,
        options: Sequence[str],
        info: SessionInfo,
        stored: "SessionFile | None" = None,
        environment: Mapping[str, str] = {},
        restrictions: Mapping[str, list[str]] = {},
    ) -> AsyncIterator["ClaudeSession"]:
        from runtimes.claude.session import ClaudeSession
        from runtimes.claude.transport import ENVIRONMENT, OPTIONS

        async with self._program.starting(
            *OPTIONS,
            *options,
            *as_arguments(restrictions),
            directory=info.directory,
            environment={**ENVIRONMENT, **environment},
            session=info.reference,
            is_kept=stored is not None,
        ) as process:
            session = ClaudeSession(process, info, self._program, stored, dict(restrictions))
            await session.connect()
            yield session
