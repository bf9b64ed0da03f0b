"""Queries on the audit log."""

from relay.store.transaction import Transaction


def insert(tx: Transaction, actor: str, action: str, channel: str | None, command_id: int | None, detail: str) -> None:
    """Add an entry at the current time."""
    tx.rows(
        """
        INSERT INTO audit (at, actor, action, channel, command_id, detail)
        VALUES (:now, :actor, :action, :channel, :command_id, :detail)
        """,
        now=tx.now,
        actor=actor,
        action=action,
        channel=channel,
        command_id=command_id,
        detail=detail,
    )
