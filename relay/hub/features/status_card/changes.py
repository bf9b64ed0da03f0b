"""Works out what must be done to each status card, and records what has been done."""

from dataclasses import dataclass

from sqlmodel import col, select

from platforms.base import Place
from relay.config.addresses import prefix_of
from relay.hub import outbox
from relay.hub.features.status_card import cards, wording
from relay.store.database import Transaction
from relay.store.tables import PostState, StatusCard


@dataclass(frozen=True, slots=True)
class Change:
    """What one card needs."""

    post_key: str
    place: Place
    message_id: str
    text: str  # This is without the time.
    edit_to: str  # This is the whole new text, or "" if the card says the right thing already.
    pin: bool | None  # True pins the card, and False unpins it.


def keys_on(tx: Transaction, platform: str) -> list[str]:
    """Return the key of each of the platform's cards."""
    is_on_platform = col(StatusCard.channel).startswith(prefix_of(platform), autoescape=True)
    return list(tx.exec(select(StatusCard.post_key).where(is_on_platform)))


def begin(tx: Transaction, key: str, *, is_online: bool) -> Change | None:
    """Return what the card needs, if anything."""
    card = tx.get(StatusCard, key)
    if not (card and (message_id := card.message_id or _find_message(tx, card))):
        return None
    pin = None if card.is_pin_tried else True
    if card.has_ended:
        text, pin = wording.ENDED, False
    else:
        text = wording.of_agents(tx, card.channel) if is_online else wording.OFFLINE
    if text == card.shown and pin is None:
        return None
    place, edit_to = Place(card.channel), ""
    if text != card.shown:
        edit_to = outbox.parts_of(place, wording.whole(tx, card.channel, text))[0].text
        card.shown = ""  # If the relay dies now, nobody knows which text the card has.
    return Change(post_key=key, place=place, message_id=message_id, text=text, edit_to=edit_to, pin=pin)


def _find_message(tx: Transaction, card: StatusCard) -> str | None:
    """Note and return the id of the card's message, once it has been sent. Forget a card that was refused."""
    post = outbox.first_part(tx, card.post_key)
    if post and post.state is PostState.PENDING:
        return None
    if post and post.message_id:
        card.message_id = post.message_id
        return card.message_id
    if post:
        post.state = PostState.DROPPED  # Sent again later, it would be a card that nobody keeps current.
    cards.forget(tx, card, wording.given_up(post.error if post else "its post was lost"))
    return None


def record_edit(tx: Transaction, change: Change) -> None:
    if card := tx.get(StatusCard, change.post_key):
        card.shown = change.text


def record_pin(tx: Transaction, change: Change, refusal: str) -> None:
    """Record that the card was pinned or unpinned, or why that was refused."""
    if not (card := tx.get(StatusCard, change.post_key)):
        return
    if not change.pin:
        tx.delete(card)
        return
    card.is_pin_tried = True
    if refusal:
        cards.tell(tx, card, wording.not_pinned(refusal))


def give_up(tx: Transaction, change: Change, reason: str) -> None:
    if card := tx.get(StatusCard, change.post_key):
        cards.forget(tx, card, wording.given_up(reason))
