"""Makes turns that can write take turns when their directories overlap. Users know this as the workspace guard.

The queue is a file that all the relays of an account share. Locks on the directories themselves keep out the relays of
other accounts.
"""

import asyncio
import contextlib
import fcntl
import json
import os
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from relay.common import tasks
from runtimes.keeper.keepers import turn_goes_on
from runtimes.keeper.program import lock_directory
from runtimes.process import has_leftovers
from runtimes.system import identity_of, is_alive

_RECHECK_SECONDS = 0.2
_RECHECK_ORPHAN_SECONDS = 1
_cached_identity_of = cache(identity_of)


def _own_identity() -> str:
    return _cached_identity_of(os.getpid())


@dataclass
class Ticket:
    """One turn's place in the queue. Relays of other versions read these fields from the file, so keep their names."""

    holder: str
    session: int
    command: int | None
    directory: str  # This is a real path.
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    relay: str = field(default_factory=_own_identity)  # The identity of the relay's process.
    running: bool = False
    abandoned: bool = False  # Its relay stopped during the turn.
    # The runtime, reference and tag of a turn that runs in another program's process, and so can outlive its relay.
    outlives: list[str] = field(default_factory=list)
    turn_log: str = ""  # A turn in a process of the relay's own outlives it too, if a keeper writes this file.

    @property
    def is_orphan(self) -> bool:
        """Whether the relay that took this ticket has stopped or died."""
        if self.abandoned:
            return True
        return self.relay != _own_identity() and not is_alive(self.relay)


def _parse_ticket(record: dict[str, Any]) -> Ticket:
    """Read a ticket, ignoring any fields that a newer relay on this machine has added."""
    return Ticket(**{name: value for name, value in record.items() if name in Ticket.__dataclass_fields__})


def _parse_queue(data: bytes) -> list[Ticket]:
    """Read the queue, without the tickets that were still waiting when their relay died."""
    try:
        records = json.loads(data)
    except ValueError:  # The file is new, or a power cut has damaged it. A power cut also ends every turn.
        return []
    tickets = [_parse_ticket(record) for record in records]
    return [ticket for ticket in tickets if ticket.running or not ticket.is_orphan]


def overlap(one: str, other: str) -> bool:
    """Return whether two real paths are the same directory, or one is inside the other."""
    one, other = one.rstrip("/") + "/", other.rstrip("/") + "/"
    return one.startswith(other) or other.startswith(one)


def _blocker_of(ticket: Ticket, queue: Sequence[Ticket]) -> Ticket | None:
    """Return a ticket with an overlapping directory that is running, or else one that is earlier in the queue.

    No turn passes one that waits for an overlapping directory, so none starves.
    """
    running = [other for other in queue if other.running and other is not ticket]
    earlier = queue[: queue.index(ticket)]
    return next((other for other in (*running, *earlier) if overlap(other.directory, ticket.directory)), None)


def _join(ticket: Ticket, queue: list[Ticket]) -> None:
    """Add a ticket to the queue. It takes the place of its own earlier copy, or of what its session left at a crash."""
    for index, other in enumerate(queue):
        if (other.holder, other.session) == (ticket.holder, ticket.session):
            queue[index] = ticket
            return
    queue.append(ticket)


class WriteLock:
    """A first-come, first-served lock on directories, shared by the relays on this machine.

    `may_be_running` is called with a ticket's `outlives`, to learn whether a turn has outlived its relay.
    """

    def __init__(
        self, may_be_running: Callable[..., Awaitable[bool]] | None = None, folder: Path | None = None
    ) -> None:
        self._may_be_running = may_be_running
        self._file = (folder or platformdirs.user_cache_path("agent-relay")) / "writers.json"
        self._directory_locks: dict[str, contextlib.ExitStack] = {}  # By the ticket's id.
        self._ticket_left = asyncio.Event()

    async def directories_in_use(self) -> list[str]:
        """Return the directories in which a turn is writing, or waiting to write."""
        async with self._edit_queue() as queue:
            return [ticket.directory for ticket in queue]

    async def enter(self, ticket: Ticket, *, has_begun: bool = False) -> Ticket | None:
        """Join the queue and try to take the directory. A turn that `has_begun` already gets it regardless.

        Return None if the ticket now has the directory. Otherwise return the ticket that it waits for. That is the
        ticket itself when the blocker is unknown, because it belongs to another account.
        """
        async with self._edit_queue() as queue:
            _join(ticket, queue)
            if ticket.running:
                return None
            if not has_begun and (blocker := _blocker_of(ticket, queue)):
                return blocker
            if locks := lock_directory(ticket.directory):
                self._directory_locks[ticket.id] = locks
            ticket.running = has_begun or bool(locks)
            return None if ticket.running else ticket

    async def wait(
        self, ticket: Ticket, interrupt: asyncio.Event, on_blocked: Callable[[Ticket], Awaitable[None]]
    ) -> bool:
        """Wait until the ticket has its directory. Return False if `interrupt` is set first.

        `on_blocked` is called whenever the ticket starts to wait for a different one.
        """
        last_blocker_id = ""
        while not interrupt.is_set():
            ticket_left = self._ticket_left  # Taken first, so that a ticket which leaves during `enter` is noticed.
            blocker = await self.enter(ticket)
            if not blocker:
                return True
            if blocker.is_orphan and await self._has_ended(blocker):
                await self.leave(blocker)
                continue
            if blocker.id != last_blocker_id:
                last_blocker_id = blocker.id
                await on_blocked(blocker)
            await tasks.wait_for(ticket_left, _RECHECK_ORPHAN_SECONDS if blocker.is_orphan else _RECHECK_SECONDS)
        return False

    async def leave(self, ticket: Ticket, *, unfinished: bool = False) -> None:
        """Leave the queue. An `unfinished` turn keeps its directory until it is recovered, or seen to be over."""
        if locks := self._directory_locks.pop(ticket.id, None):
            locks.close()
        ticket.abandoned = True
        async with self._edit_queue() as queue:
            if unfinished:
                queue[:] = [ticket if other.id == ticket.id else other for other in queue]
            else:
                queue[:] = [other for other in queue if other.id != ticket.id]
        self._ticket_left.set()
        self._ticket_left = asyncio.Event()

    async def forget(self, holder: str, session: int) -> None:
        """Remove whatever ticket a session has in the queue."""
        async with self._edit_queue() as queue:
            queue[:] = [ticket for ticket in queue if (ticket.holder, ticket.session) != (holder, session)]

    async def _has_ended(self, orphan: Ticket) -> bool:
        """Return whether the turn of a relay that has gone is over too."""
        if orphan.outlives and self._may_be_running:
            return not await self._may_be_running(*orphan.outlives)
        if orphan.turn_log and turn_goes_on(Path(orphan.turn_log)):
            return False
        return not await asyncio.to_thread(has_leftovers, orphan.relay)

    @contextlib.asynccontextmanager
    async def _edit_queue(self) -> AsyncIterator[list[Ticket]]:
        """Lock the queue's file and yield its tickets. Changes to them are written back when the block ends."""
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with os.fdopen(os.open(self._file, os.O_RDWR | os.O_CREAT, 0o600), "rb", buffering=0) as file:
            while True:
                try:
                    fcntl.flock(file, fcntl.LOCK_NB | fcntl.LOCK_EX)
                    break
                except BlockingIOError:
                    await asyncio.sleep(0.002)
            before = file.read()
            queue = _parse_queue(before)
            yield queue
            after = json.dumps([vars(ticket) for ticket in queue]).encode()
            if after != before.rstrip():
                # One padded write covers the old content. Replacing the file would make ext4 wait for the disk.
                os.pwrite(file.fileno(), after.ljust(len(before)), 0)
                os.ftruncate(file.fileno(), len(after))
