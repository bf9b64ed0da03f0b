"""Handles the notes that participants send each other. Only a note's sender and its recipient can see it."""

import json
import secrets

from sqlmodel import col, func, select

from relay.api import participants as api
from relay.errors import CallRefused, Conflict
from relay.hub.api import participants, streams
from relay.hub.api.callers import Caller, not_found
from relay.hub.api.handling import NothingYet, handles, take_page
from relay.store.database import Transaction
from relay.store.tables import Note, Participant

MAX_UNACKNOWLEDGED = 1_000
_IS_WAITING = col(Note.acknowledged_at).is_(None)


def receipt_of(note: Note) -> api.Receipt:
    return api.Receipt(
        id=note.key,
        sender=note.sender_id,
        recipient=note.recipient_id,
        state="stored" if note.acknowledged_at is None else "acknowledged",
        created_at=note.created_at,
        acknowledged_at=note.acknowledged_at,
    )


def count_waiting(tx: Transaction, participant: Participant) -> int:
    """Return how many notes a participant has not acknowledged."""
    return tx.exec(select(func.count()).where(Note.recipient_id == participant.id, _IS_WAITING)).one()


def _find_note(tx: Transaction, key: str, recipient: Participant | None = None) -> Note:
    """Return the note with this public id, or refuse the call. With `recipient`, it must be addressed to them."""
    note = tx.exec(select(Note).where(Note.key == key)).first()
    if not note or (recipient and note.recipient_id != recipient.id):
        raise not_found("note")
    return note


@handles(api.SendNote)
def send(caller: Caller, request: api.SendNote) -> api.Receipt:
    tx = caller.tx
    sender = participants.act_as(caller, request.participant)
    recipient = participants.get_visible(caller, request.to)
    if recipient.has_left:
        raise Conflict(f"{recipient.name} has left, and takes no notes.")
    if count_waiting(tx, recipient) >= MAX_UNACKNOWLEDGED:
        message = f"{recipient.name} has {MAX_UNACKNOWLEDGED:,} unacknowledged notes. Try later."
        raise CallRefused("inbox_full", message)
    note = Note(
        key=f"n_{secrets.token_hex(10)}",
        sender_id=sender.id,
        recipient_id=recipient.id,
        payload=streams.masked_json(request.payload),
        created_at=tx.now,
    )
    tx.add(note)
    tx.flush()
    return receipt_of(note)


def inbox_of(caller: Caller, participant: Participant, after: int, limit: int) -> api.Inbox:
    """Return a page of a participant's unacknowledged notes. `after` is a note's row id."""
    tx = caller.tx

    def describe(note: Note) -> api.Note:
        sender = participants.describe(tx, tx.get_one(Participant, note.sender_id), caller.open_sessions)
        return api.Note(id=note.key, sender=sender, payload=json.loads(note.payload), created_at=note.created_at)

    query = select(Note).where(Note.recipient_id == participant.id, _IS_WAITING, Note.id > after).order_by(col(Note.id))
    found, more = take_page(tx.exec(query.limit(limit + 1)).all(), limit, lambda note: note.payload)
    return api.Inbox(notes=[describe(note) for note in found], more=more)


@handles(api.ReadInbox)
def read_inbox(caller: Caller, request: api.ReadInbox) -> api.Inbox | NothingYet:
    participant = participants.get_own(caller, request.participant)
    after = _find_note(caller.tx, request.after, participant).id if request.after else 0
    inbox = inbox_of(caller, participant, after, request.limit)
    return inbox if inbox.notes else NothingYet(inbox)


@handles(api.Acknowledge)
def acknowledge(caller: Caller, request: api.Acknowledge) -> api.Receipts:
    participant = participants.act_as(caller, request.participant)
    notes = [_find_note(caller.tx, key, participant) for key in request.notes]
    for note in notes:
        note.acknowledged_at = note.acknowledged_at or caller.tx.now
    return api.Receipts(receipts=[receipt_of(note) for note in notes])


@handles(api.GetReceipt)
def receipt(caller: Caller, request: api.GetReceipt) -> api.Receipt:
    note = _find_note(caller.tx, request.note)
    sender = caller.tx.get_one(Participant, note.sender_id)
    recipient = caller.tx.get_one(Participant, note.recipient_id)
    if not (participants.is_own(caller, sender) or participants.is_own(caller, recipient)):
        raise not_found("note")
    return receipt_of(note)
