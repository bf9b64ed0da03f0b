"""Collects what others wrote before a command, so that "fix this" has something to point at.

This context is quoted to the agent, and is never an instruction.
"""

from collections.abc import Sequence

from sqlmodel import select

from platforms.base import Excerpt, Message
from relay.config.addresses import is_id
from relay.hub.queue import receipts
from relay.store.database import Transaction
from relay.store.queries import threads
from relay.store.tables import Binding, Command

_MOST_MESSAGES = 20
_MOST_CHARS = 12_000
_MESSAGE_CHARS = 4_000
_AUTHOR_CHARS = 300


def _quotation(excerpt: Excerpt) -> str:
    author = f"@{excerpt.author}" if is_id(excerpt.author) else excerpt.author
    text = excerpt.text
    if len(text) > _MESSAGE_CHARS:
        text = text[:_MESSAGE_CHARS] + "…"
    return f"{author[:_AUTHOR_CHARS]} wrote: {text}"


def bounded(excerpts: Sequence[Excerpt]) -> str:
    """Quote the first message, which says what the thread is about, and as many of the latest ones as fit."""
    quotations = [_quotation(each) for each in excerpts if each.text.strip()]
    if not quotations:
        return ""
    first, *rest = quotations
    kept = rest[-(_MOST_MESSAGES - 1) :]
    while len(first) + sum(map(len, kept)) > _MOST_CHARS:
        del kept[0]
    if len(kept) < len(rest):
        kept.insert(0, f"({len(rest) - len(kept)} left out)")
    return "\n".join([first, *kept])


def quoted_by(tx: Transaction, binding: Binding, message: Message) -> str:
    """Quote the message that this one replies to, unless that was a command, which the agent has seen."""
    if not (binding.brings_context and message.replies_to):
        return ""
    receipt = receipts.find(tx, message.channel, message.replies_to.id)
    return "" if receipt and receipt.command_id else bounded([message.replies_to])


def wants_thread(tx: Transaction, binding: Binding, message: Message) -> bool:
    """Return whether the message brings the agent into a thread that has had no command so far."""
    if not (binding.brings_context and message.thread and message.mentions_bot):
        return False
    return not threads.has_commands(tx, message.channel, message.thread)


def joins_thread(tx: Transaction, command: Command, message: Message) -> bool:
    """Return whether the command's message brings its agent into a thread that has had no other command."""
    if not (command.binding.brings_context and message.thread and message.mentions_bot):
        return False
    others = select(Command.id).where(
        Command.channel == command.channel, Command.thread == command.thread, Command.source_key != command.source_key
    )
    return tx.exec(others.limit(1)).first() is None
