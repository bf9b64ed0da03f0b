"""Queues a message that is a prompt, for each agent that it addresses."""

from collections.abc import Sequence
from dataclasses import replace

from platforms.base import Message
from relay.errors import UsageError
from relay.hub import outbox, queue
from relay.hub.bindings import addressing
from relay.hub.controls import running
from relay.hub.core import access, clocks, notices
from relay.hub.core.access import Policy
from relay.hub.inbound import attachments, near_controls, reading, resending
from relay.hub.inbound.arrival import Arrival
from relay.hub.queue import approvals
from relay.hub.queue.receipts import Verdict
from relay.store.database import Transaction
from relay.store.tables import Binding, Origin, ReceiptKind


def no_access(binding: Binding) -> Verdict:
    refusal = running.no_access(binding)
    return replace(refusal.verdict, private_notice=refusal.answer)


def queue_for_each(
    tx: Transaction, policy: Policy, agents: list[Binding], message: Message, arrival: Arrival
) -> Verdict:
    """Queue a prompt for each agent that it addresses and that its author may reach."""
    try:
        meant = addressees(tx, policy, agents, message, arrival.prefix)
    except UsageError as error:
        resending.refuse(tx, message, notices.NOBODYS_LABEL, str(error))
        return Verdict(ReceiptKind.REFUSED, str(error))
    wanted_at = clocks.by_our_clock(tx, message.channel, message.written_at)
    verdicts, barred = [], []
    for binding in meant:
        if access.role_of(tx, policy, binding, message.author):
            verdicts.append(accept(tx, policy, binding, message, arrival, wanted_at=wanted_at))
        else:
            barred.append(binding)
    if not verdicts:
        return no_access(barred[0])
    if barred:
        outbox.say(tx, reading.reply_place(message), notices.NOBODYS_LABEL, "\n".join(map(notices.no_access, barred)))
    return next((each for each in verdicts if each.command_id), verdicts[0])


def addressees(
    tx: Transaction, policy: Policy, agents: Sequence[Binding], message: Message, prefix: str
) -> list[Binding]:
    """Return the agents that a prompt is for, or raise if its author must say which."""
    mentioned = message.mentions_bot or message.direct or bool(message.thread)
    asker = addressing.Asker(policy, message.author, "Reply here with")
    return addressing.of_prompt(
        tx, asker, agents, reading.prompt_in(message, prefix), message.thread, mentioned=mentioned
    )


def accept(
    tx: Transaction, policy: Policy, binding: Binding, message: Message, arrival: Arrival, *, wanted_at: float
) -> Verdict:
    """Queue a permitted person's message for one agent, or say in its thread why the queue will not take it."""
    new = queue.NewCommand(
        origin=Origin.MESSAGE,
        binding=binding,
        author=message.author,
        source_key=message.id,
        thread=message.thread or message.id,
        message_id=message.id,
        text=reading.text_for(binding, message, arrival.prefix),
        quoted=message.quoted,
        files=message.files,
        attachments=message.attachments,
        mentions=message.mentions,
        written_at=message.written_at,
        edited_at=message.edited_at,
        wanted_at=wanted_at,
        gate=arrival.gate,
    )
    try:
        queue.check_readable(message)
        command = queue.enqueue(tx, policy, new, may_be_empty=bool(message.quoted_attachments or message.left_out))
    except queue.NotQueued as refusal:
        resending.refuse(tx, message, binding.name, str(refusal))
        return Verdict(ReceiptKind.REFUSED, str(refusal))
    attachments.expect_for(tx, command, message)
    approvals.tell_if_behind(tx, policy, command)
    near_controls.tell_if_not_stopped(tx, command, command.text)
    return Verdict(ReceiptKind.ACCEPTED, command_id=command.id)
