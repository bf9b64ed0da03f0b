"""Handles joining and leaving as a participant, and decides which participants a caller can see."""

import secrets
from collections.abc import Collection

from sqlalchemy import ColumnElement
from sqlmodel import col, func, select

from relay.api import participants as api
from relay.errors import Conflict
from relay.hub import queue
from relay.hub.api.callers import Caller, not_found
from relay.hub.api.handling import handles, take_page
from relay.hub.bindings import bindings
from relay.hub.core import audit
from relay.hub.queue import presence
from relay.store.database import Topic, Transaction
from relay.store.tables import Binding, OpenTerminal, Participant, State, Thread, Token

MAX_PER_TOKEN = 1_000
_PRESENT_SECONDS = 60


def _is_open(tx: Transaction, binding: Binding, open_sessions: Collection[int]) -> bool:
    """Return whether a bridge or a terminal has the agent's session, or that of one of its threads, open."""
    session = binding.session
    if binding.detached_at is not None or presence.absent(tx, session):
        return False
    of_threads = select(Thread.session_id).where(
        Thread.binding_id == binding.id, col(Thread.session_id).in_(open_sessions)
    )
    return bool(
        session.id in open_sessions
        or tx.exec(of_threads).first()
        or queue.count_of(tx, binding, [State.RUNNING])
        or tx.get(OpenTerminal, (session.bridge, session.runtime, session.reference or ""))
    )


def describe(tx: Transaction, participant: Participant, open_sessions: Collection[int]) -> api.Participant:
    binding = tx.get(Binding, participant.binding_id) if participant.binding_id else None
    is_present = _is_open(tx, binding, open_sessions) if binding else tx.now - participant.seen_at < _PRESENT_SECONDS
    token = "" if participant.binding_id else participant.caller
    return api.Participant(
        id=participant.id,
        name=participant.name,
        token=token,
        person=participant.person,
        seen_at=participant.seen_at,
        has_left=participant.has_left,
        owner=binding.owner if binding else "",
        is_present=is_present and not participant.has_left,
    )


def _visible_to(caller: Caller) -> ColumnElement[bool]:
    """Return the SQL condition for the participants that a caller can see.

    Those are its own, those of tokens and agents that share a channel with it, and, if the caller is a token, those
    of the same person's other tokens.
    """
    tx = caller.tx
    channels = set(caller.channels)
    tokens = [
        each.name
        for each in tx.exec(select(Token))
        if channels & set(each.channels) or (caller.token and each.person == caller.person)
    ]
    agents = [each.id for channel in channels for each in bindings.attached_in(tx, channel)]
    return col(Participant.caller).in_([caller.id, *tokens]) | col(Participant.binding_id).in_(agents)


def get_visible(caller: Caller, participant_id: str) -> Participant:
    """Return a participant that the caller can see, or refuse the call."""
    found = caller.tx.exec(select(Participant).where(Participant.id == participant_id, _visible_to(caller))).first()
    if not found:
        raise not_found("participant in sight")
    return found


def is_own(caller: Caller, participant: Participant) -> bool:
    """Return whether the caller created this participant, or is the bound agent that it stands for."""
    return participant.caller == caller.id or bool(caller.turn and caller.turn.binding.participant_id == participant.id)


def get_own(caller: Caller, participant_id: str) -> Participant:
    """Return one of the caller's own participants, or refuse the call."""
    found = caller.tx.get(Participant, participant_id)
    if not found or not is_own(caller, found):
        raise not_found("participant")
    return found


def act_as(caller: Caller, participant_id: str) -> Participant:
    """Return one of the caller's participants and mark it as seen now. Refuse the call if it has left."""
    participant = get_own(caller, participant_id)
    if participant.has_left:
        raise Conflict("That participant has left. Join again with its client key.")
    participant.seen_at = caller.tx.now
    caller.tx.wake(Topic.VIEWS)
    return participant


def _add(
    tx: Transaction, *, caller_id: str, client_key: str, name: str, person: str, binding_id: int | None
) -> Participant:
    participant = Participant(
        id=f"p_{secrets.token_hex(8)}",
        caller=caller_id,
        client_key=client_key,
        binding_id=binding_id,
        name=name,
        person=person,
        seen_at=tx.now,
    )
    tx.add(participant)
    tx.flush()
    return participant


def _register_binding(tx: Transaction, binding: Binding) -> None:
    """Give a bound agent a participant if it has none, and keep that participant's name up to date."""
    if not binding.participant_id:
        added = _add(
            tx,
            caller_id=f"@{binding.id}",
            client_key="",
            name=binding.name,
            person=binding.owner,
            binding_id=binding.id,
        )
        binding.participant_id = added.id
    tx.get_one(Participant, binding.participant_id).name = binding.name


@handles(api.Join)
def join(caller: Caller, request: api.Join | api.Syncing) -> api.Participant:
    """Return the caller's participant with this client key. Create it, or bring it back, if needed."""
    tx = caller.tx
    participant = tx.exec(select(Participant).filter_by(caller=caller.id, client_key=request.client_key)).first()
    if not participant or participant.has_left:
        present = select(func.count()).where(Participant.caller == caller.id, ~col(Participant.has_left))
        if tx.exec(present).one() >= MAX_PER_TOKEN:
            raise Conflict(f"A token may have {MAX_PER_TOKEN:,} participants. Let some leave.")
        if not participant:
            participant = _add(
                tx,
                caller_id=caller.id,
                client_key=request.client_key,
                name=caller.name,
                person=caller.person,
                binding_id=caller.turn.binding_id if caller.turn else None,
            )
        audit.record(tx, caller.actor, "joined", None, detail=participant.id)
    participant.name = request.name or participant.name
    participant.has_left = False
    return describe(tx, act_as(caller, participant.id), caller.open_sessions)


@handles(api.Heartbeat)
def heartbeat(caller: Caller, request: api.Heartbeat) -> api.Participant:
    return describe(caller.tx, act_as(caller, request.participant), caller.open_sessions)


@handles(api.Leave)
def leave(caller: Caller, request: api.Leave) -> api.Participant:
    participant = get_own(caller, request.participant)
    if not participant.client_key:
        raise Conflict("A bound agent leaves by being detached.")
    if not participant.has_left:
        act_as(caller, participant.id).has_left = True
        audit.record(caller.tx, caller.actor, "left", None, detail=participant.id)
    return describe(caller.tx, participant, caller.open_sessions)


@handles(api.Discover)
def discover(caller: Caller, request: api.Discover) -> api.Participants:
    """List the participants that the caller can see. A bound agent becomes one when somebody first looks."""
    for channel in caller.channels:
        for binding in bindings.attached_in(caller.tx, channel):
            _register_binding(caller.tx, binding)
    query = select(Participant).where(_visible_to(caller), Participant.id > (request.after or ""))
    found, more = take_page(
        caller.tx.exec(query.order_by(Participant.id).limit(request.limit + 1)).all(), request.limit
    )
    return api.Participants(participants=[describe(caller.tx, each, caller.open_sessions) for each in found], more=more)
