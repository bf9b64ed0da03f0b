"""Running what was written before an attach, because the operator asked for it."""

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


def _made_a_command(tx: Transaction, message: Message) -> bool:
    """Its receipt may have expired."""
    return bool(tx.exec(select(Command.id).filter_by(channel=message.channel, message_id=message.id)).first())


def replay(
    tx: Transaction, policy: Policy, binding: Binding, messages: Iterable[Message], prefix: str
) -> list[Command]:
    """Queue the prompts among them, by the usual rules. Controls, and anything decided on its merits, stay out."""
    here = bindings.attached_in(tx, binding.channel)
    for written in sorted(messages, key=lambda each: each.written_at):
        message = addressing.as_addressed(here, written)
        earlier = receipts.find(tx, message.channel, message.id)
        if (
            (earlier and earlier.reason not in (receipts.NO_AGENT, receipts.BEFORE_ATTACH, receipts.NO_COMMAND_THREAD))
            or _made_a_command(tx, message)
            or message.not_input
            or intake.control_in(replace(message, text=addressing.split_opening(here, message.text)[1]), prefix)
            or intake.why_unaddressed(tx, [binding], message)
            or (here[1:] and all(each is not binding for each in addressing.named_in(here, message.text)))
            or not access.role_of(tx, policy, binding, message.author)
        ):
            continue
        if queue.count_of(tx, binding, queue.WAITING) >= queue.MAX_WAITING:
            raise RelayError(f"More than {queue.MAX_WAITING} messages would run. Attach without --replay-existing.")
        if earlier:
            receipts.forget(tx, message.channel, message.id)
        verdict = intake.accept(tx, policy, binding, message, intake.Arrival(prefix), wanted_at=tx.now)
        receipts.record(tx, Place(message.channel, message.thread), message.id, message.author, verdict)
    return list(queue.commands_of(tx, binding, queue.WAITING))
