"""Which session a thread's messages go to."""

import re
import secrets
from collections.abc import Sequence
from typing import cast

from sqlmodel import select

from relay.protocol.messages import Access, SessionSpec
from relay.store.database import Transaction
from relay.store.tables import Binding, Command, Session, Thread


def row(tx: Transaction, binding: Binding, thread: str) -> Thread:
    if not (found := tx.get(Thread, (binding.id, thread))):
        tx.add(found := Thread(binding_id=binding.id, thread=thread))
        tx.flush()
    return found


def agents_of(tx: Transaction, channel: str, thread: str) -> Sequence[Binding]:
    """Return the bindings that have a row for the thread, such as the one whose arrival opened it."""
    return tx.exec(select(Binding).join(Thread).where(Binding.channel == channel, Thread.thread == thread)).all()


def with_own_session(tx: Transaction, binding: Binding, thread: str | None) -> Thread | None:
    found = tx.get(Thread, (binding.id, thread)) if binding.per_thread and thread else None
    return found if found and found.session_id else None


def is_paused(tx: Transaction, command: Command) -> bool:
    own = with_own_session(tx, command.binding, command.thread)
    return bool(command.binding.paused_by or (own and own.paused_by))


def session_like(tx: Transaction, old: Session, directory: str) -> Session:
    """Only a row for now: the runtime makes the session when its first command comes."""
    return Session(
        bridge=old.bridge,
        runtime=old.runtime,
        like=old.reference or old.like,
        like_at=tx.now if old.reference else old.like_at,
        access=None if old.reference else old.access,
        directory=directory or old.directory,
        permissions=old.permissions,
    )


def worktree_name(agent: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', agent).strip('-') or 'agent'}-{secrets.token_hex(4)}"


def _give(tx: Transaction, thread: Thread, session: Session) -> int:
    tx.add(session)
    tx.flush()
    thread.session_id = session.id
    return session.id


def session_id_for(tx: Transaction, binding: Binding, thread: str) -> int:
    if not binding.per_thread:
        return binding.session_id
    if (own := row(tx, binding, thread)).session_id:
        return own.session_id
    fresh = session_like(tx, binding.session, binding.directory)
    fresh.forks = binding.per_thread == "fork" and bool(binding.session.reference)
    fresh.worktree = worktree_name(binding.name) if binding.worktrees else ""
    return _give(tx, own, fresh)


def start_afresh(tx: Transaction, binding: Binding, thread: Thread) -> None:
    """In the same worktree, which is made again if it has been pruned."""
    old = tx.get_one(Session, thread.session_id)
    pattern = binding.session if old.worktree else old
    fresh = session_like(tx, pattern, pattern.directory)
    fresh.worktree = old.worktree
    _give(tx, thread, fresh)


def spec_of(session: Session) -> SessionSpec:
    if session.reference:
        return SessionSpec(session.runtime, session.directory, session.reference)
    pattern = (session.like, session.like_at, session.forks, cast(Access | None, session.access), session.worktree)
    return SessionSpec(session.runtime, session.directory, None, *pattern)
