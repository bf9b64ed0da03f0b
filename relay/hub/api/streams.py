"""Participants' output."""

import json

from sqlmodel import col, select

from relay.api import participants as api
from relay.common.redact import redact_json
from relay.errors import CallRefused
from relay.hub.admin import retention
from relay.hub.api import participants
from relay.hub.api.callers import Caller
from relay.hub.api.handling import NothingYet, handles, page
from relay.store.database import Transaction
from relay.store.tables import Event, Participant

MOST_KEPT = 10_000


def stored(payload: object) -> str:
    return json.dumps(redact_json(payload), ensure_ascii=False)


@handles(api.PublishEvents)
def publish(caller: Caller, wanted: api.PublishEvents) -> api.Published:
    tx, one = caller.tx, participants.acting(caller, wanted.participant)
    first = one.last_sequence + 1
    for one.last_sequence, event in enumerate(wanted.events, first):
        tx.add(
            Event(
                participant_id=one.id,
                sequence=one.last_sequence,
                kind=event.kind,
                payload=stored(event.payload),
                created_at=tx.now,
            )
        )
    newest = select(Event.sequence).where(Event.participant_id == one.id).order_by(col(Event.sequence).desc())
    if one.last_sequence > MOST_KEPT and (surplus := tx.exec(newest.offset(MOST_KEPT).limit(1)).first()):
        retention.expire_events(tx, one, surplus)
    return api.Published(first=first, last=one.last_sequence)


def events_of(tx: Transaction, one: Participant, after: int, limit: int) -> api.Events:
    if after > one.expired_up_to and not tx.get(Event, (one.id, after)):
        raise CallRefused(
            "cursor_ahead", "The hub has no event at that cursor: it may have been restored. Read from 0."
        )
    query = select(Event).where(Event.participant_id == one.id, Event.sequence > after).order_by(col(Event.sequence))
    found, more = page(tx.exec(query.limit(limit + 1)).all(), limit, lambda event: event.payload)
    return api.Events(
        participant=one.id,
        events=[
            api.Event(
                sequence=each.sequence, kind=each.kind, payload=json.loads(each.payload), created_at=each.created_at
            )
            for each in found
        ],
        cursor=found[-1].sequence if found else max(after, one.expired_up_to),
        gap=after < one.expired_up_to,
        more=more,
    )


@handles(api.ReadEvents)
def read(caller: Caller, wanted: api.ReadEvents) -> api.Events | NothingYet:
    found = events_of(caller.tx, participants.visible(caller, wanted.participant), wanted.after, wanted.limit)
    return found if found.events or found.gap else NothingYet(found)
