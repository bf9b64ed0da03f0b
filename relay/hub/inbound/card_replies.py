"""Reads a short reply under a card such as `undo`'s. A no cancels it. A yes confirms nothing, and is told what does."""

from collections.abc import Sequence

from platforms.base import Message
from relay.hub import features, outbox
from relay.hub.bindings import addressing, bindings
from relay.hub.controls import commands, recognising
from relay.hub.core import notices, turn_log
from relay.hub.core.open_cards import OpenCard
from relay.hub.inbound import answer_words, reading
from relay.hub.inbound.reading import ControlWords
from relay.hub.queue.receipts import Verdict
from relay.store.database import Transaction
from relay.store.tables import Binding, ReceiptKind, State

_WORDS = "undo|redo|rewind|commit|push|pr"
_NO = f"(?:(?:{_WORDS}) )?(?:no|nope|cancel|abort|never ?mind|don.?t)(?: it| that| this| thanks)?"
_YES = f"(?:yes )?(?:{_WORDS}|open)(?: it| that| this| yes| confirm)?"


def meaning_of(tx: Transaction, agents: Sequence[Binding], message: Message) -> ControlWords | Verdict | None:
    """Return the control to run, or a verdict if the reply has been answered. A bare `undo` asks for a card."""
    called, text = addressing.split_opening(agents, message.text)
    if not (message.thread or message.direct) or reading.shows_something(message):
        return None
    is_a_no = recognising.is_only(text, _NO)
    if not (is_a_no or recognising.is_only(text, _YES) or answer_words.is_only_an_answer(text)):
        return None
    if not (card := _last_thing_said(tx, called or agents, message)):
        return ("undo", "") if recognising.is_only(text, "undo") and not called else None
    if is_a_no:
        return card.word, f"@{card.agent} {card.no}"
    agent = bindings.by_name(agents, card.agent)
    control = bindings.control_for(tx, agent, card.word) if agent else f"/{card.word}"
    yes, no = notices.hint(f"{control} {card.yes}"), notices.hint(f"{control} {card.no}")
    way_on = f"Nothing was done yet. Choose on the card, or write {yes} to go ahead or {no} to cancel."
    outbox.say(tx, reading.reply_place(message), card.agent, f"{way_on} {notices.AS_A_TASK}")
    return Verdict(ReceiptKind.IGNORED, "it is a reply to a card, which takes a button or a control")


def _last_thing_said(tx: Transaction, agents: Sequence[Binding], message: Message) -> OpenCard | None:
    """Return the newest open card here. Once a turn has come after it, a yes more likely answers the agent."""
    cards = [card for find in features.OPEN_CARDS for card in find(tx, agents, message.channel, message.thread)]
    card = max(cards, key=lambda each: each.posted_at, default=None)
    if not card:
        return None
    answered = commands.latest_in(tx, message.channel, message.thread, (State.COMPLETED,))
    turn = turn_log.latest_of(tx, answered) if answered else None
    return None if turn and turn.updated_at > card.posted_at else card
