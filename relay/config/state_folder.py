"""Manages the state folder: the lock that one service holds on it, its id, and the pipe that wakes that service.

The running service listens on a named pipe in the folder. The CLI writes to the pipe after it has changed the database,
and can tell from the pipe whether a service is running at all.
"""

import asyncio
import contextlib
import os
import signal
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock

from relay.common.private_files import write_privately
from relay.errors import RelayError, SetUpError

# `relay service` sends these to a running service.
STOP_WITH_AGENTS = signal.SIGUSR1
RELOAD = signal.SIGUSR2
_ANSWER_SECONDS = 15
_AS_A_SERVICE, _BY_HAND = "service", "foreground"  # One of these follows the pid in its file.


class StateFolder:
    """The state folder of `relay serve` or of `relay bridge`. `command` says which, for error messages."""

    def __init__(self, path: Path, command: str = "serve") -> None:
        self.path = path
        self.database = path / "relay.db"
        self.terminals = path / "terminals"  # The sockets for the agents' plugins are here.
        self.keepers = path / "keepers"  # The keepers' sockets and the logs of running turns are here.
        self.checkpoints = path / "checkpoints"
        self.alert_log = path / "alerts.json"
        self._command = command
        self._lock_file = path / "serve.lock"
        self._pid_file = path / "serve.pid"
        self._answer_file = path / "serve.answer"
        self._wake_pipe = path / "doorbell"

    def create(self) -> None:
        """Create the folder if it is missing, and close it to other accounts."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.chmod(0o700)
        except OSError as error:
            raise SetUpError(f"Cannot use {self.path} for state: {error.strerror}. Set `state_dir`.") from None

    def nearest_existing(self) -> Path:
        """Return the folder, or its nearest parent if it has not been created yet."""
        return next(each for each in (self.path, *self.path.parents) if each.exists())

    def is_served(self) -> bool:
        """Return whether a service is running on this folder."""
        pipe = self._connect()
        if pipe is None:
            return False
        os.close(pipe)
        return True

    def wake_service(self) -> bool:
        """Tell the running service that the database has changed. Return False if none is running."""
        pipe = self._connect()
        if pipe is None:
            return False
        with contextlib.suppress(BlockingIOError, BrokenPipeError):  # It has wake-ups unread, or has just stopped.
            os.write(pipe, b"!")
        os.close(pipe)
        return True

    def refuse_if_served(self) -> None:
        if self.is_served():
            raise self._already_served()

    @contextlib.contextmanager
    def serve(self, *, as_a_service: bool = False) -> Iterator[str]:
        """Lock the folder and yield its id. Leases name that id, so a restarted service recognises its own."""
        lock = filelock.FileLock(self._lock_file)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise self._already_served() from None
        try:
            self._pid_file.write_text(f"{os.getpid()} {_AS_A_SERVICE if as_a_service else _BY_HAND}")
            yield self._folder_id()
        finally:
            lock.release()

    @contextlib.contextmanager
    def listening(self, on_wake: Callable[[], None]) -> Iterator[None]:
        """Call `on_wake` whenever another process wakes the service. Meanwhile the folder counts as served."""
        if not self._wake_pipe.is_fifo():
            self._wake_pipe.unlink(missing_ok=True)
            os.mkfifo(self._wake_pipe, 0o600)
        pipe = os.open(self._wake_pipe, os.O_RDWR | os.O_NONBLOCK)

        def on_readable() -> None:
            os.read(pipe, 4096)
            on_wake()

        loop = asyncio.get_running_loop()
        loop.add_reader(pipe, on_readable)
        try:
            yield
        finally:
            loop.remove_reader(pipe)
            os.close(pipe)

    def service_pid(self) -> int | None:
        """Return the process id of the service that is running on this folder, if there is one."""
        return int(self._pid_file.read_text().partition(" ")[0]) if self.is_served() else None

    def ask_service(self, number: int) -> str:
        """Send the running service a signal, and return what it then passes to `answer`."""
        self._answer_file.unlink(missing_ok=True)
        if pid := self.service_pid():
            os.kill(pid, number)
        for _ in range(_ANSWER_SECONDS * 20):
            if self._answer_file.exists():
                return self._answer_file.read_text()
            time.sleep(0.05)
        raise RelayError(f"The relay has not answered in {_ANSWER_SECONDS} seconds. See its log.")

    def answer(self, text: str) -> None:
        with contextlib.suppress(OSError):  # The log has the same.
            write_privately(self._answer_file, text)

    def is_served_as_a_service(self) -> bool:
        """Return whether the service that last locked the folder was started by systemd or launchd."""
        return self._how_it_was_started() not in ("", _BY_HAND)

    def refuse_if_older(self) -> None:
        """Raise if an older relay is running, since `RELOAD` or `STOP_WITH_AGENTS` would kill it."""
        if self.is_served() and self._how_it_was_started() not in (_AS_A_SERVICE, _BY_HAND):
            raise RelayError(
                "An older relay is still running. Restart it first: run `relay service install`, "
                "or stop it with `relay service stop` and start it again."
            )

    def _how_it_was_started(self) -> str:
        return self._pid_file.read_text().partition(" ")[2] if self._pid_file.exists() else ""

    def _connect(self) -> int | None:
        """Open the pipe for writing. Return None if it is missing, or no process is listening on it."""
        try:
            return os.open(self._wake_pipe, os.O_WRONLY | os.O_NONBLOCK)
        except OSError:
            return None

    def _folder_id(self) -> str:
        file = self.path / "holder"
        if not (file.exists() and file.read_text()):
            file.write_text(uuid.uuid4().hex)
        return file.read_text()

    def _already_served(self) -> RelayError:
        pid = self._pid_file.read_text().partition(" ")[0] if self._pid_file.exists() else "unknown"
        if self.is_served_as_a_service():
            option = "" if self._command == "serve" else " --bridge"
            return RelayError(
                f"The relay is running as a service (pid {pid}). `relay service logs` shows its log, "
                f"and `relay service stop{option}` stops it."
            )
        return RelayError(
            f"Another `relay {self._command}` (pid {pid}) is using {self.path}. "
            "Stop it, or give this one another `state_dir`."
        )
