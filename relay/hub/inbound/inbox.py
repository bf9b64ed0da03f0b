"""Receives what the platforms deliver, and hands each input to the store in one transaction.

No method waits for anything before it asks the store, so a channel's inputs are decided in the order of arrival.
"""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import structlog

from platforms.base import ControlUsage, HomeSection, Invocation, Message, Place, Platform, Reply, Suggestion
from relay.config.addresses import platform_of
from relay.hub import controls, queue
from relay.hub.admin import moving
from relay.hub.bindings import bindings
from relay.hub.controls import completions
from relay.hub.core import access, notices
from relay.hub.core.access import Policy
from relay.hub.core.hints import Hints
from relay.hub.features.status_card import cards as status_cards
from relay.hub.inbound import edits, home, intake, invocations, pastes
from relay.hub.inbound.catch_up import CatchUp
from relay.hub.inbound.recent_messages import RecentMessages
from relay.hub.inbound.suggestions import Suggestions
from relay.store.backend import StoreUnavailable
from relay.store.database import Store
from relay.store.tables import Gate

log = structlog.get_logger()


class HubInbox:
    """Implements `platforms.base.Inbox` for one platform."""

    is_pairing = False

    def __init__(self, store: Store, policy: Policy, catch_up: CatchUp, name: str, platform: Platform) -> None:
        self._name = name
        self._store, self._policy, self._catch_up, self._platform = store, policy, catch_up, platform
        self._hints = Hints(controls.CONTROLS)
        self.controls: Sequence[ControlUsage] = completions.usages()
        self._suggestions = Suggestions(store, policy)
        self._recent = RecentMessages()
        self._unstored = Counter[str]()  # This counts each channel's inputs that are on their way to the store.

    async def channels(self) -> list[str]:
        listening = await self._store.run(bindings.listening)
        return list(dict.fromkeys(each.channel for each in listening if platform_of(each.channel) == self._name))

    async def has_a_role(self, person: str) -> bool:
        return await self._store.run(access.has_any_role, self._policy, person)

    async def channel_moved(self, old: str, new: str) -> None:
        await self._store.run(moving.move_channel, old, new)
        self._catch_up.gap()  # A catch-up that is under way knows only the old id.

    def connected(self) -> None:
        self._catch_up.reconnected()

    async def caught_up(self) -> None:
        await self._catch_up.backlog_emptied()

    async def message(self, message: Message) -> None:
        arrival = self._catch_up.arrival_of(message)
        if message.redelivered:  # It may have been edited or deleted since, so catch-up must read it again.
            arrival = replace(arrival, gate=Gate.CATCH_UP)
        self._recent.add(message)
        if pastes.is_full(message):
            arrival = replace(arrival, nearby=self._recent.all())
        with self._storing(message.channel):
            try:
                is_new = await self._store.run(intake.receive, self._policy, message, arrival)
            except StoreUnavailable:
                raise
            except Exception:
                log.exception("a message could not be taken in", message=message.id)
                is_new = await self._store.run(intake.give_up, self._policy, message)
            if is_new and message.redelivered:
                self._catch_up.gap()

    async def edited(self, message: Message) -> None:
        self._recent.edit(message)
        with self._storing(message.channel):
            await self._store.run(edits.edit, self._policy, message, self._catch_up.arrival(message.channel).prefix)

    async def deleted(self, channel: str, message_id: str) -> None:
        self._recent.forget(channel, message_id)
        with self._storing(channel):
            await self._store.run(edits.delete, channel, message_id)
            await self._store.run(status_cards.note_deletion, channel, message_id)

    async def thread_deleted(self, channel: str) -> None:
        with self._storing(channel):
            if await self._store.run(queue.commands_in, channel, queue.WAITING):
                self._catch_up.gap()

    async def invoked(self, invocation: Invocation) -> str:
        return (await self.respond(invocation)).text

    async def respond(self, invocation: Invocation) -> Reply:
        channel = invocation.place.channel
        arrival = self._catch_up.arrival(channel)
        # A platform waits only seconds for the answer, so it goes ahead of other channels' inputs, but not its own.
        run = self._store.run if channel in self._unstored else self._store.run_ahead
        with self._counted(channel):
            try:
                reply = await run(invocations.invoke, self._policy, invocation, arrival)
            except StoreUnavailable:
                raise
            except Exception:
                log.exception("a control failed")
                return Reply(notices.RELAY_FAILED)
        return replace(reply, text=await self._hints.as_typed(self._platform, channel, reply.text))

    async def suggest(self, place: Place, person: str, word: str, typed: str) -> list[Suggestion]:
        try:
            return await self._suggestions.complete(place, person, word, typed)
        except Exception:
            log.exception("a control's arguments could not be completed")
            return []

    async def home(self, person: str) -> list[HomeSection]:
        try:
            return await self._store.run(home.sections, self._policy, person, self._platform.command)
        except StoreUnavailable:
            raise
        except Exception:
            log.exception("a home page could not be made")
            return [home.FAILED]

    async def answer_in_channel(self, invocation: Invocation, answer: str) -> None:
        await self._store.run(invocations.answer_late, self._policy, invocation, answer)

    async def close(self) -> None:
        """End the look-ups that `suggest` has left running."""
        await self._suggestions.close()

    @contextlib.contextmanager
    def _counted(self, channel: str) -> Iterator[None]:
        self._unstored[channel] += 1
        try:
            yield
        finally:
            self._unstored[channel] -= 1
            if not self._unstored[channel]:
                del self._unstored[channel]

    @contextlib.contextmanager
    def _storing(self, channel: str) -> Iterator[None]:
        try:
            with self._counted(channel):
                yield
        except StoreUnavailable:
            self._catch_up.gap()  # Catch-up will read the input again.
            raise
        except Exception:  # Delivering it again would fail again, and would block every input behind it.
            log.exception("an input could not be taken in")
