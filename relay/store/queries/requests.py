"""Queries on requests: the approvals, questions and plans that agents wait for."""

from relay.store.transaction import Transaction


def any_is_unsettled(tx: Transaction) -> bool:
    """Return whether any request is open, or has a verdict that its bridge has not yet received."""
    return bool(tx.value("SELECT 1 FROM request WHERE NOT settled LIMIT 1"))


def unsettled_keys(tx: Transaction, command_id: int) -> list[str]:
    """Return the keys of a command's unsettled requests."""
    sql = "SELECT key FROM request WHERE command_id = :command_id AND NOT settled"
    return [key for (key,) in tx.rows(sql, command_id=command_id)]
