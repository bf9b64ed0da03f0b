"""Adds, ends and forgets status cards in the store."""

from sqlmodel import select

from platforms.base import Place
from relay.hub import outbox
from relay.hub.core import notices
from relay.hub.features.status_card import wording
from relay.store.database import Topic, Transaction
from relay.store.tables import StatusCard

# The keeper sleeps through every other change while it has no card. This stands in a channel's place to wake it.
CARDS_CHANGED = "status cards"


def current_in(tx: Transaction, channel: str) -> StatusCard | None:
    return tx.exec(select(StatusCard).filter_by(channel=channel, has_ended=False)).first()


def add(tx: Transaction, channel: str, person: str, key: str) -> None:
    """Post a card. The keeper pins it once it has been sent."""
    text = wording.of_agents(tx, channel)
    outbox.say(tx, Place(channel), notices.NOBODYS_LABEL, wording.whole(tx, channel, text), once=key)
    tx.add(StatusCard(post_key=key, channel=channel, asked_by=person, shown=text))
    tx.wake(Topic.VIEWS, CARDS_CHANGED)


def end(tx: Transaction, card: StatusCard) -> None:
    """Have the keeper unpin the card, and make it say that it has ended."""
    card.has_ended = True
    tx.wake(Topic.VIEWS, CARDS_CHANGED)


def tell(tx: Transaction, card: StatusCard, text: str) -> None:
    """Tell the person who asked for the card."""
    outbox.whisper(tx, Place(card.channel), card.asked_by, text, in_public=text)


def forget(tx: Transaction, card: StatusCard, notice: str) -> None:
    """Stop keeping a card that cannot be reached. The notice is needless if somebody has ended the card anyway."""
    if not card.has_ended:
        tell(tx, card, notice)
    tx.delete(card)


def note_deletion(tx: Transaction, channel: str, message_id: str) -> None:
    """Forget the card, if that is the message which was deleted. Somebody wanted it gone, so it does not come back."""
    if card := tx.exec(select(StatusCard).filter_by(channel=channel, message_id=message_id)).first():
        forget(tx, card, wording.DELETED)
