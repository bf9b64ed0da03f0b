"""Run a turn in one of chat's modes in a session that a terminal shares.

Codex has no settings for a single turn, but a turn keeps those that it started with. So the session is narrowed just
before the prompt, and gets its own settings back as soon as the turn has started. A crash in between leaves it narrow.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from runtimes.base import AgentLost, Blocked, CannotEnforce, Cause, Finished, Noted, PermissionMode, SessionInfo
from runtimes.codex import modes
from runtimes.codex.home import codex_home
from runtimes.codex.messages import Message, Signal
from runtimes.codex.permissions import Level, Permissions
from runtimes.codex.queued_run import find_in_queue
from runtimes.codex.records.items import UserMessage
from runtimes.codex.records.notifications import GoalUpdated, ItemCompleted
from runtimes.codex.records.responses import QueueDeleted
from runtimes.codex.server import AppServer
from runtimes.codex.shared_session import SharedCodexSession
from runtimes.jsonrpc import RpcError
from runtimes.turns import Turn

_CHECK_SECONDS = 0.2
_STILL_NARROW = Noted("The terminal did not get its own permissions back. Choose them there with `/permissions`.")
_GOAL_CLEARED = Noted(
    "The agent set itself a goal. The relay cleared it, since it would have gone on outside the mode."
)


def _has_rules(directory: str) -> bool:
    """Return whether Codex may have rules. They are programs, so the relay cannot tell what they allow."""
    projects = (folder / ".codex" for folder in (Path(directory), *Path(directory).parents))
    return any(any(folder.glob("rules/*.rules")) for folder in (codex_home(), Path("/etc/codex"), *projects))


def _permissions_in(mode: PermissionMode, own: Permissions, directory: str) -> Permissions:
    """Return the settings for the mode, or raise if they would not hold in the daemon."""
    if own.denied or own.level is Level.EXTERNAL:
        raise CannotEnforce("The mode's sandbox would replace the one of the session's terminal. Quit that, and retry.")
    if mode is PermissionMode.PLAN:  # after a restart of the relay, an approved plan would run outside the mode
        raise CannotEnforce(
            "The relay cannot hold a Codex terminal to `plan` mode. Choose `/mode ask`, or quit the terminal and retry."
        )
    if modes.widens(mode, own):  # a prompt typed at that moment, or a crash, would leave the terminal wider
        raise CannotEnforce(
            f"`{mode}` mode allows more than the session's terminal does, and the relay never widens a terminal. "
            "Use `/permissions` there and run a turn, or quit the terminal, and retry."
        )
    wanted = modes.permissions_in(mode, own)
    if mode is PermissionMode.READ_ONLY and _has_rules(directory):
        raise CannotEnforce(
            "Codex runs the commands that your rules allow outside its sandbox, and the relay cannot stop that while "
            "a terminal shares the session. Quit the terminal, and retry. "
            "Or use `/mode ask`, in which everything else needs approval."
        )
    # The daemon does not know the relay's own read-only profile.
    return replace(wanted, profile=None) if mode is PermissionMode.READ_ONLY else wanted


def why_not_in(mode: PermissionMode, own: Permissions, directory: str) -> str:
    """Return why a terminal with these permissions cannot run a turn in the mode, or "" if it can."""
    try:
        _permissions_in(mode, own, directory)
    except CannotEnforce as reason:
        return str(reason)
    return ""


class SharedModeSession(SharedCodexSession):
    """A shared session whose turns from chat run in a mode. Call `choose` once it is joined."""

    def __init__(self, server: AppServer, info: SessionInfo, leave: Callable[[AppServer], Awaitable[None]]) -> None:
        super().__init__(server, info, leave)
        self._own = self._in_mode = Permissions()
        self._turn: Turn | None = None
        self._turn_id: str | None = None
        self._has_entered = asyncio.Event()

    def choose(self, mode: PermissionMode, own: Permissions, directory: str) -> SessionInfo:
        """Return the session's info in the mode. Raise `CannotEnforce` if the terminal cannot be held to it."""
        self._own, self._in_mode = own, _permissions_in(mode, own, directory)
        return modes.info_in(mode, self._in_mode, self._thread, directory)

    def _receive(self, message: Message) -> bool:
        if self._turn and isinstance(message, ItemCompleted):
            if isinstance(message.item, UserMessage) and message.item.client_id == self._turn.tag:
                self._turn_id = message.turn_id
                self._has_entered.set()
        elif self._turn and self._is_new_goal(message):
            self._server.rpc.send("thread/goal/clear", {"threadId": self._thread})
            self._turn.emit(_GOAL_CLEARED)
        return super()._receive(message)

    def _is_new_goal(self, message: Message) -> bool:
        """Return whether chat's turn has set a goal, for which Codex would start more turns by itself."""
        if not (isinstance(message, GoalUpdated) and self._turn_id):
            return False
        return message.turn_id == self._turn_id and message.goal.status == "active"

    async def _follow(self, turn: Turn, method: str, **params: object) -> tuple[Finished, str]:
        if method != "turn/start":  # a compaction uses no tools
            return await super()._follow(turn, method, **params)
        await self._narrow()
        self._turn, self._turn_id = turn, None
        self._has_entered.clear()
        restoring = asyncio.create_task(self._restore_once_started(turn))
        try:
            result = await super()._follow(turn, method, **params)
            self._has_entered.set()  # if it has not, it never will
            if not await restoring:
                raise Blocked(Cause.BUSY, "A turn was started in the session's terminal just then.")
            return result
        finally:
            restoring.cancel()

    async def _narrow(self) -> None:
        await self.ready()
        if Permissions.from_settings(await self.join()) != self._own:
            raise Blocked(Cause.BUSY, "The permissions in the session's terminal were changed just then.")
        modes.OWN.begin(self._thread, self._own)
        try:
            await self._apply(self._in_mode)
        except RpcError as error:
            modes.OWN.end(self._thread)
            raise Blocked(
                Cause.PERMISSIONS, f"Codex refused the mode's settings: {error}. Quit its terminal."
            ) from None

    async def _apply(self, permissions: Permissions) -> None:
        if self._in_mode != self._own:  # Codex does not confirm settings that change nothing
            update = permissions.as_update()
            await self._server.call_and_wait(
                "thread/settings/update", "thread/settings/updated", self._thread, **update
            )

    async def _restore_once_started(self, turn: Turn) -> bool:
        """Give the session its own settings back. Return False if the prompt had to be withdrawn."""
        was_withdrawn = False
        while not (self._has_entered.is_set() or was_withdrawn):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._has_entered.wait(), _CHECK_SECONDS)
            with contextlib.suppress(AgentLost, RpcError):
                was_withdrawn = not self._has_entered.is_set() and await self._withdraw_if_overtaken(turn.tag)
        try:
            await self._apply(self._own)
            modes.OWN.end(self._thread)
        except (AgentLost, Blocked, RpcError):
            turn.emit(_STILL_NARROW)
        if was_withdrawn and self._run:
            self._run.inbox.put_nowait(Signal.NEVER_STARTED)
        return not was_withdrawn

    async def _withdraw_if_overtaken(self, tag: str) -> bool:
        """Take back a prompt that waits behind another turn, because the settings may change before it starts."""
        if not (await self._server.read_thread(self._thread)).status.is_active:
            return False
        if not (queued := await find_in_queue(self._server, self._thread, tag)):
            return False
        response = await self._server.fetch(
            "thread/queue/delete", QueueDeleted, threadId=self._thread, queuedSubmissionId=queued
        )
        return response.deleted
