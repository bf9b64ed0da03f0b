"""What others wrote before a command, so that "fix this" has something to point at. It is never an instruction."""

from collections.abc import Sequence

from sqlmodel import select

from platforms.base import Excerpt, Message
from relay.hub.queue import receipts
from relay.store.database import Transaction
from relay.store.tables import Binding, Command

_MOST_MESSAGES, _MESSAGE_CHARS, _MOST_CHARS = 20, 4_000, 12_000


def _written(excerpt: Excerpt) -> str:
    author = f"@{excerpt.author}" if ":" in excerpt.author else excerpt.author
    return f"{author[:100]} wrote: {excerpt.text[:_MESSAGE_CHARS]}" + "…" * (len(excerpt.text) > _MESSAGE_CHARS)


def bounded(excerpts: Sequence[Excerpt]) -> str:
    """The first, which says what the thread is about, and as many of the latest as fit."""
    first, *rest = [_written(each) for each in excerpts if each.text.strip()] or [""]
    kept = rest[-(_MOST_MESSAGES - 1) :]
    while len(first) + sum(map(len, kept)) > _MOST_CHARS:
        del kept[0]
    gap = [f"({len(rest) - len(kept)} left out)"] * (len(kept) < len(rest))
    return "\n".join([first, *gap, *kept])


def quoted_by(tx: Transaction, binding: Binding, message: Message) -> str:
    if not (binding.brings_context and message.replies_to):
        return ""
    receipt = receipts.find(tx, message.channel, message.replies_to.id)
    return "" if receipt and receipt.command_id else bounded([message.replies_to])


def wants_thread(tx: Transaction, binding: Binding, message: Message) -> bool:
    if not (binding.brings_context and message.thread and message.mentions_bot):
        return False
    earlier = select(Command.id).where(Command.channel == message.channel, Command.thread == message.thread)
    return tx.exec(earlier).first() is None
