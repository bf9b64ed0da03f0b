"""Showing turns that were typed at the desk. They are posted, and never queued."""

from collections.abc import Iterator, Sequence

from sqlmodel import col, select

from relay.hub import outbox
from relay.hub.core import notices, threads
from relay.hub.core.access import Policy
from relay.protocol.messages import Poll, Watch, Watches
from relay.store.database import Transaction
from relay.store.tables import DESK, Binding, Command, Session, State
from runtimes.base import PastTurn

_WAITING = "The terminal is waiting for an answer, which can be given only there."


def _wanted(tx: Transaction) -> Iterator[tuple[Watch, Binding]]:
    watching = col(Binding.watching_since).is_not(None), col(Binding.detached_at).is_(None)
    for binding in tx.exec(select(Binding).join(Session).where(*watching, col(Session.reference).is_not(None))).all():
        yield (
            Watch(binding.id, binding.session_id, threads.spec_of(binding.session), binding.watching_since or 0),
            binding,
        )


def serve(tx: Transaction, poll: Poll) -> Sequence[Watches]:
    wanted = tuple(watch for watch, binding in _wanted(tx) if binding.session.bridge == poll.bridge)
    return [] if set(wanted) == set(poll.watching) else [Watches(wanted)]


def show(tx: Transaction, policy: Policy, watch: Watch, turn: PastTurn) -> int | None:
    if not (binding := dict(_wanted(tx)).get(watch)):
        return None
    key = f"{DESK}-{watch.session}-{turn.id}"
    known = select(Command).where(Command.binding_id == binding.id, Command.source_key == key)
    if not (command := tx.exec(known).first()):
        command = Command(
            binding_id=binding.id,
            session_id=watch.session,
            source_key=key,
            origin=DESK,
            state=State.COMPLETED,
            author=binding.owner,
            channel=binding.channel,
            thread=outbox.unopened_thread(),
            written_at=turn.started_at,
            wanted_at=tx.now,
        )
        tx.add(command)
        tx.flush()
        outbox.open_thread(tx, command, f"Typed at the desk:\n{notices.block(turn.prompt)}")
    if command.expired:
        return None
    if turn.ended_at is not None:
        ping = binding.owner if turn.ended_at - turn.started_at >= policy.ping_after else None
        answer = turn.answer.strip()
        outbox.reply(
            tx, command, answer or notices.EMPTY_ANSWER, once=f"{DESK}-{command.id}", is_answer=bool(answer), ping=ping
        )
    elif turn.waiting:
        outbox.reply(tx, command, _WAITING, ping=binding.owner)
    return command.id
