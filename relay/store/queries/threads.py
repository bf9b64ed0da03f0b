"""Queries on the commands of one thread. They decide which agent a reply is for."""

from typing import NamedTuple

from relay.store.tables import Origin
from relay.store.transaction import Transaction

_CHOOSING_ORIGINS = ", ".join(f"'{origin}'" for origin in Origin if origin.chooses_the_threads_agent)
_FROM_PEOPLE = f"channel = :channel AND thread = :thread AND origin IN ({_CHOOSING_ORIGINS})"


class Visitor(NamedTuple):
    binding_id: int
    session_id: int


def has_commands(tx: Transaction, channel: str, thread: str) -> bool:
    """Return whether any command replies in the thread."""
    sql = "SELECT 1 FROM command WHERE channel = :channel AND thread = :thread LIMIT 1"
    return bool(tx.value(sql, channel=channel, thread=thread))


def bindings_addressed(tx: Transaction, channel: str, thread: str, *, first: bool) -> list[int]:
    """Return the ids of the bindings that a person's first, or else last, message in the thread went to."""
    order = "written_at, id" if first else "written_at DESC, id DESC"
    rows = tx.rows(
        f"""
        SELECT binding_id FROM command WHERE {_FROM_PEOPLE}
        AND source_key = (SELECT source_key FROM command WHERE {_FROM_PEOPLE} ORDER BY {order} LIMIT 1)
        ORDER BY id
        """,
        channel=channel,
        thread=thread,
    )
    return [binding_id for (binding_id,) in rows]


def visitors(tx: Transaction, channel: str, thread: str) -> list[Visitor]:
    """Return each pair of binding and session that has had a command in the thread."""
    sql = "SELECT DISTINCT binding_id, session_id FROM command WHERE channel = :channel AND thread = :thread"
    return [Visitor(*row) for row in tx.rows(sql, channel=channel, thread=thread)]


def was_opened_by_the_bot(tx: Transaction, channel: str, thread: str) -> bool:
    """Return whether the thread begins with one of the bot's posts, or with a control that the bot has answered."""
    sql = """
        SELECT 1 WHERE EXISTS (
            SELECT 1 FROM receipt WHERE channel = :channel AND source_key = :thread AND kind = 'control'
        ) OR EXISTS (
            SELECT 1 FROM post WHERE state = 'sent' AND channel = :channel AND message_id = :thread
        )
    """
    return bool(tx.value(sql, channel=channel, thread=thread))


def had_open_request(tx: Transaction, channel: str, thread: str, at: float) -> bool:
    """Return whether one of the thread's commands was waiting for an answer at that time."""
    sql = """
        SELECT action FROM audit JOIN command ON command.id = command_id
        WHERE command.channel = :channel AND thread = :thread AND action IN ('request', 'request decided') AND at <= :at
        ORDER BY audit.id DESC LIMIT 1
    """
    return bool(tx.value(sql, channel=channel, thread=thread, at=at) == "request")
