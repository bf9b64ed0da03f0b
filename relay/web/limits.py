"""Limit how often each token may call."""

import math
import time

from relay.errors import CallRefused


class TooFrequent(CallRefused):
    def __init__(self, per_second: float) -> None:
        super().__init__("too_frequent", f"A token may make {per_second:g} calls a second. Wait, and try again.")
        self.retry_after = math.ceil(1 / per_second)


class Limiter:
    """An allowance for each caller, which holds up to `burst` calls, and refills at `per_second`."""

    def __init__(self, per_second: float, burst: int) -> None:
        self._per_second = per_second
        self._burst = burst
        self._buckets: dict[str, tuple[float, float]] = {}  # For each caller, the calls left and when that was counted.

    def admit(self, name: str) -> None:
        """Count one call, or raise `TooFrequent` if the caller has none left."""
        now = time.monotonic()
        calls_left, counted_at = self._buckets.get(name, (self._burst, now))
        calls_left = min(self._burst, calls_left + (now - counted_at) * self._per_second)
        if calls_left < 1:
            raise TooFrequent(self._per_second)
        self._buckets[name] = (calls_left - 1, now)
