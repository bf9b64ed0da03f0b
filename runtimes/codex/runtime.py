"""Codex's sessions. One app-server serves them all: it starts on demand and exits when none is in use."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace
from pathlib import Path

from runtimes.base import Abilities, Blocked, Catalogue, Cause, Finding, ListedSession, OpenSession, SessionInfo
from runtimes.codex import catalogue, history
from runtimes.codex.permissions import Level, Permissions
from runtimes.codex.rollout import LastTurn, read_last_turn
from runtimes.codex.server import AppServer
from runtimes.codex.session import CodexSession
from runtimes.jsonrpc import RpcError
from runtimes.process import Json
from runtimes.program import Program
from runtimes.turns import probe

_ARCHIVED = "The session is archived. Restore it with `codex unarchive` and its id."


def _refusal(error: RpcError) -> Blocked:
    """Codex gives nearly every error the same code, so only the text tells them apart."""
    text = str(error)
    if "active writer" in text:
        return Blocked(Cause.BUSY, "The session is open in another program, such as a terminal. Quit it there.")
    if "is archived" in text:
        return Blocked(Cause.SESSION, _ARCHIVED)
    if any(sign in text for sign in ("no rollout found", "thread not loaded", "invalid thread id", "invalid session")):
        return Blocked(Cause.SESSION, "Codex has no such session. `relay sessions` lists the ones it has.")
    return Blocked(Cause.OTHER, f"Codex refused: {text}. Check that the session opens with `codex resume`.")


async def _enter_plan_mode(server: AppServer, opened: Json) -> None:
    mode = {"mode": "plan", "settings": {"model": opened["model"], "reasoning_effort": opened.get("reasoningEffort")}}
    thread = opened["thread"]["id"]
    await server.call_and_hear("thread/settings/update", "thread/settings/updated", thread, collaborationMode=mode)


async def _model_for_new(server: AppServer, like: str, as_of: float) -> tuple[Json, Permissions]:
    try:
        old = (await server.call("thread/read", threadId=like))["thread"]
        return old, (await asyncio.to_thread(read_last_turn, old["path"], as_of)).permissions
    except (RpcError, Blocked) as error:
        if isinstance(error, RpcError) and _refusal(error).problem.cause is not Cause.SESSION:
            raise
        return {}, Permissions()  # `new` is the way out of a lost session: start narrow


async def _defaults(server: AppServer) -> tuple[Json, Permissions]:
    """What the terminal gives in a trusted directory, unless the user's config is stricter."""
    config = (await server.call("config/read"))["config"]
    approval = "untrusted" if config.get("approval_policy") == "untrusted" else "on-request"
    profile = config.get("default_permissions")
    if config.get("sandbox_mode") == "read-only" or profile not in (None, ":workspace", ":danger-full-access"):
        return {}, Permissions(approval=approval)
    return {}, Permissions(Level.WORKSPACE, approval=approval)


class CodexRuntime:
    abilities = Abilities(shares_process=True)

    def __init__(self, command: Sequence[str]) -> None:
        self._program = Program("Codex", "codex", command, "npm install -g @openai/codex")
        self._current: AppServer | None = None
        self._starting = asyncio.Lock()

    def check_installed(self) -> None:
        self._program.find()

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
            thread, last = await self._read(server, reference)
        return SessionInfo(thread["id"], last.directory, last.permissions.describe())

    async def new(self, like: str | None, as_of: float, directory: str) -> str:
        async with self._server() as server:
            old, permissions = await (_model_for_new(server, like, as_of) if like else _defaults(server))
            overrides = permissions.overrides()
            # Unless told how far to trust the project, Codex would write it into the user's config as trusted.
            # This holds only until the unload below.
            config = overrides.pop("config", {}) | {"projects": {directory: {"trust_level": "untrusted"}}}
            if effort := old.get("reasoningEffort"):
                config["model_reasoning_effort"] = effort
            model = {"model": old.get("model"), "modelProvider": old.get("modelProvider")}
            started = await server.call("thread/start", cwd=directory, config=config, **model, **overrides)
            reference: str = started["thread"]["id"]
            # Codex stores nothing of a session until it has an item.
            note = [{"type": "input_text", "text": "This session was started from chat."}]
            item = {"type": "message", "role": "developer", "content": note}
            await server.call("thread/inject_items", threadId=reference, items=[item])
            if permissions.plan_mode:
                await _enter_plan_mode(server, started)
            await server.unload(reference)
            given = (await asyncio.to_thread(read_last_turn, started["thread"]["path"])).permissions
            if given.wider_than(permissions):
                await server.call("thread/delete", threadId=reference)
                raise Blocked(
                    Cause.PERMISSIONS,
                    "A fresh session would be able to do more than the old one could. "
                    "Start one in a terminal with the permissions you want, and attach that.",
                )
        return reference

    async def open(self, reference: str, check_directory: Callable[[str], None]) -> OpenSession:
        async with self._server() as server:
            _, last = await self._read(server, reference)
            check_directory(last.directory)
            if (await server.call("thread/queue/list", threadId=reference))["data"]:
                message = "The session has prompts queued at the desk, which opening it would run. Resume it there."
                raise Blocked(Cause.BUSY, message)
            overrides = last.permissions.overrides()
            resumed = await server.call(
                "thread/resume", threadId=reference, excludeTurns=True, cwd=last.directory, **overrides
            )
            try:
                permissions = await self._confirm(server, resumed, reference, last)
            except BaseException:
                await server.unload(reference)
                raise
            server.users += 1
            return CodexSession(server, SessionInfo(reference, last.directory, permissions.describe()), self._leave)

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

    async def close(self) -> None:
        await self._program.close()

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
            raise _refusal(error) from None
        finally:
            await self._leave(server)

    async def _leave(self, server: AppServer) -> None:
        server.users -= 1
        if not server.users:
            server.retired = True
            await server.process.stop()

    async def _read(self, server: AppServer, reference: str) -> tuple[Json, LastTurn]:
        thread = (await server.call("thread/read", threadId=reference))["thread"]
        if "archived_sessions" in Path(thread["path"]).parts:
            raise Blocked(Cause.SESSION, _ARCHIVED)
        return thread, await asyncio.to_thread(read_last_turn, thread["path"])

    async def _confirm(self, server: AppServer, resumed: Json, reference: str, last: LastTurn) -> Permissions:
        """Check what came back, since Codex ignores some overrides without a word."""
        if (resumed["thread"]["id"], Path(resumed["cwd"]).resolve()) != (reference, Path(last.directory).resolve()):
            raise Blocked(Cause.SESSION, "Codex opened another session or directory than the recorded one.")
        permissions = Permissions.parse(resumed)
        if last.permissions.plan_mode and not permissions.plan_mode:
            await _enter_plan_mode(server, resumed)
            permissions = replace(permissions, plan_mode=True)
        if permissions.profile or last.permissions.denied:
            denied = (await asyncio.to_thread(read_last_turn, resumed["thread"]["path"])).denied_now
            permissions = replace(permissions, denied=denied)
        if permissions.wider_than(last.permissions):
            raise Blocked(
                Cause.PERMISSIONS,
                f"The session came back able to do more ({permissions.describe()}) than in its last turn "
                f"({last.permissions.describe()}). Run one turn of it in a terminal, with the permissions you want.",
            )
        return permissions
