"""Show the API's participants to the operator. This reveals no note's content, and acknowledges nothing."""

from sqlmodel import col, select

from relay.api.base import MOST_IN_A_PAGE
from relay.api.participants import Events
from relay.errors import CallRefused
from relay.hub.api import notes, participants, streams
from relay.store.database import Transaction
from relay.store.tables import Event, Note, Participant

_MAX_PARTICIPANTS = 200
_MAX_DELIVERIES = 50


def list_participants(tx: Transaction) -> list[dict[str, object]]:
    """Return the most recently seen participants, each with the number of notes that wait for it."""
    latest = tx.exec(select(Participant).order_by(col(Participant.seen_at).desc()).limit(_MAX_PARTICIPANTS)).all()
    return [dict(participants.describe(each)) | {"waiting": notes.count_waiting(tx, each)} for each in latest]


def show_participant(tx: Transaction, participant_id: str, after: int | None) -> dict[str, object]:
    """Return a participant's events and its latest deliveries. With no `after`, the events are its latest page."""
    participant = tx.get(Participant, participant_id)
    if not participant:
        raise CallRefused("not_found", "There is no such participant any more.")
    sent_or_received = select(Note).where((Note.sender_id == participant.id) | (Note.recipient_id == participant.id))
    latest_notes = tx.exec(sent_or_received.order_by(col(Note.id).desc()).limit(_MAX_DELIVERIES)).all()
    return {"output": _events(tx, participant, after), "deliveries": [_delivery(tx, note) for note in latest_notes]}


def _events(tx: Transaction, participant: Participant, after: int | None) -> Events:
    if after is None:
        sequences = select(Event.sequence).where(Event.participant_id == participant.id)
        newest_first = sequences.order_by(col(Event.sequence).desc())
        after = tx.exec(newest_first.offset(MOST_IN_A_PAGE).limit(1)).first() or 0
    return streams.events_of(tx, participant, after, MOST_IN_A_PAGE)


def _delivery(tx: Transaction, note: Note) -> dict[str, object]:
    sender = tx.get_one(Participant, note.sender_id)
    recipient = tx.get_one(Participant, note.recipient_id)
    return dict(notes.receipt_of(note)) | {"sender": sender.name, "recipient": recipient.name}
