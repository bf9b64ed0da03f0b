"""Keeps each agent and each thread in its own directory. Nothing that is meant for one project runs in another."""

from collections.abc import Iterable
from pathlib import PurePath

from relay.hub.core import notices, threads
from relay.store.database import Transaction
from relay.store.queries import threads as thread_queries
from relay.store.tables import Binding, Session


def shown(directory: str) -> str:
    """Return the directory as chat shows it: its name, without its path."""
    return notices.code(PurePath(directory).name or "/")


def shown_among(directory: str, others: Iterable[str]) -> str:
    """Return the directory as a list shows it, with as much of its path as tells it from the others."""
    parts = PurePath(directory).parts
    rivals = [PurePath(each).parts for each in others if each != directory]
    length = 1
    while length < len(parts) and any(each[-length:] == parts[-length:] for each in rivals):
        length += 1
    return notices.code(str(PurePath(*parts[-length:])))


def belongs_elsewhere(directory: str, name: str) -> str:
    where = shown(directory) if directory else "an earlier agent"
    return (
        f"this thread belongs to {where}, and {name} now works in another directory. "
        "Write to it in a new message, outside this thread."
    )


def thread_refusal(tx: Transaction, binding: Binding, thread: str | None) -> str:
    """Say why the agent may not act in this thread, if the thread knew an agent of its name in another directory."""
    if not (thread and binding.directory) or threads.with_own_session(tx, binding, thread):
        return ""
    earlier = ""
    for binding_id, session_id in thread_queries.visitors(tx, binding.channel, thread):
        agent, session = tx.get_one(Binding, binding_id), tx.get_one(Session, session_id)
        directory = agent.directory if session.worktree else session.directory
        if (session.bridge, directory) == (binding.session.bridge, binding.directory):
            return ""
        if binding.id in (agent.id, agent.successor_id) or agent.name.lower() == binding.name.lower():
            earlier = directory
    return belongs_elsewhere(earlier, binding.name) if earlier else ""


def session_refusal(binding: Binding, session: Session, directory: str) -> str:
    """Say why a session that now works in `directory` may not be used. A person can move one at the terminal."""
    expected = session.directory if binding.per_thread else binding.directory
    if expected in ("", directory):
        return ""
    return (
        f"the session has moved to {shown(directory)}, and {binding.name} works in {shown(expected)}. "
        f"`/new` starts a fresh session in {shown(expected)}. To go on with the moved one, run "
        f"`relay attach --here` in {shown(directory)}"
    )
