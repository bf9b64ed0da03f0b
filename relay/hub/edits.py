"""A waiting command follows its message. One that has started does not."""

from platforms.base import Message, Place
from relay.hub import access, audit, files, intake, notices, outbox, queue, receipts
from relay.hub.access import Policy
from relay.store.database import Transaction
from relay.store.tables import Command, Decision


def waiting(tx: Transaction, channel: str, message_id: str) -> Command | None:
    receipt = receipts.find(tx, channel, message_id)
    command = tx.get(Command, receipt.command_id) if receipt and receipt.command_id else None
    # One that was queued again by a person has started before, and runs as it did then.
    return command if command and command.state in queue.WAITING and command.started_at is None else None


def edit(tx: Transaction, policy: Policy, message: Message, prefix: str) -> None:
    command = waiting(tx, message.channel, message.id)
    if not command or message.edited_at <= command.edited_at or message.not_input or message.author != command.author:
        return
    if not access.role_of(tx, policy, command.binding, message.author):
        queue.cancel(tx, command, access.RELAY, "its author no longer has access")
        return
    if command.origin != "message":
        queue.cancel(tx, command, message.author, "its control was edited. Send it again")
        return
    text = intake.prompt_in(message, prefix)
    if refusal := notices.unreadable(message) or queue.size_refusal(text, message.quoted, message.attachments):
        queue.withdraw(tx, command, message.author, "its edit was refused")
        outbox.reply(tx, command, refusal)
        return
    if intake.control_in(message, prefix) or intake.why_unaddressed(tx, command.binding, message):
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
        receipts.record(tx, Place(channel), message_id, "", receipts.Verdict(Decision.IGNORED, "it was deleted"))
    elif command := waiting(tx, channel, message_id):
        why = "its message was deleted"
        if command.thread != message_id:
            queue.cancel(tx, command, command.author, why)
        else:  # there is no thread left to say it in
            queue.withdraw(tx, command, command.author, why)
            outbox.whisper(tx, Place(channel), command.author, f"#{command.id} was cancelled: {why}.")
