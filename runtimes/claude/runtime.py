"""Claude Code's sessions. They are listed and checked from its files, and each open one has a process."""

import asyncio
import contextlib
import json
import time
import uuid
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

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
    Terminal,
)
from runtimes.claude import history, holders, login, modes
from runtimes.claude.history import Stored
from runtimes.claude.options import RESTRICTIONS
from runtimes.extras import install_command
from runtimes.process import end_leftovers
from runtimes.program import Program, load_module
from runtimes.restrictions import as_arguments

if TYPE_CHECKING:
    from runtimes.claude.session import ClaudeSession

_ASK_AGAIN_SECONDS = 3
_OLDEST = (2, 1, 248)
_EXPANDS = r"(?<!\S)@\S|`|\$\("  # a file, or what a skill's own shell commands would run
_SCRATCH = ("--no-session-persistence", "--strict-mcp-config", '--settings={"disableAllHooks":true}')


async def _load_sdk() -> None:
    try:
        await load_module("claude_agent_sdk")
    except ModuleNotFoundError:
        fix = f"On the agent's machine, run: `{install_command('claude')}`"
        raise Blocked(Cause.PROGRAM, f"Claude Code needs the relay's extra `claude`. {fix}") from None


def _model_option(model: str | None) -> list[str]:
    return [f"--model={model}"] if model else []


def _stdio(command: Sequence[str]) -> dict[str, object]:
    """Claude Code passes its whole environment on."""
    return {"type": "stdio", "command": command[0], "args": list(command[1:])}


class ClaudeRuntime:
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

    def check_installed(self) -> None:
        self._program.find()

    def locate(self) -> str:
        return self._program.find()

    async def diagnose(self) -> dict[str, str]:
        await self._check_program()
        return {f"version {await self._program.version()}": ""} | await login.diagnose(self._program)

    async def list_sessions(self) -> list[ListedSession]:
        await _load_sdk()
        from claude_agent_sdk import list_sessions

        return [
            ListedSession(each.session_id, each.cwd, each.first_prompt or each.summary, each.last_modified / 1000)
            for each in await asyncio.to_thread(list_sessions)
            if each.cwd
        ]

    async def validate(self, reference: str) -> SessionInfo:
        await self._check_program()
        stored = await asyncio.to_thread(Stored.find, reference)
        mode = await asyncio.to_thread(stored.mode)
        return modes.with_mode(SessionInfo(reference, stored.directory, ""), mode, RESTRICTIONS.read(reference))

    def pass_restrictions(self, original: str, other: str) -> None:
        RESTRICTIONS.pass_on(original, other)

    async def note_terminal(self, reference: str, *, is_attaching: bool) -> str:
        await self._check_program()
        seen = holders.options_of(await holders.of(self._program, reference))
        return RESTRICTIONS.note(reference, seen[0], is_attaching=is_attaching) if len(seen) == 1 else ""

    async def new(self, like: str | None, as_of: float, directory: str) -> str:
        await self._check_program()
        mode, model = "plan" if like else None, None  # `new` is the way out of a lost session: then start narrow
        with contextlib.suppress(Blocked):
            old = await asyncio.to_thread(Stored.find, like or "")
            mode, (model, _) = await asyncio.to_thread(old.mode, as_of), await asyncio.to_thread(old.model)
        return RESTRICTIONS.copy(like, await self._new(directory, mode, model))

    async def new_confined(self, directory: str, *, read_only: bool) -> str:
        await self._check_program()
        return await self._new(directory, "plan" if read_only else "acceptEdits", None)

    async def _new(self, directory: str, mode: str | None, model: str | None) -> str:
        reference = str(uuid.uuid4())
        options = [f"--session-id={reference}", *([f"--permission-mode={mode}"] if mode else [])]
        async with self._starting(options, SessionInfo(reference, directory, "")) as session:
            await session.confirm(mode or session.mode)
            await session.store(history.first_note(model))
        await session.release()
        return reference

    async def open(
        self, reference: str, check_directory: Callable[[str], None], environment: Mapping[str, str] = {}
    ) -> OpenSession:
        stored = await asyncio.to_thread(Stored.find, reference)
        check_directory(stored.directory)
        await self._check_program()
        for holder in await holders.of(self._program, reference):
            if not holder.outlived_its_relay:
                raise holders.taken(holder)
            if holder.status != "idle":  # after that, only a wake-up that nobody would hear keeps it
                raise Blocked(Cause.BUSY, "Claude Code is finishing work from before the relay's restart.")
        await end_leftovers(reference)
        mode, (model, restored) = await asyncio.to_thread(stored.mode), await asyncio.to_thread(stored.model)
        options = [f"--resume={reference}", f"--permission-mode={mode}", *_model_option(None if restored else model)]
        info = SessionInfo(reference, stored.directory, "")
        async with self._starting(options, info, stored, environment, RESTRICTIONS.to_apply(reference)) as session:
            await session.confirm(mode)
        return session

    async def catalogue(self, reference: str, directory: str) -> Catalogue:
        await self._check_program()
        async with self._starting(_SCRATCH, SessionInfo("", directory, "")) as scratch:
            pass
        await scratch.release()
        listed, own = [each for each in scratch.hello["models"] if each["value"] != "default"], None
        with contextlib.suppress(Blocked):
            own, _ = await asyncio.to_thread(lambda: Stored.find(reference).model())
        own = own or scratch.hello["models"][0].get("resolvedModel")
        return Catalogue(
            tuple(Model(each["value"], tuple(each.get("supportedEffortLevels", ()))) for each in listed),
            next((each["value"] for each in listed if each.get("resolvedModel") == own), own or ""),
            tuple(
                Option(each["name"], each["description"])
                for each in scratch.hello["commands"]
                if not each.get("builtin")
            ),
            _EXPANDS,
        )

    async def peek(self, reference: str, tag: str) -> Finding:
        if any(holder.outlived_its_relay for holder in await holders.of(self._program, reference)):
            return MayBeRunning()  # a Stop hook can make it go on after what looks like an end
        finding = await asyncio.to_thread(lambda: Stored.find(reference).look_up(tag))
        return finding if isinstance(finding, Finished) else MayBeRunning()

    async def probe(self, reference: str) -> None:
        await self._check_program()
        stored = await asyncio.to_thread(Stored.find, reference)
        options = [*_SCRATCH, "--tools=", *_model_option((await asyncio.to_thread(stored.model))[0])]
        async with self._starting(options, SessionInfo("", stored.directory, "")) as scratch:
            pass
        try:
            await turns.probe(scratch)
        finally:
            await scratch.release()

    async def recent(self, reference: str, count: int) -> list[PastTurn]:
        return await asyncio.to_thread(lambda: Stored.find(reference).recent(count))

    async def watch(self, reference: str, onlooker: Onlooker) -> None:
        stored, asked_at, waiting = await asyncio.to_thread(Stored.find, reference), 0.0, False
        async for latest in past.follow(stored.file, stored.recent):
            if not (running := past.running_in_terminal(latest)):
                asked_at, waiting = 0, False
            elif time.monotonic() > asked_at + _ASK_AGAIN_SECONDS:
                terminal = await self.terminal_on(reference)
                # A turn whose terminal has gone stays unfinished for good, and is worth few processes.
                asked_at = time.monotonic() + (0 if terminal else 60)
                waiting = bool(terminal and terminal.state == "waiting")
            for turn in latest:
                await onlooker.show(replace(turn, waiting=waiting and turn is running))

    async def fork(self, reference: str) -> str:
        await _load_sdk()
        from claude_agent_sdk import fork_session

        def copy() -> str:
            mode, made = Stored.find(reference).mode(), fork_session(reference).session_id
            Stored.find(made).narrow_to(mode, made)
            return RESTRICTIONS.copy(reference, made)

        return await asyncio.to_thread(copy)

    async def fork_into(self, reference: str, directory: str) -> str:
        made = await self.fork(reference)
        from claude_agent_sdk import project_key_for_directory

        await asyncio.to_thread(lambda: Stored.find(made).move_to(directory, project_key_for_directory(directory)))
        return made

    async def resume_command(self, reference: str) -> list[str]:
        mode = await asyncio.to_thread(lambda: Stored.find(reference).mode())
        return self._program.with_arguments(
            "--resume", reference, "--permission-mode", mode, *as_arguments(RESTRICTIONS.read(reference))
        )

    async def terminal_on(self, reference: str) -> Terminal | None:
        terminals = (holder.as_terminal() for holder in await holders.of(self._program, reference))
        return max(terminals, key=lambda terminal: bool(terminal.id), default=None)

    async def end_terminal(self, terminal: Terminal) -> None:
        await holders.end(terminal)

    def mcp_entry(self, name: str, command: Sequence[str], variables: Sequence[str]) -> str:
        return json.dumps({"mcpServers": {name: _stdio(command)}}, indent=2)

    async def add_mcp_entry(self, name: str, command: Sequence[str], variables: Sequence[str]) -> None:
        """Through its own CLI, since a running Claude Code writes to that file too."""
        with contextlib.suppress(Blocked):  # there was none
            await self._program.output("mcp", "remove", "--scope=user", name)
        await self._program.output("mcp", "add-json", "--scope=user", name, json.dumps(_stdio(command)))

    async def close(self) -> None:
        await self._program.close()

    async def _check_program(self) -> None:
        await asyncio.gather(_load_sdk(), self._program.require_version(_OLDEST, "take chat text as mere text"))

    @contextlib.asynccontextmanager
    async def _starting(
        self,
        options: Sequence[str],
        info: SessionInfo,
        stored: Stored | None = None,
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
        ) as process:
            session = ClaudeSession(process, info, self._program, stored, dict(restrictions))
            await session.connect()
            yield session
