"""Queries on budgets."""

from relay.store.transaction import Transaction


def any_in(tx: Transaction, channel: str) -> bool:
    """Return whether the channel has a budget. Most have none."""
    return bool(tx.value("SELECT 1 FROM budget WHERE channel = :channel LIMIT 1", channel=channel))
