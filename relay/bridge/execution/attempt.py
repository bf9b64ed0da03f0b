"""One assignment in the bridge's hands."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from pathlib import Path

from relay.bridge.hub_client.client import HubClient
from relay.bridge.workspace import project_secrets
from relay.bridge.workspace.write_lock import Ticket, WriteLock
from relay.protocol.messages import Activity, Afterwards, Assignment, Outcome, Progress, Report, Start, Waiting
from runtimes.base import Declined, Finished


class Attempt:
    def __init__(
        self, hub_client: HubClient, assignment: Assignment, write_lock: WriteLock | None = None, holder: str = ""
    ) -> None:
        self._write_lock, self._holder = write_lock if assignment.order.guarded else None, holder
        self._ticket: Ticket | None = None
        self.is_waiting_for_directory = False
        self.hub_client, self.assignment, self.lease, self.spec = (
            hub_client,
            assignment,
            assignment.lease,
            assignment.session,
        )
        self.interrupt = asyncio.Event()
        self.prompt_sent = assignment.task == "recover"  # the agent may have the prompt
        self.outlives_the_relay = False  # its turn runs in a process that is not ours
        self.image_folder: Path | None = None  # once it has been checked
        self.note = ""  # goes with the outcome
        self.activity: Activity | None = None  # likewise
        # Set once its turn runs, or to None once it is clear that none will.
        self.steering: asyncio.Future[Callable[[str], Awaitable[str]] | None] = asyncio.Future()
        self._sequence = itertools.count()
        self.secrets = project_secrets.SecretTracker()

    async def start(self, directory: str, permissions: str, token_digest: str | None) -> str | None:
        prompt = await self.hub_client.start(Start(self.lease, directory, permissions, token_digest))
        self.prompt_sent = prompt is not None
        return prompt

    async def take_directory(self, *, has_begun: bool = False) -> bool:
        """Whether it may write at once. If not, it keeps its place in the line."""
        if not self._write_lock:
            return True
        if self._ticket and self._ticket.directory != self.spec.directory:
            await self.leave_directory()
        own = self._ticket or Ticket(self._holder, self.lease.session, self.assignment.command, self.spec.directory)
        own.outlives = [self.spec.runtime, self.spec.reference or "", self.assignment.tag] * self.outlives_the_relay
        self._ticket = own
        return not await self._write_lock.enter(own, has_begun=has_begun)

    async def wait_for_directory(self) -> bool:
        """False if it was interrupted first."""

        async def tell(ahead: Ticket) -> None:
            await self.report(Waiting(ahead.command if ahead.holder == self._holder and ahead is not own else None))

        if await self.take_directory() or not (self._write_lock and (own := self._ticket)):
            return True
        self.is_waiting_for_directory = True
        try:
            return await self._write_lock.wait(own, self.interrupt, tell)
        finally:
            self.is_waiting_for_directory = False

    async def end_what_it_left(self) -> None:
        """The turn is over, so the ticket that it had before a crash goes."""
        if self._write_lock and not self._ticket:
            await self._write_lock.forget(self._holder, self.lease.session)

    async def leave_directory(self, *, unfinished: bool = False) -> None:
        if self._write_lock and (own := self._ticket):
            self._ticket = None
            await self._write_lock.leave(own, unfinished=unfinished)

    def report_afterwards(self, event: Finished | Declined) -> None:
        """May be called long after the outcome."""
        assert self.assignment.command
        self.hub_client.in_background(self.report(Afterwards(self.assignment.command, event)))

    async def report(self, event: Progress | Outcome, activity: Activity | None = None) -> None:
        await self.secrets.catch_up()
        await self.hub_client.report(Report(self.lease, event, self.note, next(self._sequence), activity))
