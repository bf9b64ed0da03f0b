"""Applies the edit or the deletion of a message to its commands. A command that has started no longer changes."""

from sqlmodel import select

from platforms.base import Message, Place
from relay.hub import outbox, queue
from relay.hub.bindings import addressing, bindings
from relay.hub.core import access, audit, files, transcript
from relay.hub.core.access import Policy
from relay.hub.inbound import pastes, reading, talk, thread_controls
from relay.hub.queue import receipts
from relay.store.database import Transaction
from relay.store.tables import Binding, Command, Gate, ReceiptKind


def commands_of(tx: Transaction, channel: str, message_id: str) -> list[Command]:
    return list(tx.exec(select(Command).where(Command.channel == channel, Command.message_id == message_id)))


def waiting(tx: Transaction, channel: str, message_id: str) -> list[Command]:
    """Return the message's commands that have never started. One that a person has retried runs as it did before."""
    receipt = receipts.find(tx, channel, message_id)
    if not (receipt and receipt.command_id):
        return []
    commands = commands_of(tx, channel, pastes.id_of(tx, channel, message_id))
    return [each for each in commands if each.state in queue.WAITING and each.started_at is None]


def edit(tx: Transaction, policy: Policy, message: Message, prefix: str) -> None:
    """Follow a message that was edited, or that catch-up has read again."""
    message = pastes.after_edit(tx, message)
    if len(message.text) <= queue.MAX_MESSAGE_CHARS:
        transcript.follow_edit(tx, message)
    for command in waiting(tx, message.channel, message.id):
        if command.gate is Gate.REREAD and pastes.may_go_on(tx, command):
            command.gate = Gate.CATCH_UP  # The rest of its text may be among the messages that were missed.
        _follow(tx, policy, command, message, prefix)


def _is_still_a_prompt(tx: Transaction, agents: list[Binding], command: Command, message: Message, prefix: str) -> bool:
    """Return whether the edited message is still a prompt for the command's agent."""
    if reading.control_in(agents, message, prefix) or thread_controls.bare_word_in(message, prefix):
        return False
    named = addressing.named_in(agents, message.text)
    is_for_another = named and all(each is not command.binding for each in named)
    return not (is_for_another or talk.why_unaddressed(tx, [command.binding], message))


def _follow(tx: Transaction, policy: Policy, command: Command, message: Message, prefix: str) -> None:
    if message.edited_at <= command.edited_at or message.not_input or message.author != command.author:
        return
    if not access.role_of(tx, policy, command.binding, message.author):
        queue.cancel(tx, command, access.RELAY, "its author no longer has access")
        return
    if not command.origin.follows_edits:
        queue.cancel(tx, command, message.author, "its control was edited. Send it again")
        return
    agents = bindings.present(tx, command.channel)
    message = thread_controls.as_addressed(tx, policy, agents, message, prefix)
    text = reading.text_for(command.binding, message, prefix)
    try:
        queue.check_readable(message)
        may_be_empty = bool(message.quoted_attachments or message.left_out)
        queue.check_size(text, message.quoted, message.attachments, may_be_empty=may_be_empty)
    except queue.NotQueued as refusal:
        queue.withdraw(tx, command, message.author, "its edit was refused")
        outbox.reply(tx, command, str(refusal))
        return
    if not _is_still_a_prompt(tx, agents, command, message, prefix):
        queue.cancel(tx, command, message.author, "after its edit the message is no longer a prompt")
        return
    for file in files.sent_with(tx, command):  # An edit can take a file away, but cannot add one.
        if file.name in command.files and file.name not in message.files:
            files.delete(tx, file.id)
    command.text, command.quoted, command.edited_at = text, message.quoted, message.edited_at
    command.files, command.mentions = list(message.files), list(message.mentions)
    audit.record(tx, message.author, "edited", command.channel, command.id)


def delete(tx: Transaction, channel: str, message_id: str) -> None:
    """Cancel a deleted message's waiting commands. A split paste does not run with one of its pieces missing."""
    if not receipts.find(tx, channel, message_id):
        # The message itself may still be on its way. This receipt keeps it from running.
        receipts.record(tx, Place(channel), message_id, "", receipts.Verdict(ReceiptKind.IGNORED, "it was deleted"))
    commands, paste_id = waiting(tx, channel, message_id), pastes.id_of(tx, channel, message_id)
    transcript.forget(tx, channel, paste_id)
    pastes.forget(tx, channel, paste_id)
    why = "its message was deleted" if paste_id == message_id else "a part of its message was deleted"
    for command in commands:
        if command.thread != message_id:
            queue.cancel(tx, command, command.author, why)
        else:  # The thread is gone too, so the author is told privately.
            queue.withdraw(tx, command, command.author, why)
            notice = f"#{command.id} was cancelled: {why}."
            outbox.whisper(tx, Place(channel), command.author, notice, in_public=notice)
