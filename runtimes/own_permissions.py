"""Remember a session's own permissions while chat runs it in another mode.

An agent's history shows only what its last turn could do, and that turn may have run in a mode. So the session's own
permissions are recorded first, on the agent's machine. They count until a turn has run outside the mode.
"""

import hashlib
import math
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Generic, TypeVar

import platformdirs
from pydantic import BaseModel, ValidationError

from runtimes.base import Blocked, Cause, PastTurn

T = TypeVar("T")

_PERIODS_KEPT = 50  # `new` asks about the time when it was written, which may be some periods ago
_TURNS_SEARCHED = 200


class Period(BaseModel, Generic[T]):
    """A time in which chat had the session open in a mode."""

    own: T
    since: float
    until: float | None = None  # None until the session is known to have left the mode

    def still_counts(self, turns: Sequence[PastTurn], as_of: float = math.inf) -> bool:
        """Return whether no turn has run outside the mode since it began. `turns` are the latest, oldest first."""
        last = next((turn for turn in reversed(turns) if turn.started_at <= as_of), None)
        if not last or last.started_at < self.since:
            return True
        return last.is_from_chat and last.started_at <= (self.until or math.inf)


def turns_needed(as_of: float) -> int:
    """Return how many of the latest turns to read for `Period.still_counts`."""
    return 1 if as_of == math.inf else _TURNS_SEARCHED


class OwnPermissions(Generic[T]):
    """The periods of one runtime's sessions, in a file for each session."""

    def __init__(self, runtime: str, period: type[Period[T]]) -> None:
        self._runtime = runtime
        self._period = period

    def _file(self, reference: str) -> Path:
        name = hashlib.sha256(f"{self._runtime} {reference}".encode()).hexdigest()[:32]
        return platformdirs.user_data_path("agent-relay") / "modes" / f"{name}.jsonl"

    def _read(self, reference: str) -> list[Period[T]]:
        file = self._file(reference)
        try:
            return [self._period.model_validate_json(line) for line in file.read_bytes().splitlines()]
        except FileNotFoundError:
            return []
        except (OSError, ValidationError):
            message = (
                f"The relay's record of the session's own permissions cannot be read. Delete {file}, and run one turn "
                "in a terminal with the permissions you want."
            )
            raise Blocked(Cause.PERMISSIONS, message) from None

    def _write(self, reference: str, periods: list[Period[T]]) -> None:
        file = self._file(reference)
        try:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False) as temporary:  # with mode 0600
                temporary.writelines(f"{period.model_dump_json()}\n" for period in periods[-_PERIODS_KEPT:])
                temporary.flush()
                os.fsync(temporary.fileno())  # the agent's history must not outlast this record in a power cut
            Path(temporary.name).replace(file)
        except OSError as error:
            message = f"The session's own permissions cannot be recorded in {file.parent}: {error.strerror}. Fix that."
            raise Blocked(Cause.PERMISSIONS, message) from None

    def begin(self, reference: str, own: T) -> None:
        """Record the session's own permissions. Call this before the agent is started in a mode."""
        self._write(reference, [*self._read(reference), self._period(own=own, since=time.time())])

    def end(self, reference: str) -> None:
        """Record that later turns are outside the mode. Call this before the session is opened without one."""
        periods = self._read(reference)
        if periods and periods[-1].until is None:
            periods[-1].until = time.time()
            self._write(reference, periods)

    def pass_to_copy(self, original: str, copy: str, own: T) -> None:
        """Record the permissions of a copy, whose history may end with a turn that ran in a mode."""
        if self._read(original):
            self.begin(copy, own)

    def latest(self, reference: str, as_of: float = math.inf) -> Period[T] | None:
        """Return the last period that had begun at this time."""
        return next((period for period in reversed(self._read(reference)) if period.since <= as_of), None)

    def in_force(
        self, reference: str, recent: Callable[[int], Sequence[PastTurn]], as_of: float = math.inf
    ) -> Period[T] | None:
        """Return the period that has the session's own permissions, or None if its history has them."""
        period = self.latest(reference, as_of)
        return period if period and period.still_counts(recent(turns_needed(as_of)), as_of) else None
