"""Deciding slash commands and clicks."""

from platforms.base import Invocation
from relay.hub import controls
from relay.hub.bindings import addressing, bindings
from relay.hub.controls import running
from relay.hub.core import access, notices
from relay.hub.core.access import Policy
from relay.hub.features.start import starting
from relay.hub.inbound.intake import MISSED, Arrival
from relay.hub.queue import receipts
from relay.hub.queue.receipts import Verdict
from relay.store.database import Transaction
from relay.store.tables import Binding, ReceiptKind, Request, Role


def _present_for(tx: Transaction, invocation: Invocation) -> list[Binding]:
    """A click on a request need not say which thread it is in."""
    request = tx.get(Request, invocation.token) if invocation.token else None
    thread = request.command.thread if request else invocation.place.thread
    return bindings.with_those_for_jobs(tx, invocation.place.channel, thread, invocation.text)


def invoke(tx: Transaction, policy: Policy, invocation: Invocation, arrival: Arrival) -> str:
    """A slash command or a click. It is always answered."""
    channel, author = invocation.place.channel, invocation.author
    if receipts.find(tx, channel, invocation.key):
        return "That has already been dealt with."
    here = _present_for(tx, invocation)
    called, rest = addressing.split_opening(here, invocation.text.strip())
    word, args = controls.split_line(rest)
    if word == "start" and not invocation.missed:
        answer, verdict = running.attempt(lambda: starting.ask(tx, policy, invocation.place, author, args), word)
    elif not here:
        answer, verdict = notices.no_agent(channel, author), Verdict(ReceiptKind.REFUSED, receipts.NO_AGENT)
    elif not any(access.role_of(tx, policy, each, author) for each in here):
        answer, verdict = notices.no_access(here[0]), Verdict(ReceiptKind.REFUSED, receipts.NO_ACCESS)
    elif invocation.missed:
        answer, verdict = MISSED
    else:
        call = controls.Call(tx, policy, here[0], author, Role.MEMBER, args, arrival.prefix, invocation, arrival.gate)
        _, answer, verdict = running.for_a_person(call, here, called, word)
    receipts.record(tx, invocation.place, invocation.key, author, verdict)
    return answer


def answer_late(tx: Transaction, policy: Policy, invocation: Invocation, answer: str) -> None:
    """Someone with no access must not be able to make the bot post."""
    here = bindings.present(tx, invocation.place.channel)
    if any(access.role_of(tx, policy, each, invocation.author) for each in here):
        controls.answer_in_channel(tx, invocation, notices.NOBODYS_LABEL if here[1:] else here[0].name, answer)
