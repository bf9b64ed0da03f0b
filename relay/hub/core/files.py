"""Stored files. They are in the database, so that a command and what it was sent with last or go together."""

import secrets
from collections.abc import Sequence

from sqlmodel import col, func, select, update

from platforms.base import Attachment, Upload
from relay.common.text import file_name
from relay.errors import CallRefused, RelayError
from relay.protocol.messages import MAX_FILE_BYTES, FileRef
from relay.store.database import Transaction
from relay.store.tables import Command, Content, File

MAX_FILES = 10
_MOST_UNPOSTED_BYTES = 25 * MAX_FILE_BYTES


def put(tx: Transaction, file: FileRef, data: bytes, bridge: str | None = None) -> None:
    if not tx.get(File, file.id):
        tx.add(File(id=file.id, name=file_name(file.name), bridge=bridge, created_at=tx.now))
        tx.flush()
        tx.add(Content(file_id=file.id, data=data))


def read(tx: Transaction, file_id: str) -> Upload:
    if not (content := tx.get(Content, file_id)):
        raise RelayError("The relay has no such file. Send it again.")
    return Upload(tx.get_one(File, file_id).name, content.data)


def size_of(tx: Transaction, file_id: str) -> int:
    return tx.exec(select(func.length(Content.data)).where(Content.file_id == file_id)).first() or 0


def delete(tx: Transaction, file_id: str) -> None:
    for table in (Content, File):
        if row := tx.get(table, file_id):
            tx.delete(row)
            tx.flush()


def check_room_for(tx: Transaction, sender: str) -> None:
    stored = select(func.sum(func.length(Content.data))).join(File).where(File.bridge == sender)
    if (tx.exec(stored).one() or 0) > _MOST_UNPOSTED_BYTES:
        raise CallRefused("too_large", "Too many of this token's files are still waiting to be used or posted.")


def _id_at(place: int) -> str:
    return f"{place:02}{secrets.token_hex(15)}"  # so that they sort as they were sent


def expect(tx: Transaction, command: Command, attachments: Sequence[Attachment]) -> None:
    for place, each in enumerate(attachments):
        tx.add(File(id=_id_at(place), name=each.name, command_id=command.id, source=each.source, created_at=tx.now))


def hand_over(tx: Transaction, sent: File, place: int, command: Command | None) -> File:
    tx.add(
        file := File(id=_id_at(place), name=sent.name, command_id=command.id if command else None, created_at=tx.now)
    )
    tx.flush()
    tx.exec(update(Content).where(col(Content.file_id) == sent.id).values(file_id=file.id))
    delete(tx, sent.id)
    return file


def of(tx: Transaction, command: Command) -> Sequence[File]:
    return tx.exec(select(File).where(File.command_id == command.id).order_by(col(File.id))).all()
