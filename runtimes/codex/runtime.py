"""Codex's sessions. One app-server serves them all: it starts on demand and exits when none is in use."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from runtimes import past
from runtimes.base import (
    Abilities,
    Catalogue,
    Finding,
    ListedSession,
    Onlooker,
    OpenSession,
    PastTurn,
    SessionInfo,
)
from runtimes.codex import catalogue, desk_requests, diagnosis, history, mcp, opening, options, rollout
from runtimes.codex.daemon import Daemon
from runtimes.codex.options import RESTRICTIONS
from runtimes.codex.permissions import Level, Permissions
from runtimes.codex.server import AppServer
from runtimes.codex.session import CodexSession
from runtimes.codex.shared_session import SharedCodexSession
from runtimes.jsonrpc import RpcError
from runtimes.program import Program
from runtimes.restrictions import Restrictions, as_arguments
from runtimes.turns import copy_too_permissive, probe

_SAME_FILE_SECONDS = 120


def _restricted(info: SessionInfo, restrictions: Restrictions) -> SessionInfo:
    return replace(info, permissions=info.permissions + RESTRICTIONS.describe(restrictions))


class CodexRuntime:
    variables: tuple[str, ...] = ("CODEX_HOME", "OPENAI_BASE_URL")
    abilities = Abilities(shares_process=True, sees_terminals=True, can_watch=True, session_variable="CODEX_THREAD_ID")

    def __init__(self, command: Sequence[str]) -> None:
        self._program = Program("Codex", "codex", command, "npm install -g @openai/codex")
        self._current: AppServer | None = None
        self._starting = asyncio.Lock()
        self._daemon = Daemon()

    def check_installed(self) -> None:
        self._program.find()

    def locate(self) -> str:
        return self._program.find()

    async def diagnose(self) -> dict[str, str]:
        found = {f"version {await self._program.version()}": "", "methods": await diagnosis.of_methods(self._program)}
        async with self._server(private=True) as server:
            return found | {"login": await diagnosis.of_login(server)}

    async def list_sessions(self) -> list[ListedSession]:
        query = {"sourceKinds": ["cli", "vscode", "exec", "appServer"], "modelProviders": [], "sortKey": "updated_at"}
        found: list[ListedSession] = []
        cursor = None
        async with self._server() as server:
            while True:
                page = await server.call("thread/list", **query, limit=100, cursor=cursor)
                found += [ListedSession(t["id"], t["cwd"], t["preview"], t["updatedAt"]) for t in page["data"]]
                if not (cursor := page.get("nextCursor")):
                    # Times are whole seconds; ids, which begin with the time of creation, settle a tie.
                    return sorted(found, key=lambda session: (session.updated_at, session.reference), reverse=True)

    async def validate(self, reference: str) -> SessionInfo:
        async with self._server() as server:
            thread, last = await opening.read(server, reference)
        return _restricted(last.permissions.info(thread["id"], last.directory), RESTRICTIONS.read(reference))

    def pass_restrictions(self, original: str, other: str) -> None:
        RESTRICTIONS.pass_on(original, other)

    async def note_terminal(self, reference: str, *, is_attaching: bool) -> str:
        seen = await asyncio.to_thread(options.of_terminal, reference)
        return "" if seen is None else RESTRICTIONS.note(reference, seen, is_attaching=is_attaching)

    async def new(self, like: str | None, as_of: float, directory: str) -> str:
        async with self._server() as server:
            old, permissions = await (opening.model_for_new(server, like, as_of) if like else opening.defaults(server))
            return RESTRICTIONS.copy(like, await opening.start(server, old, permissions, directory))

    async def new_confined(self, directory: str, *, read_only: bool) -> str:
        async with self._server() as server:
            _, usual = await opening.defaults(server)
            permissions = replace(usual, level=Level.READ_ONLY) if read_only else usual
            return await opening.start(server, {}, permissions, directory)

    async def fork(self, reference: str) -> str:
        return await self.fork_into(reference, "")

    async def fork_into(self, reference: str, directory: str) -> str:
        async with self._server() as server:
            thread, last = await opening.read(server, reference)
            settings = opening.settings_like(thread, last.permissions, directory or last.directory)
            forked = await server.call("thread/fork", threadId=reference, excludeTurns=True, **settings)
            if not await opening.keep(server, forked, last.permissions, "This session was forked from chat."):
                raise copy_too_permissive()
        return RESTRICTIONS.copy(reference, forked["thread"]["id"])

    async def open(
        self, reference: str, check_directory: Callable[[str], None], environment: Mapping[str, str] = {}
    ) -> OpenSession:
        if daemon := await self._daemon.holding(reference):
            try:
                return await self._join(daemon, reference, check_directory)
            except BaseException as error:
                await self._daemon.leave(daemon)
                raise opening.refusal(error) if isinstance(error, RpcError) else error from None
        async with self._server() as server:
            _, last = await opening.read(server, reference)
            check_directory(last.directory)
            await opening.clear_queue(server, reference)
            overrides = last.permissions.overrides()
            if restrictions := RESTRICTIONS.read(reference):
                overrides["config"] = options.as_config(restrictions) | overrides.get("config", {})
            if environment:
                overrides["config"] = overrides.get("config", {}) | await mcp.passing_on(server, environment)
            try:
                resumed = await server.call(
                    "thread/resume", threadId=reference, excludeTurns=True, cwd=last.directory, **overrides
                )
            except RpcError:  # most likely because a terminal has it
                await self.note_terminal(reference, is_attaching=False)
                raise
            try:
                permissions = await opening.confirm(server, resumed, reference, last)
            except BaseException:
                await server.unload(reference)
                raise
            server.users += 1
            session = CodexSession(
                server, _restricted(permissions.info(reference, last.directory), restrictions), self._leave
            )
            session.news = self._daemon.news()
            return session

    async def _join(self, daemon: AppServer, reference: str, check_directory: Callable[[str], None]) -> OpenSession:
        """The settings are those that the terminal shows, so they are checked but not changed."""
        _, last = await opening.read(daemon, reference)
        check_directory(last.directory)
        RESTRICTIONS.add(reference, running_with := await asyncio.to_thread(options.of_terminal, reference) or {})
        options.check_kept_by(running_with, restrictions := RESTRICTIONS.read(reference))
        session = SharedCodexSession(daemon, SessionInfo(reference, "", ""), self._daemon.leave)
        # Codex heeds the overrides only if the terminal has gone meanwhile.
        resumed = await daemon.call(
            "thread/resume", threadId=reference, excludeTurns=True, **last.permissions.overrides()
        )
        check_directory(resumed["cwd"])
        opening.check_no_wider(permissions := replace(Permissions.parse(resumed), denied=last.denied_now), last)
        session.info = _restricted(permissions.info(reference, resumed["cwd"]), restrictions)
        return session

    async def recent(self, reference: str, count: int) -> list[PastTurn]:
        return await asyncio.to_thread(rollout.recent, await self._file_of(reference), count)

    async def watch(self, reference: str, onlooker: Onlooker) -> None:
        """Returns now and then, to be called again: undoing a turn moves the session to another file."""
        file, until = await self._file_of(reference), time.monotonic() + _SAME_FILE_SECONDS
        await self.note_terminal(reference, is_attaching=False)
        offering: dict[str, asyncio.Task[None]] = {}
        try:
            async for latest in past.follow(Path(file), partial(rollout.recent, file)):
                for turn in latest:
                    await onlooker.show(turn)
                running = past.running_in_terminal(latest)
                if running and running.id not in offering:
                    for earlier in offering.values():
                        earlier.cancel()
                    offer = desk_requests.offer(self._daemon, reference, running, onlooker)
                    offering = {running.id: asyncio.create_task(offer)}
                elif time.monotonic() > until and all(task.done() for task in offering.values()):
                    return
        finally:
            for task in offering.values():
                task.cancel()

    async def resume_command(self, reference: str) -> list[str]:
        last = await asyncio.to_thread(rollout.read_last_turn, await self._file_of(reference))
        given = [*last.permissions.terminal_options(), *as_arguments(RESTRICTIONS.read(reference))]
        return self._program.with_arguments("resume", reference, *given)

    async def _file_of(self, reference: str) -> str:
        async with self._server() as server:
            return await history.file_of(server, reference)

    async def catalogue(self, reference: str, directory: str) -> Catalogue:
        async with self._server() as server:
            return await catalogue.read(server, reference, directory)

    async def peek(self, reference: str, tag: str) -> Finding:
        async with self._server() as server:
            return await history.look_up(server, reference, tag, resumed=False)

    async def probe(self, reference: str) -> None:
        # A process of its own, because a running one may not notice a fresh login.
        async with self._server(private=True) as server:
            like = (await server.call("thread/read", threadId=reference))["thread"]
            started = await server.call(
                "thread/start",
                ephemeral=True,
                sandbox="read-only",
                approvalPolicy="never",
                model=like.get("model"),
                modelProvider=like["modelProvider"],
            )
            await probe(CodexSession(server, SessionInfo(started["thread"]["id"], "", ""), self._leave))
        if self._current:
            self._current.retired = True

    def mcp_entry(self, name: str, command: Sequence[str], variables: Sequence[str]) -> str:
        import tomlkit

        return tomlkit.dumps({"mcp_servers": {name: mcp.entry(command, variables)}})

    async def add_mcp_entry(self, name: str, command: Sequence[str], variables: Sequence[str]) -> None:
        async with self._server() as server:
            entry = mcp.entry(command, variables)
            await server.call("config/value/write", keyPath=f"mcp_servers.{name}", value=entry, mergeStrategy="replace")

    async def close(self) -> None:
        await asyncio.gather(self._daemon.close(), self._program.close())

    @contextlib.asynccontextmanager
    async def _server(self, *, private: bool = False) -> AsyncIterator[AppServer]:
        async with self._starting:
            server = self._current
            if private or not (server and server.usable):
                server = await AppServer.start(self._program)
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

    async def _leave(self, server: AppServer) -> None:
        server.users -= 1
        if not server.users:
            server.retired = True
            await server.process.stop()
