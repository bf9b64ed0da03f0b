"""The hub's side of the protocol."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import structlog

from platforms.base import PlatformError, RateLimited, Unreachable
from relay.errors import CallRefused, RelayError
from relay.hub.bindings import branches
from relay.hub.core import files
from relay.hub.core.access import Policy
from relay.hub.core.names import Names
from relay.hub.dispatch import bridge_calls, leases, ownership, prompt, reports, starts, tokens
from relay.hub.features.terminal import alerts, mirroring
from relay.hub.features.terminal import states as terminal_states
from relay.hub.queue import presence
from relay.protocol.http import LONGEST_POLL_SECONDS
from relay.protocol.messages import (
    LOCAL_BRIDGE,
    CallResult,
    FileRef,
    HubUnavailable,
    Poll,
    Report,
    Start,
    Watch,
    Work,
)
from relay.protocol.terminals import Alert, TerminalStates
from relay.store.backend import UNSTORABLE_VALUE_ERRORS, StoreUnavailable
from relay.store.database import Store, Topic, Transaction
from relay.store.tables import TokenKind
from runtimes.base import PastTurn

log = structlog.get_logger()

T = TypeVar("T")


@contextlib.contextmanager
def _as_the_protocols_error() -> Iterator[None]:
    try:
        yield
    except StoreUnavailable as error:
        raise HubUnavailable(str(error)) from None


@dataclass(frozen=True, slots=True)
class Dispatch:
    """Implements the `Hub` protocol, with one transaction for each request.

    The hub's own bridge uses this object directly. A remote bridge gets a copy with its name and its token's digest.
    """

    store: Store
    policy: Policy
    names: Names
    stopping: asyncio.Event
    bridge: str = LOCAL_BRIDGE
    digest: str = ""
    latest_polls: dict[str, Poll] = field(default_factory=dict)
    open_by_bridge: dict[str, tuple[int, ...]] = field(default_factory=dict)

    @property
    def open_sessions(self) -> set[int]:
        """The sessions that the bridges had open at their latest polls."""
        return {session for sessions in list(self.open_by_bridge.values()) for session in sessions}

    async def _run(self, subject: object, operation: Callable[[Transaction], T]) -> T:
        with _as_the_protocols_error():
            return await self.store.run(self._checked, subject, operation)

    def _checked(self, tx: Transaction, subject: object, operation: Callable[[Transaction], T]) -> T:
        """Run the operation, after checking a remote bridge's token and that `subject` is that bridge's own."""
        if self.digest:
            tokens.name_if_valid(tx, self.digest, TokenKind.BRIDGE)
            ownership.check(tx, self.bridge, subject)
        return operation(tx)

    async def poll(self, poll: Poll) -> Work:
        deadline = time.monotonic() + min(self.policy.offline_after / 3, LONGEST_POLL_SECONDS)
        has_arrived = False

        def serve(tx: Transaction) -> tuple[Work, float]:
            if self.digest and not self._is_current(tx, poll, has_arrived):
                return Work(), 0
            self.open_by_bridge[poll.bridge] = poll.open_sessions
            return leases.serve(tx, self.policy, poll, claiming=poll.claiming and not self.stopping.is_set())

        checked = partial(self._checked, subject=poll, operation=serve)
        with self.store.watching(Topic.QUEUE, poll.bridge) as changed, _as_the_protocols_error():
            work, due_in = await self.store.run_ahead(checked)  # A poll's answer carries the interrupts.
            has_arrived = True
            while not (work or poll.at_once):
                seconds = min(due_in, deadline - time.monotonic())
                if not (served := await self.store.run_when_woken(Topic.QUEUE, poll.bridge, changed, seconds, checked)):
                    break
                work, due_in = served
            return work

    def _is_current(self, tx: Transaction, poll: Poll, has_arrived: bool) -> bool:
        """Return whether this is a remote bridge's newest poll, and note that the bridge is online.

        A poll that its bridge has given up on would take back the leases that a later poll was given.
        """
        latest = self.latest_polls.get(poll.bridge, poll)
        if latest.life == poll.life and latest.number > poll.number:
            return False
        if has_arrived:
            return presence.has_the_name(tx, poll)
        presence.arrive(tx, self.policy, poll)
        self.latest_polls[poll.bridge] = poll
        return True

    async def start(self, start: Start) -> str | None:
        def begin(tx: Transaction) -> prompt.Parts | None:
            command = starts.start(tx, self.policy, start, claiming=not self.stopping.is_set())
            return prompt.gather(tx, self.policy, command) if command else None

        parts = await self._run(start, begin)
        return prompt.build(parts, await self.names.of(parts.people())) if parts else None

    async def report(self, report: Report) -> bool:
        try:
            return await self._run(report, lambda tx: reports.apply(tx, self.policy, report))
        except (RelayError, *UNSTORABLE_VALUE_ERRORS):
            raise
        except Exception:
            log.exception("a report could not be applied, so it is tried without the features")
            return await self._run(report, lambda tx: reports.apply_without_features(tx, self.policy, report))

    async def finish_call(self, result: CallResult) -> None:
        await self._run(result, lambda tx: bridge_calls.finish(tx, self.policy, result))

    async def mirror(self, watch: Watch, turn: PastTurn) -> int | None:
        return await self._run(watch, lambda tx: mirroring.show(tx, self.policy, watch, turn))

    async def set_terminals(self, states: TerminalStates) -> None:
        def store(tx: Transaction) -> None:
            terminal_states.replace_all(tx, self.bridge, states)
            branches.replace_all(tx, self.bridge, states.branches)

        await self._run(None, store)

    async def alert(self, alert: Alert) -> None:
        await self._run(None, lambda tx: alerts.check_recipient(tx, self.policy, self.bridge, alert.to))
        try:
            channel = await self.names.conversation_with(alert.to)
        except (Unreachable, RateLimited) as error:
            raise HubUnavailable(str(error)) from None
        except PlatformError as error:
            raise CallRefused("not_found", f"{alert.to} cannot be told. {error}") from None
        await self._run(None, lambda tx: alerts.receive(tx, self.policy, self.bridge, channel, alert))

    async def get_file(self, file: str) -> bytes:
        return (await self._run(file, lambda tx: files.read(tx, file))).data

    async def put_file(self, file: FileRef, data: bytes) -> None:
        await self._run(file, lambda tx: files.put(tx, file, data, self.bridge))
