"""The terminals of one runtime whose plugins are connected."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from runtimes.base import Blocked, Cause, Onlooker, OpenTerminal, PastTurn, Terminal
from runtimes.plugins import claims, requests
from runtimes.plugins.agent import PluginAgent
from runtimes.plugins.known import KnownTerminal, KnownTerminals, pids_of_every_runtime
from runtimes.plugins.messages import Report
from runtimes.plugins.processes import was_started_by_an_agent
from runtimes.plugins.terminal import ConnectedTerminal
from runtimes.system import identity_of

RECONNECT_SECONDS = 6  # a plugin tries again every two seconds


class TerminalRegistry:
    """Knows the connected terminals. A runtime keeps one, and runs `serve` from its `observe_terminals`."""

    def __init__(self, agent: PluginAgent) -> None:
        self.agent = agent
        self._terminals: dict[tuple[str, str], ConnectedTerminal] = {}  # by the process's identity and the reference
        self._folder: Path | None = None
        self._known: KnownTerminals | None = None
        self._on_change: Callable[[Sequence[OpenTerminal]], None] = lambda terminals: None
        self._published: list[OpenTerminal] = []
        self._expected_until = 0.0  # until then, a known terminal that is not connected is waited for
        self._latest: dict[str, KnownTerminal] = {}  # the session that each process last connected with, by identity
        self._left_behind: set[str] = set()
        self._changed = asyncio.Event()

    async def serve(self, folder: Path, on_change: Callable[[Sequence[OpenTerminal]], None]) -> None:
        """Listen for plugins, and call `on_change` with the connected terminals, until the call is cancelled."""
        from runtimes.plugins.server import PluginServer

        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder = folder
        self._known = KnownTerminals(folder, self.agent.name)
        self._on_change = on_change
        self._expected_until = time.monotonic() + RECONNECT_SECONDS
        try:
            await PluginServer(self, folder).run()
        finally:
            for terminal in self.connected:
                self.disconnect(terminal)

    @property
    def connected(self) -> list[ConnectedTerminal]:
        return list(self._terminals.values())

    def on(self, reference: str) -> list[ConnectedTerminal]:
        """Return the connected terminals that have this session open."""
        return [terminal for terminal in self.connected if terminal.reference == reference]

    def first_on(self, reference: str) -> ConnectedTerminal | None:
        """Return the live terminal that has had the session longest, or None if that one is not connected.

        Only this one gets prompts and queries, so that a later one cannot speak for it, even after a restart.
        """
        known = self._known.alive() if self._known and self.on(reference) else []
        first = next((each for each in known if each.reference == reference), None)
        return self._terminals.get((first.identity, reference)) if first else None

    def has_process(self, pid: int) -> bool:
        """Return whether this process's plugin is connected, so that its sessions are known."""
        return any(terminal.pid == pid for terminal in self.connected)

    def take_left_behind(self, reference: str) -> bool:
        """Return whether the session's terminal has gone on to another session. This is true only once each time."""
        was_left = reference in self._left_behind
        self._left_behind.discard(reference)
        return was_left

    async def until(self, condition: Callable[[], object]) -> None:
        """Wait until the condition is true. It is checked after each report, and when a terminal comes or goes."""
        while not condition():
            await self._changed.wait()

    async def find(self, reference: str) -> ConnectedTerminal | None:
        """Return the terminal through which chat can use the session, or None if no plugin has reported it.

        Raise `Blocked` if a terminal may have the session but cannot be used, so that no second process opens it.
        """
        await self.wait_for_known(reference)
        terminals = [terminal for terminal in self.on(reference) if identity_of(terminal.pid) == terminal.identity]
        if len(terminals) > 1:
            message = "The session is open in more than one terminal. Quit all but one of them."
            raise self.agent.busy(terminals[-1], message)
        return terminals[0] if terminals else None

    async def wait_for_known(self, reference: str) -> None:
        """Wait for the session's terminals to reconnect after a restart. Raise `Blocked` if one stays silent."""
        while self._silent_on(reference) and (seconds := self._expected_until - time.monotonic()) > 0:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), seconds)
        for silent in self._silent_on(reference):
            if not any(terminal.identity == silent.identity for terminal in self.connected):
                message = "The session is open in a terminal whose relay plugin is not answering."
                remark = self.agent.take_over_remark(silent.pid)
                raise Blocked(Cause.BUSY, f"{message} {remark}".strip(), Terminal(silent.identity))
            self._forget(silent)  # it went on to another session while the relay was away

    async def forward_requests(
        self, reference: str, onlooker: Onlooker, latest_turn: Callable[[], Awaitable[PastTurn | None]]
    ) -> None:
        """Put the requests of turns at the desk to the onlooker, until the call is cancelled. `watch` runs this."""
        forwarding: dict[ConnectedTerminal, asyncio.Task[None]] = {}
        try:
            while True:
                forwarding = {terminal: task for terminal, task in forwarding.items() if not terminal.is_gone}
                for terminal in self.on(reference):
                    if terminal not in forwarding:
                        work = requests.forward_to_onlooker(self.agent, terminal, onlooker, latest_turn)
                        forwarding[terminal] = asyncio.create_task(work)
                await self._changed.wait()
        finally:
            for task in forwarding.values():
                task.cancel()

    def terminal_of(self, pid: int, report: Report) -> ConnectedTerminal | None:
        """Return the terminal that sent this report, if it is connected."""
        terminal = self._terminals.get((identity_of(pid), self.agent.reference_of(report)))
        return terminal if terminal and terminal.report.instance == report.instance else None

    async def connect(self, pid: int, report: Report) -> ConnectedTerminal | None:
        """Add a terminal. Return None if the process is not a terminal that has the reported session."""
        identity, reference = identity_of(pid), self.agent.reference_of(report)
        if not identity or not self._may_be_a_terminal(pid, report):
            return None
        if not await self.agent.has_session(pid, report):
            return None
        if earlier := self._terminals.get((identity, reference)):
            self.disconnect(earlier)
        self._note_move(KnownTerminal(reference, pid, identity))
        if self._known:
            self._known.add(KnownTerminal(reference, pid, identity))
        terminal = self._terminals[identity, reference] = ConnectedTerminal(reference, pid, identity, report)
        self.publish()
        return terminal

    def disconnect(self, terminal: ConnectedTerminal) -> None:
        """Remove a terminal that is no longer heard. While its process lives, it may still have the session."""
        if not terminal.is_gone:
            del self._terminals[terminal.identity, terminal.reference]
            terminal.close()
            self.publish()

    def note_closed(self, pid: int, report: Report) -> None:
        """Remove a terminal whose plugin says that it has left the session."""
        self._forget(KnownTerminal(self.agent.reference_of(report), pid, identity_of(pid)))
        if terminal := self.terminal_of(pid, report):
            terminal.update(report)
            self.disconnect(terminal)

    def publish(self) -> None:
        """Pass on any change of the connected terminals."""
        self._changed.set()
        self._changed = asyncio.Event()
        terminals = [terminal.as_open_terminal() for terminal in self.connected]
        if terminals != self._published:
            self._published = terminals
            self._on_change(terminals)

    def _note_move(self, now: KnownTerminal) -> None:
        """Record which session a process has left, if it had another one before."""
        self._latest = {identity: each for identity, each in self._latest.items() if identity_of(each.pid) == identity}
        # After a restart, only the file knows what the process had.
        earlier = list(self._latest.values())
        if now.identity not in self._latest and self._known:
            earlier = self._known.alive()
        self._left_behind |= {each.reference for each in earlier if each.identity == now.identity}
        self._left_behind.discard(now.reference)
        self._latest[now.identity] = now

    def _silent_on(self, reference: str) -> list[KnownTerminal]:
        known = self._known.alive() if self._known else []
        return [
            each for each in known if each.reference == reference and (each.identity, reference) not in self._terminals
        ]

    def _forget(self, terminal: KnownTerminal) -> None:
        if self._known and terminal in self._known.alive():
            self._known.remove(terminal)

    def _may_be_a_terminal(self, pid: int, report: Report) -> bool:
        """Return whether the caller passes the checks that are the same for every agent."""
        if not self._folder or was_started_by_an_agent(pid, pids_of_every_runtime(self._folder)):
            return False
        claim = claims.claim_file(self._folder, self.agent.name, pid, report.session)
        return not self.agent.needs_claim_file or claim.exists()
