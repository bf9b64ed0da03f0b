"""Queries on what platforms' adapters remember."""

from collections.abc import Mapping

from relay.store.transaction import Transaction


def get(tx: Transaction, platform: str, key: str) -> str | None:
    sql = "SELECT text FROM platform_record WHERE platform = :platform AND key = :key"
    text: str | None = tx.value(sql, platform=platform, key=key)
    return text


def put(tx: Transaction, platform: str, texts: Mapping[str, str], *, for_good: bool) -> None:
    """Store each text in place of any that has its key."""
    for key, text in texts.items():
        tx.rows(
            """
            INSERT INTO platform_record (platform, key, text, stored_at) VALUES (:platform, :key, :text, :stored_at)
            ON CONFLICT (platform, key) DO UPDATE SET text = excluded.text, stored_at = excluded.stored_at
            """,
            platform=platform,
            key=key,
            text=text,
            stored_at=None if for_good else tx.now,
        )


def prune(tx: Transaction, before: float) -> None:
    tx.rows("DELETE FROM platform_record WHERE stored_at < :before", before=before)
