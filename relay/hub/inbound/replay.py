"""Queues the prompts that were written before an agent was attached, for `relay attach --replay-existing`."""

from collections.abc import Iterable

from sqlmodel import select

from platforms.base import Message, Place
from relay.errors import RelayError
from relay.hub import queue
from relay.hub.bindings import addressing, bindings
from relay.hub.core import access
from relay.hub.core.access import Policy
from relay.hub.inbound import pastes, prompts, reading, talk, thread_controls
from relay.hub.inbound.arrival import Arrival
from relay.hub.queue import receipts
from relay.store.database import Transaction
from relay.store.tables import Binding, Command

# A message that was passed over for one of these reasons has never been judged by its content.
_PASSED_OVER = (receipts.NO_AGENT, receipts.BEFORE_ATTACH, receipts.NO_COMMAND_THREAD)


def replay(
    tx: Transaction, policy: Policy, binding: Binding, messages: Iterable[Message], prefix: str
) -> list[Command]:
    """Queue the prompts among the messages by the usual rules, and return the agent's waiting commands."""
    agents = bindings.attached_in(tx, binding.channel)
    for pieces in pastes.grouped(messages):
        paste_id = next((each.id for each in pieces if each.mentions_bot), pieces[0].id)
        message = thread_controls.as_addressed(tx, policy, agents, pastes.joined(pieces, paste_id), prefix)
        if any(_was_decided(tx, each) for each in pieces) or not _is_a_prompt_for(tx, binding, agents, message, prefix):
            continue
        if not access.role_of(tx, policy, binding, message.author):
            continue
        if queue.count_of(tx, binding, queue.WAITING) >= queue.MAX_WAITING:
            raise RelayError(f"More than {queue.MAX_WAITING} messages would run. Attach without --replay-existing.")
        verdict = prompts.accept(tx, policy, binding, message, Arrival(prefix), wanted_at=tx.now)
        for piece in pieces:
            receipts.forget(tx, piece.channel, piece.id)
            receipts.record(tx, Place(piece.channel, piece.thread), piece.id, piece.author, verdict)
            if len(pieces) > 1:
                pastes.store(tx, piece, paste_id)
    return list(queue.commands_of(tx, binding, queue.WAITING))


def _was_decided(tx: Transaction, message: Message) -> bool:
    receipt = receipts.find(tx, message.channel, message.id)
    if receipt and receipt.reason not in _PASSED_OVER:
        return True
    # A command outlasts its receipt.
    return bool(tx.exec(select(Command.id).filter_by(channel=message.channel, message_id=message.id)).first())


def _is_a_prompt_for(tx: Transaction, binding: Binding, agents: list[Binding], message: Message, prefix: str) -> bool:
    if (
        message.not_input
        or reading.control_in(agents, message, prefix)
        or thread_controls.bare_word_in(message, prefix)
    ):
        return False
    if talk.why_unaddressed(tx, [binding], message) or talk.why_unheard(tx, message):
        return False
    return len(agents) == 1 or any(each is binding for each in addressing.named_in(agents, message.text))
