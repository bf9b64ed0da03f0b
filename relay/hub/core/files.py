"""Stored files. They are in the database, so that a command and its files are saved and deleted together."""

import secrets
from collections.abc import Sequence

from sqlmodel import col, func, select, update

from platforms.base import Attachment, Upload
from relay.common.text import file_name
from relay.errors import CallRefused, RelayError
from relay.protocol.messages import CONTEXT_FILE, MAX_FILE_BYTES, FileRef
from relay.store.database import Transaction
from relay.store.tables import Command, Content, File

MAX_FILES = 10
_MOST_UNPOSTED_BYTES = 25 * MAX_FILE_BYTES


def put(tx: Transaction, file: FileRef, data: bytes, bridge: str | None = None) -> None:
    """Store a file, unless it is stored already. `bridge` names the bridge or the API caller that sent it."""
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
    """Refuse a bridge or an API caller that already has too many bytes stored."""
    stored = select(func.sum(func.length(Content.data))).join(File).where(File.bridge == sender)
    if (tx.exec(stored).one() or 0) > _MOST_UNPOSTED_BYTES:
        raise CallRefused("too_large", "Too many of this token's files are still waiting to be used or posted.")


def _new_id(position: int) -> str:
    """Return a random id that sorts a message's files in the order in which they were sent."""
    return f"{position:02}{secrets.token_hex(15)}"


def expect(tx: Transaction, command: Command, attachments: Sequence[Attachment]) -> None:
    """Add a row for each attachment. Their contents are fetched from the platform later."""
    for position, each in enumerate(attachments):
        tx.add(File(id=_new_id(position), name=each.name, command_id=command.id, source=each.source, created_at=tx.now))


def add_context(tx: Transaction, command: Command, name: str, *, source: str = "", data: bytes | None = None) -> None:
    """Add a file that is not from the command's author. Without `data`, it is fetched from `source` later."""
    file_id = CONTEXT_FILE + _new_id(len(context_of(tx, command)))
    tx.add(File(id=file_id, name=name, command_id=command.id, source=source, created_at=tx.now))
    tx.flush()
    if data is not None:
        tx.add(Content(file_id=file_id, data=data))


def hand_over(tx: Transaction, uploaded: File, position: int, command: Command | None) -> File:
    """Move an uploaded file's content to a new file that its sender no longer owns, and return the new file."""
    file = File(id=_new_id(position), name=uploaded.name, command_id=command.id if command else None, created_at=tx.now)
    tx.add(file)
    tx.flush()
    tx.exec(update(Content).where(col(Content.file_id) == uploaded.id).values(file_id=file.id))
    delete(tx, uploaded.id)
    return file


def of(tx: Transaction, command: Command) -> Sequence[File]:
    """Return all of the command's files in their order: first its author's, and then those that are context."""
    if not (command.files or tx.value("SELECT 1 FROM file WHERE command_id = :id LIMIT 1", id=command.id)):
        return []
    return tx.exec(select(File).where(File.command_id == command.id).order_by(col(File.id))).all()


def is_context(file: File) -> bool:
    return FileRef(file.id, file.name).is_context


def sent_with(tx: Transaction, command: Command) -> list[File]:
    """Return the files that the command's author sent with it."""
    return [file for file in of(tx, command) if not is_context(file)]


def context_of(tx: Transaction, command: Command) -> list[File]:
    """Return the command's files that come from other messages."""
    return [file for file in of(tx, command) if is_context(file)]
