"""Stores the files in rooms' messages.

A room keeps its own copies, since the hub deletes a file once it has been used.
"""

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

_UNSENT = "unsent"  # the `source` of a file that no message has claimed yet
_KEEP_UNSENT_SECONDS = 7 * 86400
_LONGEST_SHOWN_PATCH = 20_000


def _id(channel: str, key: str) -> str:
    return "room" + hashlib.sha256(f"{channel} {key}".encode()).hexdigest()[:28]


def _id_of_upload(channel: str, key: str, author: str) -> str:
    """Return an id that no other person's key can lead to."""
    return _id(channel, f"{author} {key}")


def receive(tx: Transaction, channel: str, key: str, upload: Upload, author: str) -> None:
    """Store a file that a person uploads before sending the message that names its key."""
    bindings.require_any(tx, channel)
    forgotten = select(File.id).where(File.source == _UNSENT, File.created_at < tx.now - _KEEP_UNSENT_SECONDS)
    for file_id in tx.exec(forgotten).all():
        files.delete(tx, file_id)
    file_id = _id_of_upload(channel, key, author)
    if not tx.get(File, file_id):
        files.put(tx, FileRef(file_id, upload.name), upload.data)
        tx.get_one(File, file_id).source = _UNSENT


def claim(tx: Transaction, channel: str, keys: Sequence[str], author: str) -> list[list[str]]:
    """Mark uploaded files as belonging to a message, and return the id and name of each."""
    claimed = []
    for key in keys:
        file = tx.get(File, _id_of_upload(channel, key, author))
        if not file:
            raise UsageError("One of the message's files is no longer here. Attach it again.")
        file.source = ""
        claimed.append([file.id, file.name])
    return claimed


def keep(tx: Transaction, channel: str, key: str, upload: Upload) -> list[list[str]]:
    """Store a copy of a file that the bot posts, and return its id and name in the form that `claim` does."""
    file = FileRef(_id(channel, f"post {key}"), upload.name)
    files.put(tx, file, upload.data)
    return [[file.id, file.name]]


def preview(upload: Upload) -> str:
    """Return a small patch as a code block, since a phone has no app to open one with. Return "" for other files."""
    if not upload.name.endswith((".diff", ".patch")) or len(upload.data) > _LONGEST_SHOWN_PATCH:
        return ""
    return notices.fenced(upload.data.decode(errors="replace").removesuffix("\n"), "diff")
