"""Links a prompt to the refused message that it repeats, so that what that message showed is not lost.

Nothing of a refused message is stored. The key of its refusal's post records that it showed something.
"""

from sqlmodel import select

from platforms.base import Message
from relay.hub import outbox
from relay.hub.inbound import reading
from relay.store.database import Transaction
from relay.store.queries import receipts as receipt_queries
from relay.store.tables import Command, CommandContext

_RECENT_SECONDS = 3600


def _key(channel: str, message_id: str) -> str:
    return f"not-run-{channel}-{message_id}"


def refuse(tx: Transaction, message: Message, label: str, reason: str) -> None:
    """Say in the message's thread why it did not run."""
    key = _key(message.channel, message.id) if message.replies_to or reading.shows_something(message) else None
    outbox.say(tx, reading.reply_place(message), label, reason, once=key)


def was_refused(tx: Transaction, channel: str, message_id: str) -> bool:
    """Return whether this message showed something, and did not run."""
    return outbox.first_part(tx, _key(channel, message_id)) is not None


def refused_before(tx: Transaction, command: Command) -> str | None:
    """Return the id of the author's refused message in this thread, unless an earlier prompt has brought it.

    That message either began the thread, or is recent.
    """
    if not command.thread or command.thread == command.source_key:
        return None
    since = tx.now - _RECENT_SECONDS
    for message_id in receipt_queries.refused_of(tx, command.channel, command.author, since, or_key=command.thread):
        refusal = outbox.first_part(tx, _key(command.channel, message_id))
        if refusal and refusal.thread == command.thread:
            return None if _was_brought(tx, command, message_id) else message_id
    return None


def _was_brought(tx: Transaction, command: Command, message_id: str) -> bool:
    earlier = select(Command.id).filter_by(channel=command.channel, thread=command.thread, author=command.author)
    earlier = earlier.join(CommandContext).where(
        CommandContext.subject_id == message_id, Command.source_key != command.source_key
    )
    return tx.exec(earlier.limit(1)).first() is not None
