"""Queries on cut turns. A turn that was cut in the middle of its work holds back its author's other messages."""

from typing import NamedTuple

from relay.store.transaction import Transaction

# This subquery selects the cut command that holds back a `command`, which must be joined with its `binding`.
# CROSS JOIN makes SQLite begin with the few cut turns, and not with all of a session's commands.
HOLDING_COMMAND = """
    SELECT cut.id FROM cut_turn CROSS JOIN command AS cut
    WHERE holds AND cut.id = cut_turn.command_id AND cut.id != command.id AND cut.author = command.author
    AND cut.state NOT IN ('completed', 'cancelled')
    AND (
        cut.session_id = command.session_id
        OR (cut.binding_id = command.binding_id AND (binding.per_thread = '' OR cut.thread = command.thread))
    )
"""
_QUEUED = f"""
    SELECT command.id, ({HOLDING_COMMAND} LIMIT 1) FROM command JOIN binding ON binding.id = binding_id
    WHERE state = 'queued'
"""


class Held(NamedTuple):
    waiting_id: int
    cut_id: int


def held_in_session(tx: Transaction, session_id: int) -> list[Held]:
    """Return the session's queued commands that a cut turn holds back."""
    rows = tx.rows(f"{_QUEUED} AND command.session_id = :session_id", session_id=session_id)
    return [Held(waiting_id, cut_id) for waiting_id, cut_id in rows if cut_id]


def held_in_binding(tx: Transaction, binding_id: int) -> list[Held]:
    """Return the binding's queued commands that a cut turn holds back."""
    rows = tx.rows(f"{_QUEUED} AND binding_id = :binding_id", binding_id=binding_id)
    return [Held(waiting_id, cut_id) for waiting_id, cut_id in rows if cut_id]
