"""Queries on budgets."""

from relay.store.transaction import Transaction


def any_in(tx: Transaction, channel: str) -> bool:
    """Return whether the channel has a budget. Most have none."""
    return bool(tx.value("SELECT 1 FROM budget WHERE channel = :channel LIMIT 1", channel=channel))


def follow_new_name(tx: Transaction, channel: str, old_name: str, new_name: str) -> None:
    """Keep an agent's budgets with it when its name changes."""
    sql = "UPDATE budget SET agent = :new_name WHERE channel = :channel AND lower(agent) = lower(:old_name)"
    tx.rows(sql, channel=channel, old_name=old_name, new_name=new_name)
