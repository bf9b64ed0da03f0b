"""Checks that a remote bridge touches only its own work. Another bridge's work is reported as not found."""

from relay.errors import CallRefused
from relay.hub.core import files
from relay.protocol.messages import (
    Afterwards,
    Asked,
    CallResult,
    FileRef,
    Remark,
    Report,
    Start,
    Waiting,
    Watch,
    Withdrawn,
)
from relay.store.database import Transaction
from relay.store.queries import sessions
from relay.store.tables import Command, File, PendingCall, Request


def _require(holds: object, what: str) -> None:
    if not holds:
        raise CallRefused("not_found", f"This bridge has no such {what}.")


def _owns(tx: Transaction, bridge: str, session_id: int) -> bool:
    return sessions.is_on_bridge(tx, session_id, bridge)


def _owns_command(tx: Transaction, bridge: str, command_id: int | None) -> bool:
    return bool(command_id and (command := tx.get(Command, command_id)) and command.session.bridge == bridge)


def _check_sent(tx: Transaction, bridge: str, sent: FileRef | None) -> None:
    """Check that the bridge uploaded this file. If the file is gone, it has been posted and this is a repeat."""
    if sent and (file := tx.get(File, sent.id)):
        _require(file.bridge == bridge, "file")


def check(tx: Transaction, bridge: str, subject: object) -> None:
    """Raise unless everything that the request names belongs to the bridge."""
    match subject:
        case Start(lease=lease):
            _require(_owns(tx, bridge, lease.session), "command")
        case Report(lease=lease, event=event):
            _require(_owns(tx, bridge, lease.session), "command")
            if isinstance(event, Afterwards | Asked):
                _require(_owns_command(tx, bridge, event.command), "command")
            if isinstance(event, Waiting) and event.command:
                _require(_owns_command(tx, bridge, event.command), "command")
            if isinstance(event, Withdrawn | Asked) and (request := tx.get(Request, event.key)):
                _require(_owns_command(tx, bridge, request.command_id), "request")
            if isinstance(event, Remark):
                _check_sent(tx, bridge, event.file)
        case CallResult() if call := tx.get(PendingCall, subject.call):
            _require(call.bridge == bridge, "call")
            _check_sent(tx, bridge, subject.file)
        case Watch(session=session):
            _require(_owns(tx, bridge, session), "session")
        case str():  # This is the id of a file to download.
            _require((file := tx.get(File, subject)) and _owns_command(tx, bridge, file.command_id), "file")
        case FileRef():
            _check_sent(tx, bridge, subject)
            files.check_room_for(tx, bridge)
