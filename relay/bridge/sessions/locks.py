"""Who on this machine has a session: a relay, by a file lock, or the terminal that `relay open` became."""

import contextlib
import hashlib
import os
import time
from pathlib import Path

import filelock
import platformdirs

from relay.protocol.messages import SessionSpec
from runtimes.base import Runtime, abilities_of
from runtimes.process import identity_of

_TERMINAL_START_SECONDS = 10


class SessionLock:
    def __init__(self, spec: SessionSpec) -> None:
        folder = platformdirs.user_cache_path("agent-relay") / "session-locks"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = folder / hashlib.sha256(f"{spec.runtime} {spec.reference}".encode()).hexdigest()[:32]
        self._lock, self._desk_file = filelock.FileLock(path), Path(f"{path}.desk")

    def take(self) -> bool:
        """A lease's fence protects the database. This protects the agent, from a relay with another state folder."""
        with contextlib.suppress(filelock.Timeout):
            self._lock.acquire(blocking=False)
        return self._lock.is_locked

    def release(self) -> None:
        self._lock.release()

    def ask_for_the_desk(self) -> None:
        """It holds while this process lives, whatever program it becomes."""
        (fresh := self._desk_file.with_suffix(f".{os.getpid()}")).write_text(identity_of(os.getpid()))
        fresh.replace(self._desk_file)

    def is_at_the_desk(self, runtime: Runtime) -> bool:
        """Once its terminal has had time to start, a runtime that sees terminals knows better."""
        with contextlib.suppress(OSError, ValueError):
            asker = self._desk_file.read_text()
            has_started = time.time() - self._desk_file.stat().st_mtime > _TERMINAL_START_SECONDS
            is_alive = identity_of(int(asker.partition(".")[0])) == asker
            return is_alive and not (has_started and abilities_of(runtime).sees_terminals)
        return False
