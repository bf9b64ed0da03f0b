"""Queries on the decisions that a channel has recorded."""

from typing import NamedTuple

from relay.store.transaction import Transaction


class StandingDecision(NamedTuple):
    id: int
    text: str
    person: str
    agent: str  # This is empty if the person made the decision.
    command_id: int | None


def standing(tx: Transaction, channel: str) -> list[StandingDecision]:
    """Return the channel's decisions that have not been revoked, oldest first."""
    rows = tx.rows(
        """
        SELECT id, text, person, agent, command_id FROM decided
        WHERE channel = :channel AND revoked_at IS NULL ORDER BY id
        """,
        channel=channel,
    )
    return [StandingDecision(*row) for row in rows]
