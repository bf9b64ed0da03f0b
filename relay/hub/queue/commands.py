"""The queue's states. Each transition is one transaction with its audit row and its outbox rows."""

from collections.abc import Collection, Sequence

from sqlmodel import col, func, select

from platforms.base import Attachment
from relay.hub import outbox
from relay.hub.core import audit, clocks, files, metrics, notices, turn_log
from relay.hub.core.access import RELAY, Policy
from relay.hub.queue import approvals, cut_turns, presence
from relay.protocol.messages import MAX_FILE_BYTES
from relay.store.database import Topic, Transaction
from relay.store.queries import commands as queries
from relay.store.tables import BY_AGENTS, Binding, Channel, Command, State

MAX_MESSAGE_CHARS = 100_000
MAX_WAITING = 100

TRANSITIONS = {
    State.QUEUED: {State.CLAIMED, State.CANCELLED, State.HELD},
    State.CLAIMED: {State.RUNNING, State.QUEUED},
    State.RUNNING: {State.COMPLETED, State.FAILED, State.INTERRUPTED, State.UNCERTAIN, State.QUEUED},
    State.HELD: {State.QUEUED, State.CANCELLED},
    State.UNCERTAIN: {State.QUEUED, State.CANCELLED, State.COMPLETED, State.FAILED},
    State.FAILED: {State.QUEUED},
    State.INTERRUPTED: {State.QUEUED},
}
WAITING = (State.QUEUED, State.CLAIMED, State.HELD)  # the agent has not seen it
ACTIVE = (State.CLAIMED, State.RUNNING)  # under a lease
CANCELLABLE = (*WAITING, State.UNCERTAIN)
UNFINISHED = (*CANCELLABLE, State.RUNNING)
RETRIABLE = (State.HELD, State.UNCERTAIN, State.FAILED, State.INTERRUPTED)

# Discord's clock ticks in milliseconds. Within one, it shows messages in the order of their ids.
WRITTEN_ORDER = (col(Command.written_at), col(Command.source_key), col(Command.id))


def load(tx: Transaction, command_id: int) -> Command:
    return queries.load(tx, command_id)


def move(tx: Transaction, command: Command, to: State, actor: str, detail: str = "", **also: object) -> None:
    """`also` has other columns to set."""
    if to not in TRANSITIONS.get(command.state, ()):
        raise ValueError(f"command {command.id} cannot go from {command.state} to {to}")
    if command.state not in (State.QUEUED, State.CLAIMED) or to is State.CANCELLED:
        approvals.withdraw_those_of(tx, command)
        outbox.remove_buttons(tx, command)
    if command.state is State.RUNNING:
        turn_log.end(tx, command, to)
    metrics.note_move(tx, command, to)
    command.sqlmodel_update(dict(state=to, mark_due=tx.now, waits_for="", waits_behind=None, held_until=None, **also))
    if command.files and to not in TRANSITIONS:  # it can never run again
        for file in files.of(tx, command):
            files.delete(tx, file.id)
    _record(tx, command, actor, detail)


def _record(tx: Transaction, command: Command, actor: str, detail: str = "") -> None:
    audit.record(tx, actor, command.state, command.channel, command.id, detail)
    tx.wake(Topic.MARKS)
    if command.state not in ACTIVE:
        tx.wake(Topic.QUEUE, command.session.bridge)


def commands_of(tx: Transaction, binding: Binding | None, states: Collection[State]) -> Sequence[Command]:
    """In the order in which they run."""
    query = select(Command).where(col(Command.state).in_(states)).order_by(*WRITTEN_ORDER)
    return tx.exec(query.where(Command.binding_id == binding.id) if binding else query).all()


def commands_in(tx: Transaction, channel: str, states: Collection[State]) -> Sequence[Command]:
    query = select(Command).where(col(Command.state).in_(states), Command.channel == channel)
    return tx.exec(query.order_by(*WRITTEN_ORDER)).all()


def is_under(binding: Binding, command: Command) -> bool:
    """A turn can outlast the binding that it began under, and is then its successor's to show and stop."""
    return binding.id in (command.binding_id, command.binding.successor_id)


def active_of(tx: Transaction, binding: Binding) -> list[Command]:
    return [each for each in commands_in(tx, binding.channel, ACTIVE) if is_under(binding, each)]


def count_of(tx: Transaction, binding: Binding, states: Collection[State]) -> int:
    return tx.exec(select(func.count()).where(Command.binding_id == binding.id, col(Command.state).in_(states))).one()


def size_refusal(text: str, quoted: str, attachments: Sequence[Attachment] = ()) -> str | None:
    size = len(text) + len(quoted)
    if size > MAX_MESSAGE_CHARS:
        return notices.too_long(size, MAX_MESSAGE_CHARS)
    if len(attachments) > files.MAX_FILES:
        return notices.too_many_files(len(attachments), files.MAX_FILES)
    if big := next((each for each in attachments if each.size > MAX_FILE_BYTES), None):
        return notices.file_too_big(big.name, MAX_FILE_BYTES)
    return None if size or attachments else notices.NO_TEXT


def refusal(
    tx: Transaction, binding: Binding, text: str, quoted: str = "", attachments: Sequence[Attachment] = ()
) -> str | None:
    """Why the queue will not take this, if it will not."""
    if too_big := size_refusal(text, quoted, attachments):
        return too_big
    return refusal_if_full(tx, binding)


def refusal_if_full(tx: Transaction, binding: Binding) -> str | None:
    return notices.queue_full(MAX_WAITING) if queries.count_waiting(tx, binding.id) >= MAX_WAITING else None


def add(tx: Transaction, policy: Policy, command: Command) -> None:
    command.mark_due = tx.now
    tx.add(command)
    tx.flush()
    _record(tx, command, command.author, f"{command.origin} from {command.sender}" * bool(command.sender))
    if command.origin not in (*BY_AGENTS, "compact"):
        channel = tx.get_one(Channel, command.channel)
        if channel.agent_turns or channel.stalled:
            channel.agent_turns = channel.stalled = 0
    # Its author may just have mended what paused the session. But once a probe has misled, each try costs a message.
    if command.session.probe_at and command.session.failed_turns < 2:
        command.session.probe_at = 0
    if not hold_if_stale(tx, policy, command) and outbox.real_thread(command.thread):
        presence.tell(tx, command)


def hold_if_stale(tx: Transaction, policy: Policy, command: Command) -> bool:
    if tx.now - command.wanted_at <= policy.stale_after:
        return False
    move(tx, command, State.HELD, RELAY, "older than stale_after")
    buttons = notices.run_or_skip("Run", command)
    outbox.reply(tx, command, notices.held(command, clocks.now_in(tx, command.channel) - command.written_at), buttons)
    return True


def withdraw(tx: Transaction, command: Command, actor: str, detail: str) -> None:
    cut_turns.skip(tx, command)
    if command.state is State.CLAIMED:  # its bridge learns of this when it asks to start
        move(tx, command, State.QUEUED, actor)
    move(tx, command, State.CANCELLED, actor, detail)


def skip(tx: Transaction, command: Command, actor: str) -> None:
    """Cancel the command or, if it has ended half done, stop waiting for it."""
    if command.state in CANCELLABLE:
        cancel(tx, command, actor)
        return
    cut_turns.skip(tx, command)
    audit.record(tx, actor, "skipped", command.channel, command.id)
    outbox.reply(tx, command, f"Skipped by {notices.person(actor)}. Messages that waited for it go on.")


def cancel(tx: Transaction, command: Command, actor: str, why: str = "") -> None:
    withdraw(tx, command, actor, why)
    outbox.reply(tx, command, f"Cancelled: {why}." if why else f"Cancelled by {notices.person(actor)}.")


def retry(tx: Transaction, command: Command, actor: str) -> None:
    cut_turns.note_choice(tx, command)
    move(tx, command, State.QUEUED, actor)
    command.decisions += 1
    command.wanted_at, command.unreceived = tx.now, 0
    command.interrupted_by = command.gate = None
    command.session.probe_at = 0
