"""Queries on why a command is not going on. A wait lasts until the command's state changes."""

from typing import NamedTuple

from relay.store.transaction import Transaction


class Wait(NamedTuple):
    reason: str = ""
    behind: int | None = None
    until: float | None = None


def of(tx: Transaction, command_id: int) -> Wait:
    """Return the command's wait, which is empty if it has none."""
    rows = tx.rows("SELECT reason, behind, until FROM command_wait WHERE command_id = :id", id=command_id)
    return Wait(*rows[0]) if rows else Wait()


def save(tx: Transaction, command_id: int, wait: Wait) -> None:
    """Store the command's wait, in place of any that it had."""
    tx.rows(
        """
        INSERT INTO command_wait (command_id, reason, behind, until) VALUES (:id, :reason, :behind, :until)
        ON CONFLICT (command_id) DO UPDATE SET
            reason = excluded.reason, behind = excluded.behind, until = excluded.until
        """,
        id=command_id,
        reason=wait.reason,
        behind=wait.behind,
        until=wait.until,
    )


def delete(tx: Transaction, command_id: int) -> None:
    """End the command's wait."""
    tx.rows("DELETE FROM command_wait WHERE command_id = :id", id=command_id)
