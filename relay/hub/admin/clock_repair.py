"""Corrects what a wrong clock has set: the times from which bindings listen, and timers."""

from collections.abc import Iterable

from sqlmodel import col, select, update

from platforms.base import Place
from relay.config.addresses import platform_of
from relay.config.room_notation import ROOM
from relay.hub import outbox
from relay.hub.core import audit, notices
from relay.hub.core.access import RELAY
from relay.hub.core.clocks import TOLERANCE_SECONDS, seconds_ahead
from relay.store.database import Topic, Transaction
from relay.store.tables import Binding, Bridge, CommandWait, Session

_LONGEST_TIMER_SECONDS, _SECONDS_TO_RENEW = 86400, 60
_CUTOFF_WAS_WRONG = (
    "The clock of the relay's machine has been wrong, so the relay cannot tell which earlier messages here were "
    "meant for the agent. If a message of yours has no reaction from me, send it again."
)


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
    if is_corrected and platform_of(channel) != ROOM:  # A room takes no message while the relay is away.
        audit.record(tx, RELAY, "clock was wrong", channel)
        outbox.say(tx, Place(channel), notices.NOBODYS_LABEL, _CUTOFF_WAS_WRONG)


def correct_timers(tx: Transaction) -> None:
    """End the waits that began while our clock was ahead, which would last until it has caught up."""
    future, far_future = tx.now + TOLERANCE_SECONDS, tx.now + _LONGEST_TIMER_SECONDS
    paused = select(Session).where(col(Session.pause_cause).is_not(None), col(Session.paused_at) > future)
    for session in tx.exec(paused).all():
        session.paused_at = session.probe_at = tx.now
        tx.wake(Topic.QUEUE, session.bridge)
    for binding in tx.exec(select(Binding).where(col(Binding.watching_since) > future)).all():
        binding.watching_since = tx.now
        tx.wake(Topic.QUEUE, binding.session.bridge)
    leased = col(Session.lease_holder).is_not(None), col(Session.lease_expires_at) > far_future
    for session in tx.exec(select(Session).where(*leased)).all():
        session.lease_expires_at = tx.now + _SECONDS_TO_RENEW
        tx.wake(Topic.LAPSES)
        tx.wake(Topic.QUEUE, session.bridge)
    tx.exec(update(Bridge).where(col(Bridge.seen_at) > future).values(seen_at=tx.now))
    tx.exec(update(CommandWait).where(col(CommandWait.until) > far_future).values(until=tx.now))
