"""The parts that the loopback chat services share: faults that a test can order, and a person's message."""

import asyncio
import time
from dataclasses import dataclass, field
from email.utils import formatdate

from tests.support.loopback import LoopbackServer, until

LOSE_RESPONSE, LOSE_REQUEST = "lose the response", "lose the request"


@dataclass
class Hold:
    """Keeps a call open until the test lets it go, before or after it takes effect."""

    after_effect: bool = False
    reached: asyncio.Event = field(default_factory=asyncio.Event)
    released: asyncio.Event = field(default_factory=asyncio.Event)

    async def wait(self):
        self.reached.set()
        await self.released.wait()


@dataclass
class Fault:
    method: str
    what: object  # an HTTP status, the service's own error, LOSE_RESPONSE, LOSE_REQUEST or a Hold
    times: float
    when: object  # a function of the call's arguments


@dataclass
class Call:
    method: str
    arguments: dict
    at: float
    status: object = 200


class ChatServer(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.calls, self._faults = [], []
        self.violations = []  # what the real service would have refused, or pinged for
        self.pinged = []  # the people whom posts notified on purpose
        self.rates = None  # its limits; None turns them off
        self.retry_after = 1
        self.random_fault = lambda method: None
        self.sockets = []
        self.deaf = set()  # sockets that have died without a sign
        self.refuse_handshakes = 0
        self.clock_ahead = 0  # in seconds, as its answers tell the time
        self.app.on_response_prepare.append(self._tell_the_time)

    async def _tell_the_time(self, request, response):
        response.headers["Date"] = formatdate(time.time() + self.clock_ahead, usegmt=True)

    def fail(self, method, what, times=1, when=lambda arguments: True):
        """Make calls to `method` whose arguments pass `when` meet a fault. `Fault.what` lists the kinds."""
        self._faults.append(fault := Fault(method, what, times, when))
        return fault

    def calls_to(self, method):
        return [call for call in self.calls if call.method == method]

    def drop_sockets(self):
        for _, transport in self.sockets:
            transport.abort()

    def _note_call(self, method, arguments):
        """Record a call, and return the fault that it meets, if any."""
        ordered = next((f for f in self._faults if f.method == method and f.times > 0 and f.when(arguments)), None)
        if ordered:
            ordered.times -= 1
            fault = ordered.what
        elif self.rates and not self.rates.allow(method, arguments.get("channel")):
            fault = 429
        else:
            fault = self.random_fault(method)
        self.calls.append(Call(method, arguments, time.monotonic(), fault or 200))
        return fault


@dataclass
class Said:
    """A person's message, and what the bot did about it. Each service adds `id`, `thread`, `link` and `posts`."""

    server: ChatServer
    channel: str
    raw: dict
    envelope: dict | None = None

    @property
    def marks(self):
        return self.raw.get("marks", [])

    @property
    def texts(self):
        return [self.server.text_of(post) for post in self.posts]

    async def post_with(self, words="", timeout=30):
        def matching_post():
            return next((post for post in self.posts if words in self.server.text_of(post)), None)

        try:
            return await until(matching_post, timeout)
        except AssertionError:
            under = self.server.text_of(self.raw)[:80]
            raise AssertionError(f"no post with {words!r} under {under!r}: {self.texts}") from None

    async def reply(self, words="", timeout=30):
        return self.server.text_of(await self.post_with(words, timeout))


class Rates:
    """Rate limits. `limits` gives each method's calls per second and burst. `per_channel` methods count per channel."""

    def __init__(self, limits, per_channel):
        self._limits, self._per_channel, self._buckets = limits, per_channel, {}

    def allow(self, method, channel):
        if method not in self._limits:
            return True
        rate, burst = self._limits[method]
        key = (method, channel if method in self._per_channel else None)
        level, at = self._buckets.get(key, (burst, time.monotonic()))
        level = min(burst, level + (time.monotonic() - at) * rate)
        is_allowed = level >= 1
        self._buckets[key] = (level - 1 if is_allowed else level, time.monotonic())
        return is_allowed
