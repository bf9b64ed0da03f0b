"""Queries on bindings."""

from sqlalchemy import bindparam
from sqlmodel import col, select

from relay.store.tables import Binding, Channel, Session
from relay.store.transaction import Transaction

_ATTACHED_IN = (
    select(Binding, Session, Channel)
    .join(Session, col(Session.id) == Binding.session_id)
    .join(Channel, col(Channel.id) == Binding.channel)
    .where(Binding.channel == bindparam("channel"), col(Binding.detached_at).is_(None), ~col(Binding.thread_only))
    .order_by(col(Binding.id))
)


def load_attached(tx: Transaction, channel: str) -> list[Binding]:
    """Load the channel's attached bindings as ORM objects, together with their sessions and the channel.

    Bindings that only their own threads can reach are left out.
    """
    rows = tx.exec(_ATTACHED_IN, params={"channel": channel}).all()
    tx.loaded += rows
    return [binding for binding, _, _ in rows]


def thread_only_ids(tx: Transaction, channel: str, thread: str, command_id: int = 0) -> list[int]:
    """Return the thread-only bindings that began this thread or have the command with this id, even if detached."""
    rows = tx.rows(
        """
        SELECT binding.id FROM command JOIN binding ON binding.id = binding_id
        WHERE command.id IN (:command_id, (SELECT min(id) FROM command WHERE channel = :channel AND thread = :thread))
        AND binding.channel = :channel AND thread_only
        UNION
        SELECT binding.id FROM thread JOIN binding ON binding.id = binding_id
        WHERE thread.thread = :thread AND binding.channel = :channel AND thread_only
        """,
        channel=channel,
        thread=thread,
        command_id=command_id,
    )
    return [binding_id for (binding_id,) in rows]


def ids_known_to_thread(tx: Transaction, channel: str, thread: str) -> list[int]:
    """Return the bindings that have a row for the thread, such as the one whose arrival opened it."""
    sql = "SELECT id FROM binding JOIN thread ON binding_id = id WHERE channel = :channel AND thread.thread = :thread"
    return [binding_id for (binding_id,) in tx.rows(sql, channel=channel, thread=thread)]
