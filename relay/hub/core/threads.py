"""Finds the session that a thread's messages go to. A binding has one session, or one for each thread."""

import re
import secrets
from typing import cast

from relay.protocol.fields import Access
from relay.protocol.messages import SessionSpec
from relay.store.database import Transaction
from relay.store.queries import permissions
from relay.store.tables import EXTERNAL, Binding, Command, Session, Thread


def row(tx: Transaction, binding: Binding, thread: str) -> Thread:
    """Return the binding's row for the thread, and create it if there is none."""
    thread_row = tx.get(Thread, (binding.id, thread))
    if not thread_row:
        thread_row = Thread(binding_id=binding.id, thread=thread)
        tx.add(thread_row)
        tx.flush()
    return thread_row


def with_own_session(tx: Transaction, binding: Binding, thread: str | None) -> Thread | None:
    """Return the thread's row if the thread has a session of its own."""
    if not (thread and (binding.per_thread or binding.has_fresh_threads)):
        return None
    thread_row = tx.get(Thread, (binding.id, thread))
    return thread_row if thread_row and thread_row.session_id else None


def is_paused(tx: Transaction, command: Command) -> bool:
    """Return whether a person has paused the command's agent or its thread."""
    thread_row = with_own_session(tx, command.binding, command.thread)
    return bool(command.binding.paused_by or (thread_row and thread_row.paused_by))


def session_like(tx: Transaction, old: Session, directory: str) -> Session:
    """Return a row for a fresh session with the old one's model and permissions.

    The runtime makes the real session when its first command comes.
    """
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
    """Return a new name for a worktree, which is safe in a path and in a branch's name."""
    prefix = re.sub(r"[^A-Za-z0-9]+", "-", agent).strip("-") or "agent"
    return f"{prefix}-{secrets.token_hex(4)}"


def _assign_session(tx: Transaction, thread: Thread, session: Session) -> int:
    tx.add(session)
    tx.flush()
    thread.session_id = session.id
    return session.id


def session_id_for(tx: Transaction, binding: Binding, thread: str) -> int:
    """Return the session that a new command in this thread goes to. Create one if each thread has its own."""
    if not binding.per_thread:
        own = with_own_session(tx, binding, thread)
        return own.session_id if own and own.session_id else binding.session_id
    thread_row = row(tx, binding, thread)
    if thread_row.session_id:
        return thread_row.session_id
    fresh = _session_for_a_thread(tx, binding)
    fresh.forks = binding.per_thread == "fork" and bool(binding.session.reference)
    return _assign_session(tx, thread_row, fresh)


def _session_for_a_thread(tx: Transaction, binding: Binding) -> Session:
    fresh = session_like(tx, binding.session, binding.directory)
    fresh.worktree = worktree_name(binding.name) if binding.worktrees else ""
    return fresh


def give_fresh_session(tx: Transaction, binding: Binding, thread: str) -> None:
    """Give a thread an empty session, unless it has one of its own. Replies there then reach it too.

    An external agent keeps its own conversations, so it gets none.
    """
    if binding.session.runtime == EXTERNAL or with_own_session(tx, binding, thread):
        return
    if not binding.per_thread:
        binding.has_fresh_threads = True
    _assign_session(tx, row(tx, binding, thread), _session_for_a_thread(tx, binding))


def start_afresh(tx: Transaction, binding: Binding, thread: Thread) -> None:
    """Give the thread a fresh session in the same worktree, which is made again if it has been pruned."""
    old = tx.get_one(Session, thread.session_id)
    permissions.end_allowances(tx, binding.id, old.id)
    pattern = binding.session if old.worktree else old
    fresh = session_like(tx, pattern, pattern.directory)
    fresh.worktree = old.worktree
    _assign_session(tx, thread, fresh)


def spec_of(session: Session) -> SessionSpec:
    """Describe the session for its bridge: how to open it or, before its first turn, how to create it."""
    if session.reference:
        return SessionSpec(session.runtime, session.directory, session.reference)
    return SessionSpec(
        runtime=session.runtime,
        directory=session.directory,
        reference=None,
        like=session.like,
        like_at=session.like_at,
        forks=session.forks,
        access=cast(Access | None, session.access),
        worktree=session.worktree,
    )
