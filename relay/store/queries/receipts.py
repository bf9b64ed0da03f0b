"""Queries on receipts, which record what was decided about each input."""

from typing import NamedTuple

from relay.store.tables import ReceiptKind
from relay.store.transaction import Transaction


class StoredReceipt(NamedTuple):
    kind: ReceiptKind
    reason: str
    command_id: int | None
    decided_at: float


def find(tx: Transaction, channel: str, source_key: str) -> StoredReceipt | None:
    """Return the receipt for a message, a slash command or a click."""
    rows = tx.rows(
        "SELECT kind, reason, command_id, decided_at FROM receipt WHERE channel = :channel AND source_key = :key",
        channel=channel,
        key=source_key,
    )
    if not rows:
        return None
    kind, reason, command_id, decided_at = rows[0]
    return StoredReceipt(ReceiptKind(kind), reason, command_id, decided_at)


def insert(
    tx: Transaction,
    *,
    channel: str,
    source_key: str,
    author: str,
    kind: ReceiptKind,
    reason: str,
    command_id: int | None,
    is_told: bool,
) -> None:
    """Add a receipt. `is_told` says that its author is being sent a notice of the refusal."""
    tx.rows(
        """
        INSERT INTO receipt (channel, source_key, author, kind, reason, command_id, decided_at, told_at)
        VALUES (:channel, :source_key, :author, :kind, :reason, :command_id, :now, :told_at)
        """,
        channel=channel,
        source_key=source_key,
        author=author,
        kind=kind,
        reason=reason,
        command_id=command_id,
        now=tx.now,
        told_at=tx.now if is_told else None,
    )


def delete(tx: Transaction, channel: str, source_key: str) -> None:
    """Delete a receipt, so that its input can be decided again."""
    tx.rows("DELETE FROM receipt WHERE channel = :channel AND source_key = :key", channel=channel, key=source_key)


def was_told_since(tx: Transaction, author: str, since: float) -> bool:
    """Return whether the person has been sent a notice of a refusal since that time."""
    sql = "SELECT 1 FROM receipt WHERE author = :author AND told_at > :since LIMIT 1"
    return bool(tx.value(sql, author=author, since=since))


def refused_of(tx: Transaction, channel: str, author: str, since: float, *, or_key: str) -> list[str]:
    """Return the keys of a person's refused inputs, newest first: those since that time, and `or_key` at any age.

    Only the channel's last 40 inputs are searched, so that a busy channel does not make this slow.
    """
    rows = tx.rows(
        """
        SELECT source_key, decided_at FROM (
            SELECT source_key, decided_at, author, kind FROM receipt
            WHERE channel = :channel AND decided_at > :since ORDER BY decided_at DESC LIMIT 40
        ) AS latest WHERE author = :author AND kind = 'refused'
        UNION ALL
        SELECT source_key, decided_at FROM receipt
        WHERE channel = :channel AND source_key = :key AND author = :author AND kind = 'refused'
        ORDER BY decided_at DESC
        """,
        channel=channel,
        author=author,
        since=since,
        key=or_key,
    )
    return [source_key for source_key, _ in rows]
