"""The files in a room's messages. A room keeps copies of its own, since the hub drops a file once it has served."""

import hashlib
from collections.abc import Sequence

from sqlmodel import select

from platforms.base import Upload
from relay.errors import UsageError
from relay.hub.bindings import bindings
from relay.hub.core import files, notices
from relay.protocol.messages import FileRef
from relay.store.database import Transaction
from relay.store.tables import File

_UNSENT = "unsent"  # as its source
_KEEP_UNSENT_SECONDS = 7 * 86400
_LONGEST_SHOWN_PATCH = 20_000


def _id(channel: str, key: str) -> str:
    return "room" + hashlib.sha256(f"{channel} {key}".encode()).hexdigest()[:28]


def receive(tx: Transaction, channel: str, key: str, upload: Upload) -> None:
    """Ahead of the message that will name its key."""
    bindings.require_any(tx, channel)
    forgotten = select(File.id).where(File.source == _UNSENT, File.created_at < tx.now - _KEEP_UNSENT_SECONDS)
    for file_id in tx.exec(forgotten).all():
        files.delete(tx, file_id)
    if not tx.get(File, file_id := _id(channel, key)):
        files.put(tx, FileRef(file_id, upload.name), upload.data)
        tx.get_one(File, file_id).source = _UNSENT


def claim(tx: Transaction, channel: str, keys: Sequence[str]) -> list[list[str]]:
    found = [tx.get(File, _id(channel, key)) for key in keys]
    if not all(found):
        raise UsageError("One of the message's files is no longer here. Attach it again.")
    for file in filter(None, found):
        file.source = ""
    return [[file.id, file.name] for file in filter(None, found)]


def keep(tx: Transaction, channel: str, key: str, upload: Upload) -> list[list[str]]:
    files.put(tx, file := FileRef(_id(channel, f"post {key}"), upload.name), upload.data)
    return [[file.id, file.name]]


def preview(upload: Upload) -> str:
    """A phone has nothing to open a patch with."""
    if not upload.name.endswith((".diff", ".patch")) or len(upload.data) > _LONGEST_SHOWN_PATCH:
        return ""
    return notices.fenced(upload.data.decode(errors="replace").removesuffix("\n"), "diff")
