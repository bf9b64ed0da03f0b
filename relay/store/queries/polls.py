"""Queries that only a bridge's poll needs."""

from relay.store.transaction import Transaction


def anything_besides_commands(tx: Transaction) -> bool:
    """Return whether any bridge has an unsettled request, a call or a watch. Most polls need not look further."""
    exists = tx.value(
        """
        SELECT 1 FROM request WHERE NOT settled
        UNION ALL SELECT 1 FROM bridge_call UNION ALL SELECT 1 FROM followed_turn
        UNION ALL SELECT 1 FROM binding WHERE watching_since IS NOT NULL AND detached_at IS NULL
        LIMIT 1
        """
    )
    return bool(exists)
