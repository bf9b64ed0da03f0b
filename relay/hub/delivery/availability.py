"""Keeps each channel's own display of its agents' state current, on a platform that has one."""

import asyncio
import time

import structlog

from platforms.base import Availability, PlatformError, ShowsAvailability
from relay.common import tasks
from relay.config.addresses import platform_of
from relay.hub.bindings import bindings, status
from relay.store.database import Store, Topic, Transaction

log = structlog.get_logger()

_GATHER_SECONDS = 2  # Changes come in bursts, and a very short turn is not worth two calls.
_BY_STATE = {"Idle": Availability.READY, "Offline": Availability.OFFLINE}
_BEST_FIRST = list(Availability)


def _of_channels(tx: Transaction, platform: str) -> dict[str, Availability]:
    """Return the state of each channel that has an agent. That is the state of its most available one."""
    states: dict[str, Availability] = {}
    for binding in bindings.attached(tx):
        if platform_of(binding.channel) == platform:
            state = _BY_STATE.get(status.of_binding(tx, binding, online=True).state, Availability.BUSY)
            states[binding.channel] = min(state, states.get(binding.channel, state), key=_BEST_FIRST.index)
    return states


class AvailabilityDisplay:
    """Reports each change on one platform, and repeats each state as often as the platform needs."""

    def __init__(self, store: Store, name: str, platform: ShowsAvailability) -> None:
        self._store = store
        self._name = name
        self._platform = platform
        self._shown: dict[str, tuple[Availability, float]] = {}  # Each has the time of its call.
        self._is_online = True
        self._one_at_a_time = asyncio.Lock()  # An earlier call must not overtake the one that says "offline".

    async def run(self) -> None:
        """Follow the channels until cancelled."""
        with self._store.watching_any(Topic.QUEUE, Topic.VIEWS) as changed:
            while True:
                changed.clear()
                await self._update()
                await tasks.wait_for(changed, self._platform.availability_seconds / 4)
                await asyncio.sleep(_GATHER_SECONDS)

    async def go_offline(self) -> None:
        """Say in every channel that no agent can answer."""
        self._is_online = False
        await self._update()

    async def _update(self) -> None:
        async with self._one_at_a_time:
            states = await self._store.run(_of_channels, self._name) if self._is_online else {}
            for channel in {*states, *self._shown}:
                await self._show(channel, states.get(channel, Availability.OFFLINE))
                if channel not in states:
                    self._shown.pop(channel, None)

    async def _show(self, channel: str, state: Availability) -> None:
        shown, shown_at = self._shown.get(channel, (None, 0))
        if state is shown and time.monotonic() - shown_at < self._platform.availability_seconds:
            return
        try:
            await self._platform.show_availability(channel, state)
            self._shown[channel] = state, time.monotonic()
        except PlatformError as error:
            log.info("a channel's state was not shown", channel=channel, error=str(error))
