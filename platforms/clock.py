"""Reads a chat service's time from the `Date` header of its responses, because this machine's clock may be wrong."""

import contextlib
import time
from email.utils import parsedate_to_datetime
from types import SimpleNamespace

import aiohttp

_SLOWEST_SECONDS = 3  # A slower response may have been held up long after it was dated.
# Unlike the wall clock this one is never set, and unlike the monotonic one it goes on while the machine sleeps.
_STEADY_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


class ServiceClock:
    """Follows a service's clock. Add `trace` to the HTTP client that calls the service."""

    def __init__(self) -> None:
        self._offset: float | None = None
        self.trace = aiohttp.TraceConfig()
        self.trace.on_request_start.append(self._note_request)
        self.trace.on_request_end.append(self._note_answer)

    def now(self) -> float | None:
        """Return the service's time to about a second, or None before its first answer."""
        return None if self._offset is None else time.clock_gettime(_STEADY_CLOCK) + self._offset

    async def _note_request(self, _: aiohttp.ClientSession, call: SimpleNamespace, __: object) -> None:
        call.sent_at = time.clock_gettime(_STEADY_CLOCK)

    async def _note_answer(
        self, _: aiohttp.ClientSession, call: SimpleNamespace, end: aiohttp.TraceRequestEndParams
    ) -> None:
        answered_at = time.clock_gettime(_STEADY_CLOCK)
        if answered_at - call.sent_at < _SLOWEST_SECONDS:
            with contextlib.suppress(KeyError, ValueError):
                self._offset = parsedate_to_datetime(end.response.headers["Date"]).timestamp() - answered_at
