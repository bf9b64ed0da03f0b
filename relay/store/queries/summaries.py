"""Queries on the channels' project summaries."""

from typing import NamedTuple

from relay.store.transaction import Transaction


class Summary(NamedTuple):
    text: str
    person: str


def of(tx: Transaction, channel: str) -> Summary | None:
    """Return the channel's project summary, and who wrote it."""
    rows = tx.rows("SELECT text, person FROM project_summary WHERE channel = :channel", channel=channel)
    return Summary(*rows[0]) if rows else None
