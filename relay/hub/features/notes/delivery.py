"""Gives a bound agent its waiting notes with its next prompt, and acknowledges them once it has answered."""

from collections.abc import Iterator

from sqlalchemy import ColumnElement
from sqlmodel import col, select, update

from relay.hub.core import threads
from relay.hub.core.access import Policy
from relay.hub.core.sections import UNTRUSTED, Section
from relay.protocol.messages import Activity
from relay.store.database import Transaction
from relay.store.tables import Binding, Command, Note, Participant, State

_MOST_NOTES = 30
_MOST_CHARS = 24_000


def _waits_for(binding: Binding) -> ColumnElement[bool]:
    return (col(Note.recipient_id) == binding.participant_id) & col(Note.acknowledged_at).is_(None)


def sections(tx: Transaction, policy: Policy, command: Command) -> Iterator[Section]:
    """Yield the oldest waiting notes. Those that do not fit come with a later turn."""
    if not command.binding.participant_id:
        return
    if command.origin.starts_by_itself and threads.with_own_session(tx, command.binding, command.thread):
        return  # A note is given once, and this session may never have another turn.
    lines: list[str] = []
    waiting = select(Note).where(_waits_for(command.binding)).order_by(col(Note.id))
    for note in tx.exec(waiting.limit(_MOST_NOTES)).all():
        if lines and sum(map(len, lines)) + len(note.payload) > _MOST_CHARS:
            break
        note.given_in = command.tag
        sender = tx.get_one(Participant, note.sender_id)
        lines.append(f"{sender.name} ({sender.id}, for @{sender.person}) sent: {note.payload}")
    if lines:
        yield Section(f"Notes that were left for you. {UNTRUSTED}", "\n".join(lines))


def acknowledge(tx: Transaction, policy: Policy, command: Command, activity: Activity) -> None:
    """Acknowledge the notes that came with a completed turn. Only an answer proves that the agent has read them."""
    if command.state is State.COMPLETED and command.binding.participant_id:
        given = update(Note).where(_waits_for(command.binding), col(Note.given_in) == command.tag)
        tx.exec(given.values(acknowledged_at=tx.now))
        tx.get_one(Participant, command.binding.participant_id).seen_at = tx.now
