"""Joining and leaving, and who can see whom."""

import secrets

from sqlalchemy import ColumnElement
from sqlmodel import col, func, select

from relay.api import participants as api
from relay.errors import Conflict
from relay.hub.api.callers import Caller, not_found
from relay.hub.api.handling import handles, page
from relay.hub.bindings import bindings
from relay.hub.core import audit
from relay.store.database import Topic, Transaction
from relay.store.tables import Binding, Participant, Token

MOST_OF_A_TOKEN = 1_000


def shown(one: Participant) -> api.Participant:
    token = "" if one.binding_id else one.caller
    return api.Participant(
        id=one.id, name=one.name, token=token, person=one.person, seen_at=one.seen_at, has_left=one.has_left
    )


def _is_visible(caller: Caller) -> ColumnElement[bool]:
    tx, channels = caller.tx, set(caller.channels)
    tokens = [
        each.name
        for each in tx.exec(select(Token))
        if channels & set(each.channels) or (caller.token and each.person == caller.person)
    ]
    agents = [each.id for channel in channels for each in bindings.attached_in(tx, channel)]
    return col(Participant.caller).in_([caller.id, *tokens]) | col(Participant.binding_id).in_(agents)


def visible(caller: Caller, participant_id: str) -> Participant:
    if not (
        found := caller.tx.exec(
            select(Participant).where(Participant.id == participant_id, _is_visible(caller))
        ).first()
    ):
        raise not_found("participant in sight")
    return found


def is_own(caller: Caller, one: Participant) -> bool:
    return one.caller == caller.id or bool(caller.turn and caller.turn.binding.participant_id == one.id)


def own(caller: Caller, participant_id: str) -> Participant:
    if not (found := caller.tx.get(Participant, participant_id)) or not is_own(caller, found):
        raise not_found("participant")
    return found


def acting(caller: Caller, participant_id: str) -> Participant:
    if (one := own(caller, participant_id)).has_left:
        raise Conflict("That participant has left. Join again with its client key.")
    one.seen_at = caller.tx.now
    caller.tx.wake(Topic.VIEWS)
    return one


def _add(
    tx: Transaction, caller_id: str, client_key: str, name: str, person: str, binding_id: int | None
) -> Participant:
    one = Participant(
        id=f"p_{secrets.token_hex(8)}",
        caller=caller_id,
        client_key=client_key,
        binding_id=binding_id,
        name=name,
        person=person,
        seen_at=tx.now,
    )
    tx.add(one)
    tx.flush()
    return one


def _enlist(tx: Transaction, binding: Binding) -> None:
    if not binding.participant_id:
        binding.participant_id = _add(tx, f"@{binding.id}", "", binding.name, binding.owner, binding.id).id
    tx.get_one(Participant, binding.participant_id).name = binding.name


@handles(api.Join)
def join(caller: Caller, wanted: api.Join | api.Syncing) -> api.Participant:
    tx = caller.tx
    one = tx.exec(select(Participant).filter_by(caller=caller.id, client_key=wanted.client_key)).first()
    if not one or one.has_left:
        present = select(func.count()).where(Participant.caller == caller.id, ~col(Participant.has_left))
        if tx.exec(present).one() >= MOST_OF_A_TOKEN:
            raise Conflict(f"A token may have {MOST_OF_A_TOKEN:,} participants. Let some leave.")
        binding_id = caller.turn.binding_id if caller.turn else None
        one = one or _add(tx, caller.id, wanted.client_key, caller.name, caller.person, binding_id)
        audit.record(tx, caller.actor, "joined", None, detail=one.id)
    one.name, one.has_left = wanted.name or one.name, False
    return shown(acting(caller, one.id))


@handles(api.Heartbeat)
def heartbeat(caller: Caller, wanted: api.Heartbeat) -> api.Participant:
    return shown(acting(caller, wanted.participant))


@handles(api.Leave)
def leave(caller: Caller, wanted: api.Leave) -> api.Participant:
    if not (one := own(caller, wanted.participant)).client_key:
        raise Conflict("A bound agent leaves by being detached.")
    if not one.has_left:
        acting(caller, one.id).has_left = True
        audit.record(caller.tx, caller.actor, "left", None, detail=one.id)
    return shown(one)


@handles(api.Discover)
def discover(caller: Caller, wanted: api.Discover) -> api.Participants:
    """A bound agent becomes a participant once somebody looks for it."""
    for binding in [each for channel in caller.channels for each in bindings.attached_in(caller.tx, channel)]:
        _enlist(caller.tx, binding)
    query = select(Participant).where(_is_visible(caller), Participant.id > (wanted.after or ""))
    found, more = page(caller.tx.exec(query.order_by(Participant.id).limit(wanted.limit + 1)).all(), wanted.limit)
    return api.Participants(participants=list(map(shown, found)), more=more)
