"""The Codex runtime. One app-server serves all sessions: it starts on demand, and exits when none is in use.

Every `relay` command imports this module, so the modules that speak to Codex are imported where they are first needed.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from runtimes.base import (
    Abilities,
    Blocked,
    Catalogue,
    Finding,
    ListedSession,
    OfferedMode,
    Onlooker,
    OpenSession,
    OpenTerminal,
    PastTurn,
    PermissionMode,
    SessionInfo,
)
from runtimes.codex import options
from runtimes.codex.options import RESTRICTIONS
from runtimes.codex.terminals import DaemonTerminals
from runtimes.jsonrpc import RpcError
from runtimes.opening import OpensInModes
from runtimes.program import Program
from runtimes.restrictions import Restrictions, as_arguments
from runtimes.turns import copy_too_permissive, probe

if TYPE_CHECKING:
    from runtimes.codex.daemon import Daemon
    from runtimes.codex.kept_session import KeptCodexSession
    from runtimes.codex.server import AppServer
    from runtimes.keeper.keepers import Keepers
    from runtimes.keeper.rejoining import RejoinedProcess


def _restricted(info: SessionInfo, restrictions: Restrictions) -> SessionInfo:
    return replace(info, permissions=info.permissions + RESTRICTIONS.describe(restrictions))


class CodexRuntime(OpensInModes):
    """Lists, creates and opens Codex sessions."""

    variables: tuple[str, ...] = ("CODEX_HOME", "OPENAI_BASE_URL")
    abilities = Abilities(shares_process=True, sees_terminals=True, can_watch=True, session_variable="CODEX_THREAD_ID")

    def __init__(self, command: Sequence[str]) -> None:
        self._program = Program("Codex", "codex", command, "npm install -g @openai/codex")
        self._current: AppServer | None = None
        self._starting = asyncio.Lock()
        self._unloading = asyncio.Lock()
        self._has_unloaded_idle = False
        self._daemon_client: Daemon | None = None
        self._terminals = DaemonTerminals(lambda: self._daemon)

    @property
    def _daemon(self) -> "Daemon":
        from runtimes.codex.daemon import Daemon

        self._daemon_client = self._daemon_client or Daemon()
        return self._daemon_client

    def check_installed(self) -> None:
        self._program.find()

    def locate(self) -> str:
        return self._program.find()

    async def diagnose(self) -> dict[str, str]:
        from runtimes.codex import diagnosis

        checks = {f"version {await self._program.version()}": ""}
        checks["methods"] = await diagnosis.check_methods(self._program)
        async with self._server(private=True) as server:
            checks["login"] = await diagnosis.check_login(server)
        return checks

    async def list_sessions(self) -> list[ListedSession]:
        from runtimes.codex import listing

        async with self._server() as server:
            return await listing.list_sessions(server)

    async def validate(self, reference: str) -> SessionInfo:
        from runtimes.codex import opening

        async with self._server() as server:
            thread, last = await opening.read(server, reference)
        return _restricted(last.permissions.info(thread.id, last.directory), RESTRICTIONS.read(reference))

    def pass_restrictions(self, original: str, other: str) -> None:
        RESTRICTIONS.pass_on(original, other)

    async def note_terminal(self, reference: str, *, is_attaching: bool) -> str:
        seen = await asyncio.to_thread(options.of_terminal, reference)
        return "" if seen is None else RESTRICTIONS.note(reference, seen, is_attaching=is_attaching)

    async def new(self, like: str | None, as_of: float, directory: str) -> str:
        from runtimes.codex import opening

        async with self._server() as server:
            if like:
                template, permissions = await opening.read_template(server, like, as_of)
            else:
                template, permissions = None, await opening.default_permissions(server)
            return RESTRICTIONS.copy(like, await opening.start(server, template, permissions, directory))

    async def new_confined(self, directory: str, *, read_only: bool) -> str:
        from runtimes.codex import opening
        from runtimes.codex.permissions import Level

        async with self._server() as server:
            permissions = await opening.default_permissions(server)
            if read_only:
                permissions = replace(permissions, level=Level.READ_ONLY)
            return await opening.start(server, None, permissions, directory)

    async def fork(self, reference: str) -> str:
        return await self.fork_into(reference, "")

    async def fork_into(self, reference: str, directory: str) -> str:
        return await self._fork(reference, directory=directory)

    async def fork_before(self, reference: str, tag: str) -> str:
        return await self._fork(reference, before_tag=tag)

    async def _fork(self, reference: str, *, directory: str = "", before_tag: str = "") -> str:
        from runtimes.codex import history, modes, opening
        from runtimes.codex.records.responses import OpenedThread

        async with self._server() as server:
            thread, last = await opening.read(server, reference)
            settings = opening.settings_like(thread, last.permissions, directory or last.directory)
            if before_tag:
                settings["beforeTurnId"] = await history.first_turn_id(server, reference, before_tag)
            forked = await server.fetch("thread/fork", OpenedThread, threadId=reference, excludeTurns=True, **settings)
            if not await opening.store(server, forked, last.permissions, "This session was forked from chat."):
                raise copy_too_permissive()
        if before_tag:  # its last turn may have had other permissions
            modes.OWN.begin(forked.thread.id, last.permissions)
        else:
            modes.OWN.pass_to_copy(reference, forked.thread.id, last.permissions)
        return RESTRICTIONS.copy(reference, forked.thread.id)

    async def modes(self, reference: str) -> list[OfferedMode]:
        from runtimes.codex import modes, opening
        from runtimes.codex.shared_mode_session import why_not_in

        async with self._server() as server:
            _, last = await opening.read(server, reference)
        offered = modes.offered(last.permissions, RESTRICTIONS.describe(RESTRICTIONS.read(reference)))
        if not (daemon := await self._daemon.connect_if_loaded(reference)):
            return offered
        await self._daemon.leave(daemon)
        return [replace(each, not_now=why_not_in(each.mode, last.permissions, last.directory)) for each in offered]

    async def _open(
        self,
        reference: str,
        mode: PermissionMode | None,
        check_directory: Callable[[str], None],
        environment: Mapping[str, str],
    ) -> OpenSession:
        """Resume the session, or join it in the daemon."""
        from runtimes.codex import mcp, modes, opening
        from runtimes.codex.mode_session import CodexModeSession
        from runtimes.codex.session import CodexSession

        if daemon := await self._daemon.connect_if_loaded(reference):
            try:
                modes.OWN.end(reference)
                return await self._join(daemon, reference, mode, check_directory)
            except BaseException as error:
                await self._daemon.leave(daemon)
                if isinstance(error, RpcError):
                    raise opening.refusal(error) from None
                raise
        await self._unload_idle(only=reference)
        async with self._server() as server:
            _, last = await opening.read(server, reference)
            check_directory(last.directory)
            await opening.clear_queue(server, reference)
            if mode:
                modes.OWN.begin(reference, last.permissions)
                last = replace(last, permissions=modes.permissions_in(mode, last.permissions))
            overrides = last.permissions.overrides()
            if profile := modes.config_for(last.permissions):
                overrides["config"] = profile
            if restrictions := RESTRICTIONS.read(reference):
                overrides["config"] = options.as_config(restrictions) | overrides.get("config", {})
            if environment:
                overrides["config"] = overrides.get("config", {}) | await mcp.overrides_for(server, environment)
            try:
                permissions = await opening.resume(server, reference, last, overrides)
            except RpcError:  # most likely a terminal has the session
                await self.note_terminal(reference, is_attaching=False)
                raise
            session: CodexSession
            if mode:
                info = modes.info_in(mode, permissions, reference, last.directory)
                session = CodexModeSession(server, _restricted(info, restrictions), self._leave)
            else:
                modes.OWN.end(reference)
                info = permissions.info(reference, last.directory)
                session = CodexSession(server, _restricted(info, restrictions), self._leave)
            server.users += 1
            session.warning = self._daemon.take_warning()
            return session

    def keep_agents(self, keepers: "Keepers") -> None:
        self._program.keepers = keepers

    async def reconnect(self, process: "RejoinedProcess") -> "KeptCodexSession":
        from runtimes.codex.kept_session import KeptCodexModeSession, KeptCodexSession
        from runtimes.codex.session import CodexNote

        await self._unload_idle()
        is_in_a_mode = process.parser.parse(CodexNote, process.note, "note").info.mode
        return (KeptCodexModeSession if is_in_a_mode else KeptCodexSession)(process, self._leave)

    async def _unload_idle(self, only: str = "") -> None:
        """Free one session from the processes of earlier relays. With none named, free all idle ones, but only once."""
        from runtimes.codex.kept_session import unload_idle

        async with self._unloading:
            if self._program.keepers and (only or not self._has_unloaded_idle):
                self._has_unloaded_idle |= not only
                await unload_idle(self._program.keepers, self._program.title, only)

    async def _join(
        self, daemon: "AppServer", reference: str, mode: PermissionMode | None, check_directory: Callable[[str], None]
    ) -> OpenSession:
        """Join a session in the daemon. Its settings are those that the terminal shows, so they are only checked."""
        from runtimes.codex import opening
        from runtimes.codex.permissions import Permissions
        from runtimes.codex.shared_mode_session import SharedModeSession
        from runtimes.codex.shared_session import SharedCodexSession

        _, last = await opening.read(daemon, reference)
        check_directory(last.directory)
        running_with = await asyncio.to_thread(options.of_terminal, reference) or {}
        RESTRICTIONS.add(reference, running_with)
        restrictions = RESTRICTIONS.read(reference)
        options.check_kept_by(running_with, restrictions)
        session_class = SharedModeSession if mode else SharedCodexSession
        session = session_class(daemon, SessionInfo(reference, "", ""), self._daemon.leave)
        # Codex uses the overrides only if the terminal has gone in the meantime.
        resumed = await session.join(**last.permissions.overrides())
        check_directory(resumed.cwd)
        permissions = replace(Permissions.from_settings(resumed), denied=last.denied_now)
        opening.check_no_wider(permissions, last)
        info = permissions.info(reference, resumed.cwd)
        if mode and isinstance(session, SharedModeSession):
            info = session.choose(mode, permissions, resumed.cwd)
        session.info = _restricted(info, restrictions)
        return session

    async def recent(self, reference: str, count: int) -> list[PastTurn]:
        from runtimes.codex import rollout

        return await asyncio.to_thread(rollout.recent, await self._file_of(reference), count)

    async def watch(self, reference: str, onlooker: Onlooker) -> None:
        from runtimes.codex import watching

        file = await self._file_of(reference)
        await self.note_terminal(reference, is_attaching=False)
        await watching.watch(self._daemon, reference, file, onlooker, self._terminals)

    async def observe_terminals(self, folder: Path, on_change: Callable[[Sequence[OpenTerminal]], None]) -> None:
        await self._terminals.observe(on_change)

    async def resume_command(self, reference: str) -> list[str]:
        from runtimes.codex import opening

        async with self._server() as server:
            with contextlib.suppress(Blocked, RpcError):  # a relay that has the session does this at its release
                await opening.leave_mode(server, reference)
            _, last = await opening.read(server, reference)
        arguments = [*last.permissions.terminal_options(), *as_arguments(RESTRICTIONS.read(reference))]
        return self._program.with_arguments("resume", reference, *arguments)

    async def histories(self, references: Sequence[str], count: int) -> dict[str, list[PastTurn]]:
        from runtimes.records import Malformed

        histories = {}
        async with self._server():  # one process then finds all the files
            for reference in references:
                with contextlib.suppress(Blocked, Malformed, OSError, ValueError):
                    histories[reference] = await self.recent(reference, count)
        return histories

    async def _file_of(self, reference: str) -> str:
        if file := await self._terminals.file_of(reference):
            return file
        async with self._server() as server:
            return (await server.read_thread(reference)).file

    async def catalogue(self, reference: str, directory: str) -> Catalogue:
        from runtimes.codex import catalogue

        async with self._server() as server:
            return await catalogue.read(server, reference, directory)

    async def peek(self, reference: str, tag: str) -> Finding:
        from runtimes.codex import history

        async with self._server() as server:
            return await history.look_up(server, reference, tag, resumed=False)

    async def probe(self, reference: str) -> None:
        from runtimes.codex.records.responses import ThreadResponse
        from runtimes.codex.session import CodexSession

        # Use a new process, because a running one may not notice a new login.
        async with self._server(private=True) as server:
            like = await server.read_thread(reference)
            started = await server.fetch(
                "thread/start",
                ThreadResponse,
                ephemeral=True,
                sandbox="read-only",
                approvalPolicy="never",
                model=like.model,
                modelProvider=like.model_provider,
            )
            await probe(CodexSession(server, SessionInfo(started.thread.id, "", ""), self._leave))
        if self._current:
            self._current.retired = True

    def mcp_entry(self, name: str, command: Sequence[str], variables: Sequence[str]) -> str:
        import tomlkit

        from runtimes.codex import mcp

        return tomlkit.dumps({"mcp_servers": {name: mcp.entry(command, variables)}})

    async def add_mcp_entry(self, name: str, command: Sequence[str], variables: Sequence[str]) -> None:
        from runtimes.codex import mcp

        async with self._server() as server:
            entry = mcp.entry(command, variables)
            await server.call("config/value/write", keyPath=f"mcp_servers.{name}", value=entry, mergeStrategy="replace")

    async def close(self) -> None:
        if self._daemon_client:
            await self._daemon_client.close()
        await self._program.close()

    @contextlib.asynccontextmanager
    async def _server(self, *, private: bool = False) -> AsyncIterator["AppServer"]:
        """Lend out the shared app-server, starting it if needed. With `private`, start one only for this block."""
        from runtimes.codex import opening
        from runtimes.codex.server import AppServer

        async with self._starting:
            server = self._current
            if private or not (server and server.usable):
                server = await AppServer.start(self._program, is_kept=not private)
                if not private:
                    self._current = server
            assert server
            server.users += 1
        try:
            yield server
        except RpcError as error:
            raise opening.refusal(error) from None
        finally:
            await self._leave(server)

    async def _leave(self, server: "AppServer") -> None:
        """Give the server back, and stop it if nobody else is using it."""
        server.users -= 1
        if not server.users:
            server.retired = True
            await server.transport.stop()
