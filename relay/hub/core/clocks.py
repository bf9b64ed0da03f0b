"""Compares our clock with a platform's. Messages carry the platform's time, and this machine's may be wrong."""

import time

from platforms.base import Platform, TellsTime
from relay.config.addresses import platform_of
from relay.config.room_notation import ROOM
from relay.store.database import Transaction
from relay.store.tables import Binding

TOLERANCE_SECONDS = 5  # A service tells its time in whole seconds, and its answers take time to arrive.


def _difference(ours: float, theirs: float | None) -> float | None:
    if theirs is None:
        return None
    return ours - theirs if abs(ours - theirs) > TOLERANCE_SECONDS else 0


def seconds_ahead(tx: Transaction, channel: str) -> float | None:
    """Return how far our clock is ahead of that of the channel's platform, or None if that is not known."""
    if (platform := platform_of(channel)) == ROOM:
        return 0
    clock = tx.platform_clocks.get(platform)
    return _difference(tx.now, clock() if clock else None)


def now_in(tx: Transaction, channel: str) -> float:
    """Return the time that a message written in the channel now would have."""
    return tx.now - (seconds_ahead(tx, channel) or 0)


def by_our_clock(tx: Transaction, channel: str, written_at: float) -> float:
    """Convert a message's time from its platform's clock to ours."""
    return written_at + (seconds_ahead(tx, channel) or 0)


def now_on(platform: Platform) -> float:
    """Return the platform's current time. Unlike `now_in`, this needs no transaction."""
    ours = time.time()
    return ours - (_difference(ours, platform.now() if isinstance(platform, TellsTime) else None) or 0)


def by_its_clock(platform: Platform, our_time: float) -> float:
    """Convert a past time to the platform's clock. Ours may have been further ahead then than it is now."""
    return now_on(platform) - max(time.time() - our_time, 0)


def listen_from_now(tx: Transaction, binding: Binding) -> None:
    """Make the binding ignore every message that was written before now."""
    binding.listens_since = now_in(tx, binding.channel)
    binding.cutoff_is_unchecked = seconds_ahead(tx, binding.channel) is None
