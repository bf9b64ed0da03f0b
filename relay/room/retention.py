"""Deletes the old threads of rooms."""

from sqlmodel import col, func, select

from relay.hub import queue
from relay.hub.core import files
from relay.room.messages import latest_version
from relay.store.database import Transaction
from relay.store.tables import Command, RoomMessage

_BATCH = 100


def prune(tx: Transaction, before: float) -> bool:
    """Delete a batch of the threads whose last message is older than `before`. Return whether there may be more.

    A thread with an unfinished command is kept.
    """
    root = func.coalesce(RoomMessage.thread, RoomMessage.id)
    busy_threads = set(tx.exec(select(Command.thread).where(col(Command.state).in_(queue.UNFINISHED))).all())
    is_old = func.max(RoomMessage.written_at) < before
    latest = latest_version(tx)
    old = [each for each in tx.exec(select(root).group_by(root).having(is_old)).all() if str(each) not in busy_threads]
    for message in tx.exec(select(RoomMessage).where(root.in_(old[:_BATCH]))).all():
        for file_id, _ in message.files:
            files.delete(tx, file_id)
        if message.version < latest:
            tx.delete(message)
        else:  # Pages resume from the highest version, so its row is emptied and not deleted.
            message.text = "This has expired."
            message.thread = None
            message.files = []
            message.buttons = []
    return len(old) > _BATCH
