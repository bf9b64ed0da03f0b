"""Decides when a terminal needs the person who has left it, and tells the hub.

A terminal needs them once it has waited `after` seconds for an answer, or has ended a turn that ran for that long
with nobody typing. A turn that ended while the relay was stopped is reported once the relay is back.
Only this machine's own config turns this on, and only for terminals inside its roots.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

import structlog

from relay.bridge.hub_client.client import HubClient
from relay.bridge.sessions.pool import SessionPool
from relay.bridge.terminals.alert_log import AlertLog
from relay.bridge.workspace import project_secrets
from relay.errors import CallRefused
from relay.protocol.terminals import Alert
from runtimes.base import AgentLost, AtTheDesk, Blocked, OpenTerminal, PastTurn

log = structlog.get_logger()

_HISTORY_WAITS = (0.2, 0.5, 1, 2, 4)  # An agent may store a turn's end a moment after it has shown it.
_SLACK_SECONDS = 1  # Some agents store times in whole seconds.
_STARTING_SECONDS = 60  # A terminal that is seen this soon after the start may have been open before it.
_RECONNECT_SECONDS = 6  # By then a plugin has reconnected, and has said when someone last typed.
_BREAK_SECONDS = 2  # A turn that begins this soon after another was queued behind it.
_MISSED_TURNS = 10


@dataclass(slots=True)
class _Seen:
    """What is known of one terminal."""

    terminal: OpenTerminal
    first_seen_at: float
    busy_since: float  # This is 0 if it was already busy when it was first seen.
    answered_at: float = 0
    timer: asyncio.Task[None] | None = None  # This sends the alert for a wait, unless the wait ends first.

    @property
    def attended_at(self) -> float:
        return max(self.terminal.typed_at, self.answered_at)


# A step is called with a runtime's name, a terminal, and the time at which that terminal's state changed.
_Step = Callable[[str, _Seen, float], Awaitable[None]]


def _last_stretch(turns: list[PastTurn], before: float) -> list[PastTurn]:
    """Return the last typed turns that ran without a break, leaving out any that had not ended at `before`."""
    stretch: list[PastTurn] = []
    for turn in turns:
        if turn.is_from_chat:
            continue
        if stretch and turn.started_at - (stretch[-1].ended_at or 0) > _BREAK_SECONDS:
            stretch = []
        stretch.append(turn)
    return [turn for turn in stretch if turn.ended_at is not None and turn.ended_at <= before]


class Alerts:
    def __init__(
        self, hub_client: HubClient, sessions: SessionPool, to: str, after: float, alert_log: AlertLog
    ) -> None:
        self._hub_client = hub_client
        self._sessions = sessions
        self._to = to
        self._after = after
        self._log = alert_log
        self._started_at = time.time()
        self._seen: dict[tuple[str, str], _Seen] = {}

    def on_change(self, runtime: str, reference: str, terminal: OpenTerminal | None) -> None:
        """Take note of a terminal's new state. This is a listener of the `TerminalTracker`."""
        seen = self._seen.get((runtime, reference))
        if not terminal:
            self._seen.pop((runtime, reference), None)
            if seen and seen.timer:
                seen.timer.cancel()
            return
        state_before = seen.terminal.state if seen else None
        seen = self._seen.setdefault((runtime, reference), _Seen(terminal, first_seen_at=time.time(), busy_since=0))
        seen.terminal = terminal
        if terminal.state != state_before:
            self._on_new_state(runtime, seen, state_before)

    def _on_new_state(self, runtime: str, seen: _Seen, state_before: str | None) -> None:
        if seen.timer:
            seen.timer.cancel()
        if state_before == "idle":
            seen.busy_since = time.time()
        elif state_before == "waiting":
            # If that answer came from chat, the turn is being followed, and its end needs no alert either.
            seen.answered_at = time.time()
            self._log.settle(runtime, seen.terminal.reference, seen.answered_at)
        if state_before is None:
            # A running turn keeps the time that it has been left alone, in case the relay stops again before its end.
            self._start(self._after_a_restart, runtime, seen, settles=seen.terminal.state == "idle")
        elif seen.terminal.state == "idle":
            # This works on a copy, because a prompt that was queued in the terminal may start the next turn at once.
            self._start(self._after_a_turn, runtime, replace(seen), settles=True)
        if seen.terminal.state == "waiting":
            seen.timer = self._start(self._after_waiting, runtime, seen, settles=False)

    def _start(self, step: _Step, runtime: str, seen: _Seen, *, settles: bool) -> asyncio.Task[None]:
        """Run a step in the background. With `settles`, record afterwards that all up to now has been dealt with."""
        now = time.time()

        async def run() -> None:
            try:
                if self._sessions.workspace.has_in_roots(seen.terminal.directory):
                    await step(runtime, seen, now)
            except (Blocked, AgentLost, CallRefused) as error:
                log.warning("a terminal needs its person, who could not be told", error=str(error))
                return
            if settles:
                self._log.settle(runtime, seen.terminal.reference, now)

        return self._hub_client.in_background(run())

    async def _after_a_restart(self, runtime: str, seen: _Seen, first_seen_at: float) -> None:
        """Report the terminal's last turn, if it was a long one that ended while the relay was not looking."""
        if first_seen_at - self._started_at > _STARTING_SECONDS:
            return
        settled_at = self._log.settled_at(runtime, seen.terminal.reference)
        await asyncio.sleep(_RECONNECT_SECONDS)
        stretch = _last_stretch(await self._recent(runtime, seen, _MISSED_TURNS), before=first_seen_at)
        if not stretch:
            return
        ended_at = stretch[-1].ended_at or 0
        alone_since = max(stretch[0].started_at, seen.attended_at, settled_at)
        if ended_at >= self._log.oldest_news and ended_at - alone_since >= self._after:
            await self._send(runtime, seen, stretch[-1], is_waiting=False, late_by=time.time() - ended_at)

    async def _after_waiting(self, runtime: str, seen: _Seen, waiting_since: float) -> None:
        await asyncio.sleep(waiting_since + self._after - time.time())
        turns = await self._recent(runtime, seen)
        if turns and not turns[-1].is_from_chat:
            await self._send(runtime, seen, replace(turns[-1], answer=""), is_waiting=True)

    async def _after_a_turn(self, runtime: str, seen: _Seen, idle_at: float) -> None:
        if idle_at - max(seen.busy_since, seen.attended_at) < self._after:
            return
        for wait in _HISTORY_WAITS:
            await asyncio.sleep(wait)
            turns = [each for each in await self._recent(runtime, seen) if each.started_at < idle_at - _SLACK_SECONDS]
            if not turns or turns[-1].ended_at is None:
                continue
            last = turns[-1]
            # An earlier end means that no turn kept the terminal busy, but its start-up or a shell command.
            if last.is_from_chat or (last.ended_at or 0) < (seen.busy_since or seen.first_seen_at) - _SLACK_SECONDS:
                return
            # Turns that were queued in the terminal run without a break, and count as one stretch of work.
            began_at = min(last.started_at, seen.busy_since or last.started_at)
            if idle_at - max(began_at, seen.attended_at) >= self._after:
                await self._send(runtime, seen, last, is_waiting=False)
            return

    async def _recent(self, name: str, seen: _Seen, count: int = 2) -> list[PastTurn]:
        runtime = self._sessions.runtimes[name]
        return await runtime.recent(seen.terminal.reference, count) if isinstance(runtime, AtTheDesk) else []

    async def _send(self, runtime: str, seen: _Seen, turn: PastTurn, *, is_waiting: bool, late_by: float = 0) -> None:
        session = await self._sessions.validate(runtime, seen.terminal.reference)
        await asyncio.to_thread(project_secrets.learn, session.directory)
        alert = Alert(
            to=self._to,
            after=self._after,
            runtime=runtime,
            session=session,
            turn=replace(turn, prompt=""),
            is_waiting=is_waiting,
            late_by=late_by,
        )
        await self._hub_client.alert(alert)
