"""Tells another program's sockets from our own dead ones, and makes up for the events that either may take."""

import asyncio
import logging
import time
from collections.abc import Callable

from platforms.base import Link

log = logging.getLogger(__name__)

_CATCH_UP_SECONDS = 30
# Slack can count a dead socket for hours. One that is still counted after this long is taken for another program's.
_DEAD_SECONDS = 24 * 3600


class OtherSockets:
    """Tracks the app's sockets that the relay is not reading.

    Slack spreads events over all of them. After a sleep or a network failure it keeps our dead socket for a while.
    """

    def __init__(self, link: Link) -> None:
        self._link = link
        self._losses_seen = 0
        self._lost_at = 0.0
        self._dead = 0
        self.rivals = 0  # those that none of our own losses explains

    def counted(self, others: int) -> None:
        """Note how many other sockets Slack reported in its greeting."""
        new_losses, self._losses_seen = self._link.losses - self._losses_seen, self._link.losses
        if new_losses:
            self._lost_at = time.monotonic()
        is_recent = time.monotonic() - self._lost_at < _DEAD_SECONDS
        self._dead = min(self._dead + new_losses, others) if is_recent else 0
        if others - self._dead > self.rivals:
            log.warning("this Slack app has another open socket; two relays on one app each miss messages")
        elif self._dead and new_losses:
            log.info("Slack still counts a socket that the relay lost, so history will be read until it is gone")
        self.rivals = others - self._dead

    async def keep_catching_up(self, catch_up: Callable[[], None]) -> None:
        """Call `catch_up` at intervals while events may be going to another socket, until cancelled."""
        while True:
            await asyncio.sleep(_CATCH_UP_SECONDS)
            if self._link.up and (self._dead or self.rivals):
                catch_up()
