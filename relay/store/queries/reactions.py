"""Queries on the reactions that show commands' states."""

from typing import NamedTuple

from relay.store.transaction import Transaction


class DueReaction(NamedTuple):
    command_id: int
    channel: str
    thread: str
    message_id: str | None
    state: str
    shown: str | None
    since: float


def mark_due(tx: Transaction, command_id: int) -> None:
    """Record that the reaction on the command's message is out of date."""
    tx.rows(
        """
        INSERT INTO reaction (command_id, due) VALUES (:command_id, :now)
        ON CONFLICT (command_id) DO UPDATE SET due = excluded.due
        """,
        command_id=command_id,
        now=tx.now,
    )


def due_on(tx: Transaction, platform: str, limit: int) -> list[DueReaction]:
    """Return the platform's reactions that have been out of date for longest."""
    rows = tx.rows(
        """
        SELECT id, channel, thread, message_id, state, shown, due FROM reaction CROSS JOIN command
        WHERE due IS NOT NULL AND id = command_id AND channel LIKE :pattern ORDER BY due LIMIT :limit
        """,
        pattern=f"{platform}:%",
        limit=limit,
    )
    return [DueReaction(*row) for row in rows]


def mark_shown(tx: Transaction, command_id: int, shown: str | None) -> None:
    """Record the reaction that the command's message is being given."""
    tx.rows("UPDATE reaction SET shown = :shown WHERE command_id = :id", id=command_id, shown=shown)


def mark_done(tx: Transaction, command_id: int, due_since: float) -> None:
    """Record that the reaction is up to date, unless it has become due again since it was read."""
    tx.rows("UPDATE reaction SET due = NULL WHERE command_id = :id AND due = :due", id=command_id, due=due_since)
