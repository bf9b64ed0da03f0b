"""Show the API's participants to the operator. This reveals no note's content, and acknowledges nothing."""

from sqlmodel import col, func, select

from relay.errors import CallRefused
from relay.hub.api import notes, participants, streams
from relay.store.database import Transaction
from relay.store.tables import Event, Note, Participant

MAX_SHOWN_CHARS = 8 * 2**20
# relay/web/page/console/streams.js names the next two limits when it reaches them.
_MAX_PARTICIPANTS = 200
_MAX_DELIVERIES = 50
_EVENTS_IN_A_PAGE = 2_000


def list_participants(tx: Transaction, open_sessions: set[int]) -> list[dict[str, object]]:
    """Return the most recently seen participants. They are in order of name, so that the list keeps still."""
    latest = tx.exec(select(Participant).order_by(col(Participant.seen_at).desc()).limit(_MAX_PARTICIPANTS)).all()
    shared = _shared_names(tx)
    in_order = sorted(latest, key=lambda each: (each.has_left, each.name, each.client_key, each.id))
    return [_describe(tx, each, shared, open_sessions) for each in in_order]


def _shared_names(tx: Transaction) -> set[str]:
    return set(tx.exec(select(Participant.name).group_by(Participant.name).having(func.count() > 1)))


def _describe(
    tx: Transaction, participant: Participant, shared: set[str], open_sessions: set[int]
) -> dict[str, object]:
    return dict(participants.describe(tx, participant, open_sessions)) | {
        "label": _label(participant, shared),
        "waiting": notes.count_waiting(tx, participant),
        # An attached agent sends no heartbeat, so its silence means nothing.
        "silent_for": max(tx.now - participant.seen_at, 0) if participant.client_key else None,
    }


def _label(participant: Participant, shared: set[str]) -> str:
    """Return a name that tells the participant from the others. One that chose no name has its token's."""
    needs_its_key = participant.name in shared or participant.name == participant.caller
    if needs_its_key and participant.client_key not in ("", participant.name):
        return f"{participant.name} ({participant.client_key})"
    return participant.name


def show_participant(tx: Transaction, participant_id: str, after: int | None) -> dict[str, object]:
    """Return a page of a participant's events, and its latest deliveries. With no `after`, begin at its first event.

    If its output is too large for a browser, begin later, and say so with `is_cut`.
    """
    participant = tx.get(Participant, participant_id)
    if not participant:
        raise CallRefused("not_found", "There is no such participant any more.")
    left_out = _last_that_does_not_fit(tx, participant) if after is None else 0
    sent_or_received = select(Note).where((Note.sender_id == participant.id) | (Note.recipient_id == participant.id))
    latest_notes = tx.exec(sent_or_received.order_by(col(Note.id).desc()).limit(_MAX_DELIVERIES)).all()
    shared = _shared_names(tx)
    return {
        "label": _label(participant, shared),
        "output": streams.events_of(tx, participant, after or left_out, _EVENTS_IN_A_PAGE),
        "is_cut": left_out > 0,
        "deliveries": [_delivery(tx, note, shared) for note in latest_notes],
    }


def _last_that_does_not_fit(tx: Transaction, participant: Participant) -> int:
    """Return the number of the newest event that must be left out, or 0 if all of them fit."""
    sizes = select(Event.sequence, func.length(Event.payload)).where(Event.participant_id == participant.id)
    total = 0
    for sequence, size in tx.exec(sizes.order_by(col(Event.sequence).desc())).all():
        total += size
        if total > MAX_SHOWN_CHARS:
            return sequence
    return 0


def _delivery(tx: Transaction, note: Note, shared: set[str]) -> dict[str, object]:
    sender = tx.get_one(Participant, note.sender_id)
    recipient = tx.get_one(Participant, note.recipient_id)
    return dict(notes.receipt_of(note)) | {"sender": _label(sender, shared), "recipient": _label(recipient, shared)}
