"""Keeps the status cards of one platform current.

It edits them itself and not through the outbox. A card needs only its latest text, and the outbox would send them all.
"""

import asyncio
import contextlib

import structlog

from platforms.base import (
    EditsPosts,
    Notation,
    Outgoing,
    Part,
    PinsPosts,
    Platform,
    PlatformError,
    RateLimited,
    Refused,
)
from relay.hub.core import clocks, notices
from relay.hub.core.hints import Hints
from relay.hub.features.status_card import changes
from relay.hub.features.status_card.cards import CARDS_CHANGED
from relay.hub.features.status_card.changes import Change
from relay.store.database import Store, Topic

log = structlog.get_logger()

_PACE = 3  # Cards are edited this many times more slowly than progress messages, which share the platform's limit.
_RETRY_SECONDS = 5


class CardKeeper:
    """Pins, edits and unpins the cards."""

    def __init__(self, store: Store, name: str, platform: Platform, notation: Notation, hints: Hints) -> None:
        self._store = store
        self._name = name
        self._platform = platform
        self._hints = hints
        self._seconds_between_edits = notation.seconds_between_edits * _PACE
        self._changed = asyncio.Event()
        self._has_cards = True
        self._is_online = True
        self._one_at_a_time = asyncio.Lock()  # An earlier edit must not overtake the one that says "offline".

    async def run(self) -> None:
        """Follow every change until cancelled. With no card, this makes no query."""
        with self._store.listening(Topic.VIEWS, self._on_change), self._store.listening(Topic.QUEUE, self._on_change):
            while True:
                self._changed.clear()
                keys = await self._store.run(changes.keys_on, self._name)
                self._has_cards = bool(keys)
                for key in keys:
                    async with self._one_at_a_time:
                        pause = await self._update(key)
                    await asyncio.sleep(pause)
                await self._changed.wait()
                await asyncio.sleep(min(self._seconds_between_edits, 1))  # Changes come in bursts.

    async def go_offline(self) -> None:
        """Make every card say that the relay is offline."""
        self._is_online = False
        async with self._one_at_a_time:
            await asyncio.gather(*map(self._update, await self._store.run(changes.keys_on, self._name)))

    def _on_change(self, only: str | None) -> None:
        if self._has_cards or only == CARDS_CHANGED:
            self._changed.set()

    async def _update(self, key: str) -> float:
        """Bring one card up to date. Return the seconds to wait before the next call to the platform."""
        change = await self._store.run(changes.begin, key, is_online=self._is_online)
        if not change:
            return 0
        try:
            if change.edit_to:
                await self._edit(change)
            if change.pin is not None:
                await self._store.run(changes.record_pin, change, await self._pin(change, on=change.pin))
        except Refused as error:
            log.warning("a status card cannot be edited", channel=change.place.channel, error=str(error))
            await self._store.run(changes.give_up, change, str(error))
            with contextlib.suppress(PlatformError):
                await self._pin(change, on=False)
        except PlatformError as error:
            log.warning("a status card will be tried again", channel=change.place.channel, error=str(error))
            self._changed.set()
            wait = error.retry_after if isinstance(error, RateLimited) else _RETRY_SECONDS
            return max(wait, self._seconds_between_edits)
        return self._seconds_between_edits

    async def _edit(self, change: Change) -> None:
        platform = self._platform
        if not isinstance(platform, EditsPosts):
            raise Refused("the bot cannot edit its posts here")
        post = Outgoing(
            key=f"{change.post_key}-0",
            place=change.place,
            label=notices.NOBODYS_LABEL,
            part=Part(await self._hints.as_typed(platform, change.place.channel, change.edit_to)),
            created_at=clocks.now_on(platform),
            is_progress=True,
        )
        await platform.edit(change.message_id, post)
        await self._store.run(changes.record_edit, change)

    async def _pin(self, change: Change, *, on: bool) -> str:
        """Pin or unpin the card, where the platform can. Return the reason if that is refused."""
        if isinstance(self._platform, PinsPosts):
            try:
                await self._platform.pin(change.place, change.message_id, on=on)
            except Refused as error:
                return str(error) or "it was refused"
        return ""
