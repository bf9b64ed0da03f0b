"""Answers a "yes" or a "2" that was meant for an open request. It decides nothing, and must not run later either."""

from collections.abc import Sequence

from platforms.base import Message
from relay.hub import outbox, queue
from relay.hub.bindings import addressing
from relay.hub.core import clocks, notices
from relay.hub.core.access import Policy
from relay.hub.inbound import answer_words, reading, talk
from relay.hub.inbound.arrival import Arrival
from relay.hub.queue import approvals, cards, request_wait
from relay.hub.queue.receipts import Verdict
from relay.store.database import Transaction
from relay.store.queries import threads
from relay.store.tables import Binding, ReceiptKind, Request

_NOT_AN_ANSWER = Verdict(ReceiptKind.IGNORED, "it was a reply to a request, which takes a button or a control")
_TOO_LATE = "The request that you replied to is no longer open, so nothing was done."


def open_for(tx: Transaction, agents: Sequence[Binding], channel: str) -> list[Request]:
    """Return these agents' open requests."""
    requests = approvals.open_in(tx, channel)
    return [each for each in requests if any(queue.is_under(agent, each.command) for agent in agents)]


def could_be_for_a_colleague(tx: Transaction, request: Request, message: Message) -> bool:
    """Return whether another person has spoken since the request's card was posted."""
    card = outbox.first_part(tx, cards.key_of(request.key))
    return not card or talk.others_talked_since(tx, message, card.created_at)


def explain(tx: Transaction, policy: Policy, request: Request, message: Message) -> Verdict:
    """Say in the message's thread how to answer the request, or whom it waits for."""
    text = request_wait.how_to_answer(tx, policy, request, approvals.asked_in(request), message.author)
    if message.thread and not request_wait.concerns(tx, request, message.thread):
        text = request_wait.is_elsewhere(request)
    outbox.say(tx, reading.reply_place(message), request.command.binding.name, text)
    return _NOT_AN_ANSWER


def intercept(
    tx: Transaction,
    policy: Policy,
    agents: Sequence[Binding],
    message: Message,
    arrival: Arrival,
    *,
    is_for_the_bot: bool,
) -> Verdict | None:
    """Deal with a permitted person's message if it only tries to answer a request. Otherwise return None."""
    called, text = addressing.split_opening(agents, message.text)
    if not answer_words.could_answer(text) or reading.shows_something(message):
        return None
    requests = open_for(tx, called or agents, message.channel)
    for request in _in_view(tx, requests, message, is_for_the_bot=is_for_the_bot):
        if answer_words.is_only_an_answer(text, [each.label for each in approvals.asked_in(request).options]):
            return explain(tx, policy, request, message)
    if arrival.missed and is_for_the_bot and _answered_a_closed_request(tx, message, text):
        outbox.say(tx, reading.reply_place(message), notices.NOBODYS_LABEL, _TOO_LATE)
        return _NOT_AN_ANSWER
    return None


def _in_view(tx: Transaction, requests: list[Request], message: Message, *, is_for_the_bot: bool) -> list[Request]:
    """Return the requests that the message could be a reply to. In another thread, "yes" may answer the agent."""
    here = [each for each in requests if each.command.thread == message.thread]
    if not is_for_the_bot:
        return [each for each in here if not could_be_for_a_colleague(tx, each, message)]
    if here or not requests:
        return here
    if not message.thread:
        return requests
    return [each for each in requests if request_wait.concerns(tx, each, message.thread)]


def _answered_a_closed_request(tx: Transaction, message: Message, text: str) -> bool:
    if not (message.thread and answer_words.is_only_an_answer(text)):
        return False
    written_at = clocks.by_our_clock(tx, message.channel, message.written_at)
    return threads.had_open_request(tx, message.channel, message.thread, written_at)
