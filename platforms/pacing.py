"""Keeps a bot within a service's rate limit, and lets its answers go before what can wait."""

import asyncio
import time

from platforms.base import RateLimited


class Budget:
    """Allows `burst` calls at once, and then `rate` calls a second. The last `reserve` calls are kept for answers."""

    def __init__(self, rate: float, burst: int, reserve: int = 0) -> None:
        self._rate = rate
        self._burst = burst
        self._reserve = reserve
        self._left = float(burst)
        self._counted_at = time.monotonic()
        self._queue = asyncio.Lock()

    async def take(self) -> None:
        """Wait until the limit allows a call, and count it. Callers get their turns in order."""
        async with self._queue:
            while wait := self._seconds_until(1):
                await asyncio.sleep(wait)
            self._left -= 1

    def take_spare(self) -> None:
        """Count a call that can wait. Raise `RateLimited` if it would use up the reserve."""
        if wait := self._seconds_until(1 + self._reserve):
            raise RateLimited(wait)
        self._left -= 1

    async def wait_for_spare(self) -> None:
        """Wait until a call would leave the reserve and one spare call alone, and count it."""
        while wait := self._seconds_until(2 + self._reserve):
            await asyncio.sleep(wait)
        self._left -= 1

    def hold_off(self, seconds: float) -> None:
        """Allow no call for this long, because the service has asked for that."""
        self._refill()
        self._left = min(self._left, 1 - seconds * self._rate)

    def _refill(self) -> None:
        now = time.monotonic()
        self._left = min(self._burst, self._left + (now - self._counted_at) * self._rate)
        self._counted_at = now

    def _seconds_until(self, calls: int) -> float:
        self._refill()
        return max(calls - self._left, 0) / self._rate
