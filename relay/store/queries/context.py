"""Queries on what a command shows its agent besides its own text."""

from relay.store.tables import CommandContext
from relay.store.transaction import Transaction


def of(tx: Transaction, command_id: int) -> CommandContext | None:
    """Return the command's context. Most commands have none, and plain SQL finds that out fastest."""
    exists = tx.value("SELECT 1 FROM command_context WHERE command_id = :id", id=command_id)
    return tx.get(CommandContext, command_id) if exists else None
