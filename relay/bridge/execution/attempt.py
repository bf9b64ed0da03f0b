"""Holds the state of one attempt at an assignment: its lease, its interrupt, its write lock and its reports."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from pathlib import Path

from relay.bridge.execution import evidence
from relay.bridge.execution.activity import ActivityRecorder
from relay.bridge.execution.kept_turns import KeptTurn
from relay.bridge.hub_client.client import HubClient
from relay.bridge.workspace import project_secrets
from relay.bridge.workspace.write_lock import Ticket, WriteLock
from relay.protocol.messages import (
    Activity,
    Afterwards,
    Assignment,
    Notice,
    Outcome,
    Progress,
    Report,
    Start,
    Waiting,
    Withdrawn,
)
from runtimes.base import Declined, Finished


class Attempt:
    """One assignment, from the poll that brought it until its outcome is reported."""

    def __init__(
        self, hub_client: HubClient, assignment: Assignment, write_lock: WriteLock | None = None, holder: str = ""
    ) -> None:
        self.hub_client = hub_client
        self.assignment = assignment
        self.lease = assignment.lease
        self.spec = assignment.session  # This is updated when the session is created or opened.
        self.interrupt = asyncio.Event()
        self.secrets = project_secrets.SecretTracker()
        # Once this is true the agent may have the prompt, so it must never be sent again.
        self.prompt_sent = assignment.task == "recover"
        self.is_in_a_terminal = False  # The turn runs in a process that the relay did not start.
        self.kept: KeptTurn | None = None  # This is set if the turn's process may have a keeper.
        self.replayed: asyncio.Event | None = None  # A rejoined turn sets this once its log has been replayed.
        self.is_left_running = False  # The bridge is closing, and its next run will rejoin the turn.
        self.earlier_requests = list(assignment.recorded.requests)  # Those that have not been asked again yet.
        self.recorder: ActivityRecorder | None = None
        self.is_waiting_for_directory = False
        self.image_folder: Path | None = None  # This is set once the order's folder has been checked.
        self.can_write = False  # This is set when the checkpoint before the turn is tried.
        self.why_no_checkpoint = ""
        self.files_named_by_tools: set[str] = set()  # These are real paths.
        # These two are reported with the outcome.
        self.note = ""
        self.activity: Activity | None = None
        # This gives the function that steers the turn once it runs, or None once it is clear that no turn will run.
        self.steering: asyncio.Future[Callable[[str], Awaitable[str]] | None] = asyncio.Future()
        self._write_lock = write_lock if assignment.order.guarded else None
        self._holder = holder
        self._ticket: Ticket | None = None
        self._notice_counts: Counter[int] = Counter()

    @property
    def outlives_the_relay(self) -> bool:
        """Whether the agent has the prompt, and would go on with the turn if the relay ended now."""
        if self.kept:
            return self.kept.would_outlive_the_relay
        return self.is_in_a_terminal and self.prompt_sent and self.steering.done() and not self.activity

    async def start(self, directory: str, permissions: str | None, token_digest: str | None) -> str | None:
        """Have the hub record the command as running. Return its prompt, or None if the hub has ended the lease."""
        start = Start(self.lease, directory, permissions, token_digest, mode=self.assignment.order.mode)
        prompt = await self.hub_client.start(start)
        self.prompt_sent = prompt is not None
        return prompt

    @property
    def unseen_end(self) -> float:
        """When the turn ended, if no relay followed it then. Otherwise this is 0."""
        return self.kept.keepers.unseen_end_of(self.kept.tag) if self.kept else 0

    async def report(self, event: Progress | Outcome, activity: Activity | None = None, *, about: str = "") -> None:
        """Send a report to the hub, after learning any secrets that the turn has written since the last one.

        `about` identifies a notice that would not be the same if the turn were replayed.
        """
        sequence = self._sequence_of(about or repr(event)) if isinstance(event, Notice | Afterwards) else 0
        await self.secrets.catch_up()
        await self.hub_client.report(Report(self.lease, event, note=self.note, sequence=sequence, activity=activity))

    def _sequence_of(self, notice: str) -> int:
        """Number a notice by its content. So the hub posts it once, even if a replay of the turn reports it again."""
        # A terminal's turn is not replayed, so each of its notices is new.
        turn = self.assignment.tag if self.kept else self.lease
        digest = int(evidence.fingerprint(turn, notice)[:12], 16)
        self._notice_counts[digest] += 1
        return digest + self._notice_counts[digest]

    async def withdraw_earlier_requests(self) -> None:
        """Close the cards from before the restart that the agent has not asked for again."""
        keys, self.earlier_requests = self.earlier_requests, []
        for key in keys:
            await self.report(Withdrawn(key))

    def report_afterwards(self, event: Finished | Declined) -> None:
        """Report in the background on work that this command caused. That may be long after its outcome."""
        assert self.assignment.command
        self.hub_client.in_background(self.report(Afterwards(self.assignment.command, event)))

    async def take_directory(self, *, has_begun: bool = False) -> bool:
        """Ask for the write lock on the session's directory, and return whether the turn may write now.

        If it may not, the attempt keeps its place in the queue. A turn that `has_begun` already cannot wait, so it
        gets the lock regardless.
        """
        if not self._write_lock:
            return True
        if self._ticket and self._ticket.directory != self.spec.directory:
            await self.leave_directory()
        if not self._ticket:
            self._ticket = Ticket(
                holder=self._holder,
                session=self.lease.session,
                command=self.assignment.command,
                directory=self.spec.directory,
            )
        turn = [self.spec.runtime, self.spec.reference or "", self.assignment.tag]
        self._ticket.outlives = turn if self.is_in_a_terminal else []
        self._ticket.turn_log = str(self.kept.log) if self.kept else ""
        blocker = await self._write_lock.enter(self._ticket, has_begun=has_begun)
        if self.kept and not blocker:
            self.kept.guard(self.spec.directory)
        return blocker is None

    async def wait_for_directory(self) -> bool:
        """Wait for the write lock on the session's directory. Return False if the attempt is interrupted first."""
        if await self.take_directory():
            return True
        ticket = self._ticket
        if not (self._write_lock and ticket):  # The turn has ended and left the queue meanwhile.
            return True

        async def report_waiting(blocker: Ticket) -> None:
            is_from_this_bridge = blocker.holder == self._holder and blocker is not ticket
            await self.report(Waiting(blocker.command if is_from_this_bridge else None))

        self.is_waiting_for_directory = True
        try:
            return await self._write_lock.wait(ticket, self.interrupt, report_waiting) and await self.take_directory()
        finally:
            self.is_waiting_for_directory = False

    async def leave_directory(self, *, unfinished: bool = False) -> None:
        """Give up the write lock, or the place in its queue. An `unfinished` turn keeps others out until recovery."""
        if self._write_lock and self._ticket:
            ticket, self._ticket = self._ticket, None
            await self._write_lock.leave(ticket, unfinished=unfinished)

    async def drop_ticket_from_before_crash(self) -> None:
        """Free the directory that the turn held before a crash. Call this once the turn is known to be over."""
        if self._write_lock and not self._ticket:
            await self._write_lock.forget(self._holder, self.lease.session)
