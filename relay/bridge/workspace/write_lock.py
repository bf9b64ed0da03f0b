"""The workspace guard: on one machine, turns that can write take turns in overlapping directories.

The line is a file that all of an account's relays share. Locks on the directories themselves keep out other accounts'.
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
from runtimes.process import has_leftovers, identity_of

_LOOK_AGAIN_SECONDS, _AFTER_A_CRASH_SECONDS = 0.2, 1
_own_identity = cache(identity_of)


@dataclass
class Ticket:
    holder: str
    session: int
    command: int | None
    directory: str  # a real path
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    relay: str = field(default_factory=lambda: _own_identity(os.getpid()))
    running: bool = False
    abandoned: bool = False  # by a relay that stopped during its turn
    outlives: list[str] = field(default_factory=list)  # the runtime, reference and tag of a turn in another's process

    @property
    def is_orphan(self) -> bool:
        is_ours = self.relay == _own_identity(os.getpid())
        return self.abandoned or not (is_ours or identity_of(int(self.relay.partition(".")[0])) == self.relay)


def _ticket(written: dict[str, Any]) -> Ticket:
    """A newer relay on this machine may have written more."""
    return Ticket(**{name: written[name] for name in written.keys() & Ticket.__dataclass_fields__})


def overlap(one: str, other: str) -> bool:
    one, other = one.rstrip("/") + "/", other.rstrip("/") + "/"
    return one.startswith(other) or other.startswith(one)


def ahead_of(own: Ticket, line: Sequence[Ticket]) -> Ticket | None:
    """Nobody passes one who waits for an overlapping directory, so nobody starves."""
    others = [*(each for each in line if each.running and each is not own), *line[: line.index(own)]]
    return next((each for each in others if overlap(each.directory, own.directory)), None)


def _lock(directory: str) -> contextlib.ExitStack | None:
    """Alone on the directory and together on those above it, so that two overlap exactly when their locks collide."""
    with contextlib.ExitStack() as held:
        for path in (own := Path(directory), *own.parents):
            try:
                held.callback(os.close, descriptor := os.open(path, os.O_DIRECTORY))
                fcntl.flock(descriptor, fcntl.LOCK_NB | (fcntl.LOCK_EX if path is own else fcntl.LOCK_SH))
            except BlockingIOError:
                return None
            except OSError:  # it cannot be read, or its file system has no such locks
                continue
        return held.pop_all()


class WriteLock:
    def __init__(
        self, may_be_running: Callable[..., Awaitable[bool]] | None = None, folder: Path | None = None
    ) -> None:
        """`may_be_running` takes a ticket's `outlives`."""
        self._may_be_running = may_be_running
        self._file = (folder or platformdirs.user_cache_path("agent-relay")) / "writers.json"
        self._locks: dict[str, contextlib.ExitStack] = {}
        self._left = asyncio.Event()

    @contextlib.asynccontextmanager
    async def _line(self) -> AsyncIterator[list[Ticket]]:
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with os.fdopen(os.open(self._file, os.O_RDWR | os.O_CREAT, 0o600), "rb", buffering=0) as file:
            while True:
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(file, fcntl.LOCK_NB | fcntl.LOCK_EX)
                    break
                await asyncio.sleep(0.002)
            before, line = file.read(), []
            with contextlib.suppress(ValueError):  # a power cut may empty it, and ends every turn
                line = [each for each in map(_ticket, json.loads(before)) if each.running or not each.is_orphan]
            yield line
            # One write that covers the old, since replacing a file makes ext4 wait for the disk.
            if (after := json.dumps(list(map(vars, line))).encode()) != before.rstrip():
                os.pwrite(file.fileno(), after.ljust(len(before)), 0)
                os.ftruncate(file.fileno(), len(after))

    async def directories_in_use(self) -> list[str]:
        async with self._line() as line:
            return [each.directory for each in line]

    async def enter(self, own: Ticket, *, has_begun: bool = False) -> Ticket | None:
        """Join the line. None once the directory is this ticket's, else what it waits for, or itself if not known."""
        async with self._line() as line:
            place = next(
                (at for at, each in enumerate(line) if each.holder == own.holder and each.session == own.session), None
            )
            if place is None:
                line.append(own)
            else:  # it is this one, or what the same session left at a crash
                line[place] = own
            if own.running:
                return None
            if not has_begun and (ahead := ahead_of(own, line)):
                return ahead
            if locks := _lock(own.directory):
                self._locks[own.id] = locks
            own.running = has_begun or bool(locks)
            return None if own.running else own

    async def wait(self, own: Ticket, interrupt: asyncio.Event, tell: Callable[[Ticket], Awaitable[None]]) -> bool:
        """Whether the directory is this ticket's. `tell` hears of each one that it waits for."""
        told = ""
        while not interrupt.is_set():
            left = self._left
            if not (ahead := await self.enter(own)):
                return True
            if ahead.is_orphan and await self._is_over(ahead):
                await self.leave(ahead)
                continue
            if told != (told := ahead.id):
                await tell(ahead)
            await tasks.wait_for(left, _AFTER_A_CRASH_SECONDS if ahead.is_orphan else _LOOK_AGAIN_SECONDS)
        return False

    async def _is_over(self, orphan: Ticket) -> bool:
        if orphan.outlives and self._may_be_running:
            return not await self._may_be_running(*orphan.outlives)
        return not await asyncio.to_thread(has_leftovers, orphan.relay)

    async def forget(self, holder: str, session: int) -> None:
        async with self._line() as line:
            line[:] = [each for each in line if (each.holder, each.session) != (holder, session)]

    async def leave(self, own: Ticket, *, unfinished: bool = False) -> None:
        """An unfinished turn keeps the directory until it is recovered, or seen to be over."""
        if locks := self._locks.pop(own.id, None):
            locks.close()
        own.abandoned = True
        async with self._line() as line:
            line[:] = [own if each.id == own.id else each for each in line if unfinished or each.id != own.id]
        self._left.set()
        self._left = asyncio.Event()
