"""Find a machine's sessions for `relay open`, and tell chat when one has gone to a terminal."""

from collections.abc import Iterator
from typing import Literal

from sqlmodel import col, select

from platforms.base import Place
from relay.hub import outbox
from relay.hub.bindings import bindings
from relay.hub.core import audit, threads
from relay.protocol.http import FindOpenable, Openable
from relay.store.database import Transaction
from relay.store.tables import Binding, Channel, Command, Session, Thread

_OPENED_IN_A_TERMINAL = (
    "The session has gone to the desk. You can still write here: a message waits if the terminal cannot take it."
)

_Kind = Literal["agent", "thread_only", "of_command", "of_worktree"]


def find(tx: Transaction, bridge: str, wanted: FindOpenable) -> list[Openable]:
    """Return the sessions of the bridge's agents, and those of the command and the worktree that were named."""
    return [
        Openable(
            kind=kind,
            channel=binding.channel,
            channel_name=tx.get_one(Channel, binding.channel).name,
            name=binding.name,
            runtime=session.runtime,
            session=session.reference,
            directory=session.directory,
            has_thread_sessions=kind == "agent" and bool(binding.per_thread),
        )
        for kind, binding, session in _candidates(tx, wanted)
        if session.bridge == bridge
    ]


def _candidates(tx: Transaction, wanted: FindOpenable) -> Iterator[tuple[_Kind, Binding, Session]]:
    for binding in bindings.listening(tx):
        yield "thread_only" if binding.thread_only else "agent", binding, binding.session
    if command := tx.get(Command, wanted.command):
        # After `new` in the thread, its current session is meant and not the one that ran the command.
        thread = threads.with_own_session(tx, command.binding, command.thread)
        yield "of_command", command.binding, tx.get_one(Session, (thread or command).session_id)
    if wanted.worktree:
        # A detached agent counts too, since its worktrees stay.
        query = select(Binding, Session).select_from(Thread).join(Binding).where(Session.worktree == wanted.worktree)
        for binding, session in tx.exec(query.join(Session, col(Session.id) == Thread.session_id)):
            yield "of_worktree", binding, session


def announce(tx: Transaction, actor: str, bridge: str, runtime: str, reference: str) -> None:
    """Tell each channel and thread of a session that `relay open` has resumed it in a terminal."""
    session = tx.exec(select(Session).filter_by(bridge=bridge, runtime=runtime, reference=reference)).first()
    if not session:
        return
    for binding in bindings.listening(tx):
        if place := _place_for(tx, binding, session):
            outbox.say(tx, place, binding.name, _OPENED_IN_A_TERMINAL)
            audit.record(tx, actor, "opened at the desk", binding.channel)


def _place_for(tx: Transaction, binding: Binding, session: Session) -> Place | None:
    """Return where people use the session through this binding, if they do."""
    if binding.session_id != session.id:
        thread = tx.exec(select(Thread).filter_by(binding_id=binding.id, session_id=session.id)).first()
        return Place(binding.channel, thread.thread) if thread else None
    if not binding.thread_only:
        return Place(binding.channel)
    last = tx.exec(select(Command).filter_by(binding_id=binding.id).order_by(col(Command.id).desc())).first()
    return Place(binding.channel, last.thread) if last else None
