"""Queries on commands."""

from typing import NamedTuple

from sqlalchemy import bindparam
from sqlmodel import col, select

from relay.store.queries.cut_turns import HOLDING_COMMAND
from relay.store.tables import Binding, Channel, Command, Session
from relay.store.transaction import Transaction

_WITH_RELATED_ROWS = (
    select(Command, Binding, Session, Channel)
    .join(Binding, col(Binding.id) == Command.binding_id)
    .join(Session, col(Session.id) == Command.session_id)
    .join(Channel, col(Channel.id) == Command.channel)
    .where(Command.id == bindparam("id"))
)


class NextCommand(NamedTuple):
    id: int
    must_wait: bool  # Its files are still being fetched, or its channel is being caught up.


def load(tx: Transaction, command_id: int) -> Command:
    """Load a command as an ORM object, together with its binding, its session and its channel."""
    row = tx.exec(_WITH_RELATED_ROWS, params={"id": command_id}).one()
    tx.loaded.append(row)
    return row[0]


def count_waiting(tx: Transaction, binding_id: int) -> int:
    """Return how many of the binding's commands its agent has not seen yet."""
    sql = "SELECT count(*) FROM command WHERE binding_id = :binding_id AND state IN ('queued', 'claimed', 'held')"
    return int(tx.value(sql, binding_id=binding_id))


def next_queued(tx: Transaction, session_id: int) -> NextCommand | None:
    """Return the session's earliest queued command whose agent is not paused, and which no cut turn holds back."""
    rows = tx.rows(
        f"""
        SELECT command.id, gate IS NOT NULL OR fetching
        FROM command JOIN binding ON binding.id = binding_id
        WHERE state = 'queued' AND command.session_id = :session_id AND paused_by IS NULL
        AND NOT EXISTS ({HOLDING_COMMAND})
        ORDER BY written_at, source_key, command.id LIMIT 1
        """,
        session_id=session_id,
    )
    return NextCommand(*rows[0]) if rows else None


def active_threads(tx: Transaction, binding_id: int) -> list[str]:
    """Return the thread of each of the binding's claimed or running commands."""
    sql = "SELECT thread FROM command WHERE binding_id = :binding_id AND state IN ('claimed', 'running')"
    return [thread for (thread,) in tx.rows(sql, binding_id=binding_id)]


def id_under_lease(tx: Transaction, session_id: int, fence: int) -> int | None:
    """Return the command whose latest attempt has this lease."""
    sql = "SELECT id FROM command WHERE session_id = :session_id AND fence = :fence"
    command_id: int | None = tx.value(sql, session_id=session_id, fence=fence)
    return command_id


def id_from_message(tx: Transaction, channel: str, message_id: str) -> int | None:
    """Return a command that was made from this message."""
    sql = "SELECT id FROM command WHERE channel = :channel AND message_id = :message_id LIMIT 1"
    command_id: int | None = tx.value(sql, channel=channel, message_id=message_id)
    return command_id
