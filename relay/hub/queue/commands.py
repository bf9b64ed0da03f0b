"""The states of a command, the only two functions that set one, and looking commands up.

Other packages call `enqueue` and the functions in `transitions`, which also do what goes with each change.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlmodel import col, func, select

from platforms.base import Attachment
from relay.hub.core import audit, clocks, metrics
from relay.store.database import Topic, Transaction
from relay.store.queries import commands as queries
from relay.store.queries import reactions, waits
from relay.store.tables import Binding, Command, Gate, Origin, State

TRANSITIONS = {
    State.QUEUED: {State.CLAIMED, State.CANCELLED, State.HELD},
    State.CLAIMED: {State.RUNNING, State.QUEUED},
    State.RUNNING: {State.COMPLETED, State.FAILED, State.INTERRUPTED, State.UNCERTAIN, State.QUEUED},
    State.HELD: {State.QUEUED, State.CANCELLED},
    State.UNCERTAIN: {State.QUEUED, State.CANCELLED, State.COMPLETED, State.FAILED},
    State.FAILED: {State.QUEUED},
    State.INTERRUPTED: {State.QUEUED},
}
WAITING = (State.QUEUED, State.CLAIMED, State.HELD)  # The agent has not seen the command.
ACTIVE = (State.CLAIMED, State.RUNNING)  # The command is under a lease.
CANCELLABLE = (*WAITING, State.UNCERTAIN)
UNFINISHED = (*CANCELLABLE, State.RUNNING)
RETRIABLE = (State.HELD, State.UNCERTAIN, State.FAILED, State.INTERRUPTED)

# Discord's clock ticks in milliseconds. Within one tick, it shows messages in the order of their ids.
WRITTEN_ORDER = (col(Command.written_at), col(Command.source_key), col(Command.id))


@dataclass(frozen=True, slots=True, kw_only=True)
class NewCommand:
    """What `enqueue` needs to know. Most fields become the columns of the same name."""

    origin: Origin
    binding: Binding
    author: str
    source_key: str
    text: str = ""
    quoted: str = ""
    files: Sequence[str] = ()
    attachments: Sequence[Attachment] = ()  # These are the files that can be fetched. The limits apply to them.
    mentions: Sequence[str] = ()
    message_id: str | None = None
    thread: str | None = None  # By default, `opening` begins a new thread.
    opening: str = ""  # This is posted in place of the message, if the command came without one.
    session_id: int | None = None  # By default, it goes to the session that the binding has for the thread.
    written_at: float | None = None  # This is by the platform's clock. By default, it is now.
    edited_at: float = 0
    wanted_at: float | None = None  # This is by our clock. By default, it is now.
    gate: Gate | None = None
    audit_detail: str = ""


def add(tx: Transaction, new: NewCommand, thread: str, session_id: int) -> Command:
    """Store a new command. It is queued, unless its origin is one that the relay does not run."""
    command_id = queries.insert(
        tx,
        binding=new.binding,
        session_id=session_id,
        source_key=new.source_key,
        origin=new.origin,
        author=new.author,
        thread=thread,
        message_id=new.message_id,
        text=new.text,
        quoted=new.quoted,
        files=new.files,
        mentions=new.mentions,
        written_at=clocks.now_in(tx, new.binding.channel) if new.written_at is None else new.written_at,
        edited_at=new.edited_at,
        wanted_at=tx.now if new.wanted_at is None else new.wanted_at,
        state=State.QUEUED if new.origin.is_run_by_the_relay else State.COMPLETED,
        gate=new.gate,
    )
    command = load(tx, command_id)
    if new.origin.is_run_by_the_relay:
        _publish_state(tx, command, new.author, new.audit_detail)
    return command


def move(tx: Transaction, command: Command, to: State, actor: str, detail: str = "") -> None:
    """Change the command's state, and record who did that. Whatever it waited for in the old state is over."""
    if to not in TRANSITIONS.get(command.state, ()):
        raise ValueError(f"command {command.id} cannot go from {command.state} to {to}")
    metrics.note_move(tx, command, to)
    queries.set_state(tx, command, to)
    waits.delete(tx, command.id)
    _publish_state(tx, command, actor, detail)


def _publish_state(tx: Transaction, command: Command, actor: str, detail: str) -> None:
    """Show the command's new state in the audit log, on its message and to its bridge."""
    audit.record(tx, actor, command.state, command.channel, command.id, detail)
    reactions.mark_due(tx, command.id)
    tx.wake(Topic.REACTIONS)
    if command.state not in ACTIVE:
        tx.wake(Topic.QUEUE, command.session.bridge)


def load(tx: Transaction, command_id: int) -> Command:
    """Load a command together with its binding, its session and its channel."""
    return queries.load(tx, command_id)


def commands_of(tx: Transaction, binding: Binding | None, states: Collection[State]) -> Sequence[Command]:
    """Return the binding's commands in these states, or everyone's, in the order in which they run."""
    query = select(Command).where(col(Command.state).in_(states)).order_by(*WRITTEN_ORDER)
    if binding:
        query = query.where(Command.binding_id == binding.id)
    return tx.exec(query).all()


def commands_in(tx: Transaction, channel: str, states: Collection[State]) -> Sequence[Command]:
    """Return the channel's commands in these states, in the order in which they run."""
    query = select(Command).where(col(Command.state).in_(states), Command.channel == channel)
    return tx.exec(query.order_by(*WRITTEN_ORDER)).all()


def is_under(binding: Binding, command: Command) -> bool:
    """Return whether the command is this binding's to show and stop.

    A turn can outlast the binding that it began under. It then belongs to that binding's successor.
    """
    return binding.id in (command.binding_id, command.binding.successor_id)


def active_of(tx: Transaction, binding: Binding) -> list[Command]:
    """Return the binding's claimed and running commands."""
    return [command for command in commands_in(tx, binding.channel, ACTIVE) if is_under(binding, command)]


def count_of(tx: Transaction, binding: Binding, states: Collection[State]) -> int:
    return tx.exec(select(func.count()).where(Command.binding_id == binding.id, col(Command.state).in_(states))).one()
