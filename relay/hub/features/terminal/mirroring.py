"""`watch` posts the turns that are typed in a session's terminal. They are only shown, and never queued."""

from collections.abc import Sequence

from sqlmodel import col, select

from relay.hub import outbox, queue
from relay.hub.bindings import bindings
from relay.hub.control_kit import ON_OR_OFF, ControlCall, ask_bridge, control
from relay.hub.core import notices, threads
from relay.hub.core.access import Policy
from relay.hub.queue.bridge_calls import FinishedCall
from relay.protocol.messages import Poll, Watch, Watches
from relay.protocol.tasks import CheckWatch
from relay.store.database import Topic, Transaction
from relay.store.tables import Binding, Command, Origin, Role, Session
from runtimes.base import PastTurn

_WAITING = "The terminal is waiting for an answer, which can be given only there."


@control("watch", Role.OWNER, "set whether turns typed at the desk are posted here", args=ON_OR_OFF)
def set_watching(call: ControlCall) -> str:
    call.check_not_in_own_thread()
    if call.on_or_off(current=False):
        return ask_bridge(call, CheckWatch())
    if call.args:
        call.binding.watching_since = None
        call.tx.wake(Topic.QUEUE, call.binding.session.bridge)
    return f"Watching is {'on' if call.binding.watching_since else 'off'}."


def after_check(finished: FinishedCall[CheckWatch]) -> str:
    finished.check_still_attached()
    tx, binding = finished.tx, finished.binding
    binding.watching_since = binding.watching_since or tx.now
    tx.wake(Topic.QUEUE, binding.session.bridge)
    return (
        f"Watching, as {notices.person(finished.call.author)} asked: what is typed at the desk in this session is "
        "posted here, with its answer, for everyone in the channel to read. "
        f"`{bindings.control_for(tx, binding, 'watch')} off` ends that."
    )


def _watches(tx: Transaction) -> dict[Watch, Binding]:
    """Return every watch that is on, with its binding."""
    watching = (
        select(Binding)
        .join(Session)
        .where(col(Binding.watching_since).is_not(None), col(Binding.detached_at).is_(None))
        .where(col(Session.reference).is_not(None))
    )
    watches = {}
    for binding in tx.exec(watching).all():
        spec = threads.spec_of(binding.session)
        watches[Watch(binding.id, binding.session_id, spec, binding.watching_since or 0)] = binding
    return watches


def serve(tx: Transaction, poll: Poll) -> Sequence[Watches]:
    """Return the polling bridge's list of watches, if it differs from what the bridge is watching."""
    wanted = tuple(watch for watch, binding in _watches(tx).items() if binding.session.bridge == poll.bridge)
    return [] if set(wanted) == set(poll.watching) else [Watches(wanted)]


def _command_for(tx: Transaction, policy: Policy, binding: Binding, turn: PastTurn) -> Command:
    """Return the command that gives the turn its thread and its id. The first call opens the thread."""
    source_key = f"{Origin.TERMINAL}-{binding.session_id}-{turn.id}"
    if known := tx.exec(select(Command).filter_by(binding_id=binding.id, source_key=source_key)).first():
        return known
    new = queue.NewCommand(
        origin=Origin.TERMINAL,
        binding=binding,
        session_id=binding.session_id,
        author=binding.owner,
        source_key=source_key,
        opening=f"Typed at the desk:\n{notices.block(turn.prompt)}",
        written_at=turn.started_at,
    )
    return queue.enqueue(tx, policy, new)


def show(tx: Transaction, policy: Policy, watch: Watch, turn: PastTurn) -> int | None:
    """Post what is new about a turn. Return the id that it is shown under, or None if it is no longer shown."""
    binding = _watches(tx).get(watch)
    if not binding:
        return None
    command = _command_for(tx, policy, binding, turn)
    if command.expired:
        return None
    if turn.ended_at is not None:
        ping = binding.owner if turn.ended_at - turn.started_at >= policy.ping_after else None
        answer, key = turn.answer.strip(), f"{Origin.TERMINAL}-{command.id}"
        outbox.reply(tx, command, answer or notices.EMPTY_ANSWER, once=key, is_answer=bool(answer), ping=ping)
    elif turn.waiting:
        outbox.reply(tx, command, _WAITING, ping=binding.owner)
    return command.id
