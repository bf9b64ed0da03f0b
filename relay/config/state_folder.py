"""The state folder: the lock that one service holds on it, its id, and the doorbell that wakes that service."""

import asyncio
import contextlib
import os
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock

from relay.errors import RelayError, SetUpError


class StateFolder:
    def __init__(self, path: Path, command: str = "serve") -> None:
        self.path, self._command = path, command
        self.database = path / "relay.db"
        self._lock_file, self._pid_file, self._doorbell = path / "serve.lock", path / "serve.pid", path / "doorbell"

    def create(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.chmod(0o700)
        except OSError as error:
            raise SetUpError(f"Cannot use {self.path} for state: {error.strerror}. Set `state_dir`.") from None

    def nearest_existing(self) -> Path:
        return next(each for each in (self.path, *self.path.parents) if each.exists())

    def ring(self) -> bool:
        """Tell a running service that the database changed. Returns whether there is one."""
        try:
            doorbell = os.open(self._doorbell, os.O_WRONLY | os.O_NONBLOCK)
        except OSError:  # nobody has the other end open
            return False
        with contextlib.suppress(BlockingIOError, BrokenPipeError):
            os.write(doorbell, b"!")
        os.close(doorbell)
        return True

    def refuse_if_served(self) -> None:
        if self.ring():
            raise self._already_served()

    @contextlib.contextmanager
    def serve(self, *, by_systemd: bool = False) -> Iterator[str]:
        """Hold the folder, and give its id. Leases name that id, so a restart knows them for its own."""
        lock = filelock.FileLock(self._lock_file)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise self._already_served() from None
        try:
            self._pid_file.write_text(f"{os.getpid()}{' systemd' * by_systemd}")
            yield self._holder()
        finally:
            lock.release()

    @contextlib.contextmanager
    def answering(self, on_ring: Callable[[], None]) -> Iterator[None]:
        if not self._doorbell.is_fifo():
            self._doorbell.unlink(missing_ok=True)
            os.mkfifo(self._doorbell, 0o600)
        doorbell = os.open(self._doorbell, os.O_RDWR | os.O_NONBLOCK)

        def answer() -> None:
            os.read(doorbell, 4096)
            on_ring()

        loop = asyncio.get_running_loop()
        loop.add_reader(doorbell, answer)
        try:
            yield
        finally:
            loop.remove_reader(doorbell)
            os.close(doorbell)

    def _holder(self) -> str:
        file = self.path / "holder"
        if not (file.exists() and file.read_text()):
            file.write_text(uuid.uuid4().hex)
        return file.read_text()

    def is_served_by_systemd(self) -> bool:
        return self._pid_file.exists() and self._pid_file.read_text().endswith(" systemd")

    def _already_served(self) -> RelayError:
        pid = self._pid_file.read_text().partition(" ")[0] if self._pid_file.exists() else "unknown"
        if self.is_served_by_systemd():
            unit = "agent-relay" if self._command == "serve" else f"agent-relay-{self._command}"
            return RelayError(
                f"The relay is running as a systemd service (pid {pid}). `relay service logs` shows its log, "
                f"and `systemctl --user stop {unit}` stops it."
            )
        return RelayError(
            f"Another `relay {self._command}` (pid {pid}) is using {self.path}. "
            "Stop it, or give this one another `state_dir`."
        )
