"""Queues the prompts that were written before an agent was attached, for `relay attach --replay-existing`."""

from collections.abc import Iterable
from dataclasses import replace

from sqlmodel import select

from platforms.base import Message, Place
from relay.errors import RelayError
from relay.hub import queue
from relay.hub.bindings import addressing, bindings
from relay.hub.core import access
from relay.hub.core.access import Policy
from relay.hub.inbound import intake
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
    for written in sorted(messages, key=lambda each: each.written_at):
        message = addressing.as_addressed(agents, written, prefix)
        if _was_decided(tx, message) or not _is_a_prompt_for(tx, binding, agents, message, prefix):
            continue
        if not access.role_of(tx, policy, binding, message.author):
            continue
        if queue.count_of(tx, binding, queue.WAITING) >= queue.MAX_WAITING:
            raise RelayError(f"More than {queue.MAX_WAITING} messages would run. Attach without --replay-existing.")
        receipts.forget(tx, message.channel, message.id)
        verdict = intake.accept(tx, policy, binding, message, intake.Arrival(prefix), wanted_at=tx.now)
        receipts.record(tx, Place(message.channel, message.thread), message.id, message.author, verdict)
    return list(queue.commands_of(tx, binding, queue.WAITING))


def _was_decided(tx: Transaction, message: Message) -> bool:
    receipt = receipts.find(tx, message.channel, message.id)
    if receipt and receipt.reason not in _PASSED_OVER:
        return True
    # A command outlasts its receipt.
    return bool(tx.exec(select(Command.id).filter_by(channel=message.channel, message_id=message.id)).first())


def _is_a_prompt_for(tx: Transaction, binding: Binding, agents: list[Binding], message: Message, prefix: str) -> bool:
    _, without_names = addressing.split_opening(agents, message.text)
    if message.not_input or intake.control_in(replace(message, text=without_names), prefix):
        return False
    if intake.why_unaddressed(tx, [binding], message):
        return False
    return len(agents) == 1 or any(each is binding for each in addressing.named_in(agents, message.text))
