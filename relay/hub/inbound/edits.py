"""A waiting command follows its message. One that has started does not."""

from dataclasses import replace

from sqlmodel import col, select

from platforms.base import Message, Place
from relay.hub import outbox, queue
from relay.hub.bindings import addressing, bindings
from relay.hub.core import access, audit, files, notices, transcript
from relay.hub.core.access import Policy
from relay.hub.inbound import intake
from relay.hub.queue import receipts
from relay.store.database import Transaction
from relay.store.tables import Command, ReceiptKind


def waiting(tx: Transaction, channel: str, message_id: str) -> list[Command]:
    receipt = receipts.find(tx, channel, message_id)
    made = select(Command).where(Command.channel == channel, Command.message_id == message_id)
    # One that was queued again by a person has started before, and runs as it did then.
    unstarted = made.where(col(Command.state).in_(queue.WAITING), col(Command.started_at).is_(None))
    return list(tx.exec(unstarted)) if receipt and receipt.command_id else []


def edit(tx: Transaction, policy: Policy, message: Message, prefix: str) -> None:
    if len(message.text) <= queue.MAX_MESSAGE_CHARS:
        transcript.follow_edit(tx, message)
    for command in waiting(tx, message.channel, message.id):
        _follow(tx, policy, command, message, prefix)


def _is_still_a_prompt(tx: Transaction, command: Command, message: Message, prefix: str) -> bool:
    here = bindings.present(tx, command.channel)
    message, named = addressing.as_addressed(here, message), addressing.named_in(here, message.text)
    if intake.control_in(replace(message, text=addressing.split_opening(here, message.text)[1]), prefix):
        return False
    is_for_another = named and all(each is not command.binding for each in named)
    return not (is_for_another or intake.why_unaddressed(tx, [command.binding], message))


def _follow(tx: Transaction, policy: Policy, command: Command, message: Message, prefix: str) -> None:
    if message.edited_at <= command.edited_at or message.not_input or message.author != command.author:
        return
    if not access.role_of(tx, policy, command.binding, message.author):
        queue.cancel(tx, command, access.RELAY, "its author no longer has access")
        return
    if command.origin != "message":
        queue.cancel(tx, command, message.author, "its control was edited. Send it again")
        return
    text = intake.text_for(command.binding, message, prefix)
    if refusal := notices.unreadable(message) or queue.size_refusal(text, message.quoted, message.attachments):
        queue.withdraw(tx, command, message.author, "its edit was refused")
        outbox.reply(tx, command, refusal)
        return
    if not _is_still_a_prompt(tx, command, message, prefix):
        queue.cancel(tx, command, message.author, "after its edit the message is no longer a prompt")
        return
    command.text, command.quoted, command.edited_at = text, message.quoted, message.edited_at
    command.files, command.mentions = list(message.files), list(message.mentions)
    for file in files.of(tx, command):  # an edit can take a file away, but not add one
        if file.name not in message.files:
            files.delete(tx, file.id)
    audit.record(tx, message.author, "edited", command.channel, command.id)


def delete(tx: Transaction, channel: str, message_id: str) -> None:
    if not receipts.find(tx, channel, message_id):
        # The message itself may still be on its way.
        receipts.record(tx, Place(channel), message_id, "", receipts.Verdict(ReceiptKind.IGNORED, "it was deleted"))
    transcript.forget(tx, channel, message_id)
    for command in waiting(tx, channel, message_id):
        why = "its message was deleted"
        if command.thread != message_id:
            queue.cancel(tx, command, command.author, why)
        else:  # there is no thread left to say it in
            queue.withdraw(tx, command, command.author, why)
            notice = f"#{command.id} was cancelled: {why}."
            outbox.whisper(tx, Place(channel), command.author, notice, in_public=notice)
