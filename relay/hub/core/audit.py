"""The record of who did what. It holds no message text and no session reference."""

from sqlmodel import col, select

from relay.store.database import Topic, Transaction
from relay.store.tables import Audit


def record(
    tx: Transaction, actor: str, action: str, channel: str | None, command_id: int | None = None, detail: str = ""
) -> None:
    tx.insert(Audit, at=tx.now, actor=actor, action=str(action), channel=channel, command_id=command_id, detail=detail)
    tx.wake(Topic.VIEWS)


def latest(tx: Transaction, limit: int | None = None, command_id: int | None = None) -> list[Audit]:
    """Oldest first."""
    query = select(Audit).order_by(col(Audit.id).desc()).limit(limit)
    return list(reversed(tx.exec(query.where(Audit.command_id == command_id) if command_id else query).all()))
