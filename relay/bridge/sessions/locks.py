"""Records who on this machine is using a session: a relay, or a terminal that `relay open` started."""

import contextlib
import hashlib
import os
import time
from pathlib import Path

import filelock
import platformdirs

from relay.protocol.messages import SessionSpec
from runtimes.base import KnowsTerminalProcesses, Runtime, abilities_of
from runtimes.keeper.keepers import turn_goes_on
from runtimes.system import identity_of

_TERMINAL_START_SECONDS = 10


class SessionLock:
    """A file lock on one session, which every relay of this account respects.

    A lease's fence protects only the database. This lock protects the agent from a relay with another state folder.
    """

    def __init__(self, spec: SessionSpec) -> None:
        folder = platformdirs.user_cache_path("agent-relay") / "session-locks"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = folder / hashlib.sha256(f"{spec.runtime} {spec.reference}".encode()).hexdigest()[:32]
        self._lock = filelock.FileLock(path)
        self._reservation = Path(f"{path}.desk")
        self._turn_link = Path(f"{path}.turn")  # This points at the log of the session's latest turn.
        self._wish = Path(f"{path}.wanted")  # Whoever finds the lock taken leaves this file.

    def take(self, *, to_rejoin: bool = False) -> bool:
        """Try to take the lock without waiting, and return whether that worked.

        A turn that has outlived its relay still holds the session, against all but the relay that rejoins it.
        """
        with contextlib.suppress(filelock.Timeout):
            self._lock.acquire(blocking=False)
        if self._lock.is_locked and not to_rejoin and turn_goes_on(self._turn_link):
            self._lock.release()
        with contextlib.suppress(OSError):  # A full disk must not stop the turn.
            if self._lock.is_locked:
                self._wish.unlink(missing_ok=True)
            else:
                self._wish.touch()
        return self._lock.is_locked

    def is_wanted(self) -> bool:
        """Return whether another process has tried to take the lock since this one took it."""
        return self._wish.exists()

    def hold_for_turn(self, turn_log: Path) -> None:
        """Keep others out for as long as the turn with this log goes on, even if this process ends first."""
        with contextlib.suppress(OSError):  # A full disk must not stop the turn.
            self._turn_link.unlink(missing_ok=True)
            self._turn_link.symlink_to(turn_log)

    def release(self) -> None:
        self._lock.release()

    def reserve_for_terminal(self) -> None:
        """Ask relays to leave the session alone while this process lives, even after it has become the agent."""
        temporary = self._reservation.with_suffix(f".{os.getpid()}")
        temporary.write_text(identity_of(os.getpid()))
        temporary.replace(self._reservation)

    def is_reserved_for_terminal(self, runtime: Runtime) -> bool:
        """Return whether a live process has reserved the session.

        A runtime that can see terminals knows better than this file, so for such a runtime the reservation counts only
        until the terminal has had time to start.
        """
        try:
            owner = self._reservation.read_text()
            reserved_at = self._reservation.stat().st_mtime
            pid = int(owner.partition(".")[0])
        except (OSError, ValueError):
            return False
        if identity_of(pid) != owner:
            return False
        if isinstance(runtime, KnowsTerminalProcesses) and runtime.knows_terminal(pid):
            return False
        is_starting = time.time() - reserved_at <= _TERMINAL_START_SECONDS
        return is_starting or not abilities_of(runtime).sees_terminals
