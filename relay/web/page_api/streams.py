"""The page's view of participants. It shows no note's content, and acknowledges nothing."""

from aiohttp import web
from sqlmodel import col, select

from relay.api.base import MOST_IN_A_PAGE
from relay.api.base import Id as ParticipantId
from relay.api.participants import Events
from relay.errors import CallRefused
from relay.hub.api import notes, participants, streams
from relay.store.database import Transaction
from relay.store.tables import Event, Note, Participant
from relay.web.calls import RELAY, Fields, Id, answer, read

_MOST_PARTICIPANTS, _MOST_DELIVERIES = 200, 50


class _Following(Fields):
    participant: ParticipantId
    after: Id | None = None  # by default, from its latest page


def _everyone(tx: Transaction) -> list[dict[str, object]]:
    latest = tx.exec(select(Participant).order_by(col(Participant.seen_at).desc()).limit(_MOST_PARTICIPANTS)).all()
    return [dict(participants.shown(each)) | {"waiting": notes.count_waiting(tx, each)} for each in latest]


def _output(tx: Transaction, one: Participant, after: int | None) -> Events:
    newest = select(Event.sequence).where(Event.participant_id == one.id).order_by(col(Event.sequence).desc())
    start = tx.exec(newest.offset(MOST_IN_A_PAGE).limit(1)).first() or 0 if after is None else after
    return streams.events_of(tx, one, start, MOST_IN_A_PAGE)


def _of_one(tx: Transaction, wanted: _Following) -> dict[str, object]:
    if not (one := tx.get(Participant, wanted.participant)):
        raise CallRefused("not_found", "There is no such participant any more.")
    its_own = select(Note).where((Note.sender_id == one.id) | (Note.recipient_id == one.id))
    deliveries = [
        dict(notes.receipt_of(note))
        | {
            "sender": tx.get_one(Participant, note.sender_id).name,
            "recipient": tx.get_one(Participant, note.recipient_id).name,
        }
        for note in tx.exec(its_own.order_by(col(Note.id).desc()).limit(_MOST_DELIVERIES)).all()
    ]
    return {"output": _output(tx, one, wanted.after), "deliveries": deliveries}


async def serve(request: web.Request) -> web.Response:
    store = request.app[RELAY].store
    return answer(
        await (store.run(_of_one, await read(request, _Following)) if request.match_info else store.run(_everyone))
    )
