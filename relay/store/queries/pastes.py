"""Queries on the pieces of split pastes."""

from collections.abc import Sequence

from sqlmodel import col, select

from platforms.base import Message
from relay.store.tables import PastePiece
from relay.store.transaction import Transaction

_KEPT_SECONDS = 86400


def id_beside(tx: Transaction, message: Message, *, seconds_before: float, seconds_after: float) -> str | None:
    """Return the paste that has a full piece just before the message, or any piece just after it."""
    paste_id: str | None = tx.value(
        """
        SELECT paste_id FROM paste_piece
        WHERE channel = :channel AND author = :author AND thread = :thread AND written_at BETWEEN :since AND :until
            AND (is_full OR written_at > :written_at)
        ORDER BY written_at DESC LIMIT 1
        """,
        channel=message.channel,
        author=message.author,
        thread=message.thread or "",
        written_at=message.written_at,
        since=message.written_at - seconds_before,
        until=message.written_at + seconds_after,
    )
    return paste_id


def pieces_of(tx: Transaction, channel: str, paste_id: str) -> Sequence[PastePiece]:
    """Return a paste's pieces in the order in which they were written."""
    query = select(PastePiece).filter_by(channel=channel, paste_id=paste_id)
    return tx.exec(query.order_by(col(PastePiece.written_at), col(PastePiece.message_id))).all()


def prune(tx: Transaction, before: float) -> None:
    """Delete the pieces that are a day old, unless their command still waits."""
    tx.rows(
        """
        DELETE FROM paste_piece WHERE stored_at < :before AND NOT EXISTS (
            SELECT 1 FROM command WHERE command.channel = paste_piece.channel AND command.message_id = paste_id
            AND state IN ('queued', 'claimed', 'held')
        )
        """,
        before=max(before, tx.now - _KEPT_SECONDS),
    )
