"""Deleting a room's old threads."""

from sqlmodel import col, func, select

from relay.hub import queue
from relay.hub.core import files
from relay.room.messages import latest_version
from relay.store.database import Transaction
from relay.store.tables import Command, RoomMessage

_BATCH = 100


def prune(tx: Transaction, before: float) -> bool:
    """Whole ones, with no unfinished work. Returns whether there may be more."""
    root = func.coalesce(RoomMessage.thread, RoomMessage.id)
    at_work = set(tx.exec(select(Command.thread).where(col(Command.state).in_(queue.UNFINISHED))).all())
    is_old, latest = func.max(RoomMessage.written_at) < before, latest_version(tx)
    old = [each for each in tx.exec(select(root).group_by(root).having(is_old)).all() if str(each) not in at_work]
    for message in tx.exec(select(RoomMessage).where(root.in_(old[:_BATCH]))).all():
        for file_id, _ in message.files:
            files.delete(tx, file_id)
        if message.version < latest:
            tx.delete(message)
        else:  # pages resume from the highest version, which must not go back
            message.text, message.thread, message.files, message.buttons = "This has expired.", None, [], []
    return len(old) > _BATCH
