"""The three kinds of rule for when a schedule runs. Times are Unix seconds."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Protocol
from zoneinfo import ZoneInfo

from relay.common.text import duration

_LONGEST_SHIFT = timedelta(hours=3)  # Summer time moves the clock by no more than this.


class Rule(Protocol):
    @property
    def in_words(self) -> str: ...

    def next_after(self, time: float) -> float | None:
        """Return the first run after this time, or None if there is none."""


@dataclass(frozen=True, slots=True)
class Once:
    at: float
    in_words: str = "once"

    def next_after(self, time: float) -> float | None:
        return self.at if self.at > time else None


@dataclass(frozen=True, slots=True)
class Every:
    """Runs at a fixed interval from `start`, whatever the clock on the wall does."""

    seconds: float
    start: float

    @property
    def in_words(self) -> str:
        return f"every {duration(self.seconds)}"

    def next_after(self, time: float) -> float:
        return self.start + (max(math.floor((time - self.start) / self.seconds), 0) + 1) * self.seconds


@dataclass(frozen=True, slots=True)
class Cron:
    """Runs by the zone's clock. A time that summer time skips runs just after the change, and a repeated one once."""

    expression: str
    zone: ZoneInfo
    in_words: str

    def next_after(self, time: float) -> float | None:
        from cronsim import CronSim

        # Begun inside a repeated hour, the library could give a time of its first pass, or give that time again.
        start = datetime.fromtimestamp(time, self.zone) - _LONGEST_SHIFT
        return next((run.timestamp() for run in CronSim(self.expression, start) if run.timestamp() > time), None)


def next_runs(rule: Rule, time: float, most: int) -> list[float]:
    runs: list[float] = []
    while len(runs) < most and (run := rule.next_after(runs[-1] if runs else time)):
        runs.append(run)
    return runs


def latest_run(rule: Rule, first: float, now: float) -> float:
    """Return the last run that is not after `now`. `first` is such a run, and may be very many runs earlier."""
    latest, span = first, 3600
    while now - span > first:
        if (run := rule.next_after(now - span)) and run <= now:
            latest = run
            break
        span *= 2
    while (run := rule.next_after(latest)) and run <= now:
        latest = run
    return latest
