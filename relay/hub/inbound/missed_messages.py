"""Tells channels that messages may have been missed, on a platform that cannot read its history."""

import asyncio
import math
import time

from platforms.base import KeepsBacklog, Place, Platform
from relay.config.addresses import platform_of
from relay.hub import outbox
from relay.hub.bindings import bindings
from relay.hub.core import clocks, notices
from relay.store.database import Store, Transaction
from relay.store.tables import Channel

_SECONDS_BETWEEN_NOTICES = 600  # so that a flaky connection does not flood a channel
_SECONDS_BETWEEN_RECORDS = 60  # so that not every poll is a write


def _bound_channels(tx: Transaction, platform: str) -> dict[str, float]:
    """Map each of the platform's bound channels to the time until which nothing in it can have been missed."""
    complete_until: dict[str, float] = {}
    for binding in bindings.listening(tx):
        if platform_of(binding.channel) == platform:
            attached_at = clocks.by_our_clock(tx, binding.channel, binding.listens_since)
            until = max(attached_at, tx.get_one(Channel, binding.channel).scanned_at)
            complete_until[binding.channel] = min(until, complete_until.get(binding.channel, math.inf))
    return complete_until


def _channels_with_a_gap(tx: Transaction, platform: str, backlog_seconds: float) -> list[str]:
    """Return the channels whose gap may be longer than the time for which the service keeps messages."""
    channels = _bound_channels(tx, platform)
    if not backlog_seconds:
        return list(channels)
    return [channel for channel, until in channels.items() if tx.now - until > backlog_seconds]


def _record_caught_up(tx: Transaction, platform: str) -> None:
    for channel in _bound_channels(tx, platform):
        tx.get_one(Channel, channel).scanned_at = tx.now


class MissedMessages:
    """Posts a notice after each gap that the service's backlog does not cover. Gaps in a row share one notice."""

    def __init__(self, store: Store, name: str, platform: Platform) -> None:
        self._store = store
        self._name = name
        self._backlog_seconds = platform.backlog_seconds if isinstance(platform, KeepsBacklog) else 0
        self._unchecked_gap = asyncio.Event()
        self._has_untold_gap = False
        self._recorded_at = -math.inf

    def reconnected(self) -> None:
        """Note that a gap in the connection has just ended."""
        self._has_untold_gap = True
        self._unchecked_gap.set()

    async def backlog_emptied(self) -> None:
        """Record that nothing written so far is missing, unless the last gap has yet to be judged."""
        if self._has_untold_gap or time.monotonic() - self._recorded_at < _SECONDS_BETWEEN_RECORDS:
            return
        self._recorded_at = time.monotonic()
        await self._store.run(_record_caught_up, self._name)

    async def run(self) -> None:
        """Post the notices, until cancelled."""
        while True:
            await self._unchecked_gap.wait()
            self._unchecked_gap.clear()
            try:
                told = await self._store.run(self._tell)
            except Exception:
                self._unchecked_gap.set()
                raise
            self._has_untold_gap = self._unchecked_gap.is_set()
            if told:
                await asyncio.sleep(_SECONDS_BETWEEN_NOTICES)

    def _tell(self, tx: Transaction) -> bool:
        """Post the notice wherever it is needed, and return whether it was needed anywhere."""
        channels = _channels_with_a_gap(tx, self._name, self._backlog_seconds)
        for channel in channels:
            outbox.say(tx, Place(channel), notices.NOBODYS_LABEL, notices.MAY_HAVE_MISSED)
            tx.get_one(Channel, channel).scanned_at = tx.now  # The next gap is measured from this notice.
        return bool(channels)
