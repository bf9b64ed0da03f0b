"""Comparing our clock with a platform's. Messages carry the platform's time, and this machine's may be wrong."""

import time
from collections.abc import Iterable

from sqlmodel import col, select, update

from platforms.base import Place, Platform, TellsTime
from relay.addresses import platform_of
from relay.hub import audit, notices, outbox
from relay.hub.access import RELAY
from relay.room.notation import ROOM
from relay.store.database import Topic, Transaction
from relay.store.tables import Binding, Bridge, Command, Session, State

TOLERANCE_SECONDS = 5  # a service tells its time in whole seconds, and its answers take time to arrive
_LONGEST_TIMER_SECONDS, _SECONDS_TO_RENEW = 86400, 60
_CUTOFF_WAS_WRONG = (
    "The clock of the relay's machine has been wrong, so the relay cannot tell which earlier messages here were "
    "meant for the agent. If a message of yours has no reaction from me, send it again."
)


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
    return written_at + (seconds_ahead(tx, channel) or 0)


def now_on(platform: Platform) -> float:
    """Like `now_in`, outside a transaction."""
    ours = time.time()
    return ours - (_difference(ours, platform.now() if isinstance(platform, TellsTime) else None) or 0)


def by_its_clock(platform: Platform, our_time: float) -> float:
    """Convert a past time. It may have been noted while our clock was further ahead than it is now."""
    return now_on(platform) - max(time.time() - our_time, 0)


def listen_from_now(tx: Transaction, binding: Binding) -> None:
    binding.listens_since = now_in(tx, binding.channel)
    binding.cutoff_is_unchecked = seconds_ahead(tx, binding.channel) is None


def correct_cutoffs(tx: Transaction, channel: str, here: Iterable[Binding], listening_since: float) -> None:
    """Replace each cutoff that a wrong clock set. Nobody knows what came before, so the channel is told."""
    if (ahead := seconds_ahead(tx, channel)) is None:
        return
    is_corrected = False
    for binding in here:
        if binding.listens_since > tx.now - ahead + TOLERANCE_SECONDS or (binding.cutoff_is_unchecked and ahead):
            binding.listens_since, is_corrected = listening_since, True
        if binding.cutoff_is_unchecked:
            binding.cutoff_is_unchecked = False
    if is_corrected and platform_of(channel) != ROOM:  # a room takes no message while the relay is away
        audit.record(tx, RELAY, "clock was wrong", channel)
        outbox.say(tx, Place(channel), notices.NOBODYS_LABEL, _CUTOFF_WAS_WRONG)


def correct_timers(tx: Transaction) -> None:
    """End the waits that began while our clock was ahead, which would last until it has caught up."""
    future, far_future = tx.now + TOLERANCE_SECONDS, tx.now + _LONGEST_TIMER_SECONDS
    paused = select(Session).where(col(Session.pause_cause).is_not(None), col(Session.paused_at) > future)
    for session in tx.exec(paused).all():
        session.paused_at = session.probe_at = tx.now
        tx.wake(Topic.QUEUE)
    for binding in tx.exec(select(Binding).where(col(Binding.watching_since) > future)).all():
        binding.watching_since = tx.now
        tx.wake(Topic.QUEUE)
    leased = col(Session.lease_holder).is_not(None), col(Session.lease_expires_at) > far_future
    for session in tx.exec(select(Session).where(*leased)).all():
        session.lease_expires_at = tx.now + _SECONDS_TO_RENEW
        tx.wake(Topic.LAPSES)
        tx.wake(Topic.QUEUE)
    tx.exec(update(Bridge).where(col(Bridge.seen_at) > future).values(seen_at=tx.now))
    held = col(Command.state) == State.HELD, col(Command.held_until) > far_future
    tx.exec(update(Command).where(*held).values(held_until=tx.now))
