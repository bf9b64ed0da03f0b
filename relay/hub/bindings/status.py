"""What each binding is doing, for chat and the CLI alike."""

from dataclasses import dataclass, fields

from sqlmodel import col, select

from relay.common.text import excerpt
from relay.hub import queue
from relay.hub.bindings import bindings
from relay.hub.core import clocks, notices
from relay.hub.queue import approvals, cut_turns, presence
from relay.protocol.http import OwnBinding
from relay.store.database import Transaction
from relay.store.tables import EXTERNAL, Binding, Channel, Command, Session, State, Thread, Token
from runtimes.base import Cause


@dataclass(frozen=True, slots=True)
class CommandStatus:
    id: int
    channel: str
    name: str
    state: str
    author: str
    text: str  # its beginning
    written_at: float
    elapsed: float  # since it started if it is running, else since it was written


@dataclass(frozen=True, slots=True)
class BindingStatus:
    channel: str
    channel_name: str
    name: str
    runtime: str
    session: str | None
    directory: str
    permissions: str
    owner: str
    mode: str
    state: str
    reason: str  # why it is paused
    running: CommandStatus | None
    queued: int
    undecided: int  # held or uncertain: a person must choose
    bridge: str
    role: str
    traits: list[str]


def of_command(tx: Transaction, command: Command) -> CommandStatus:
    written_at = clocks.by_our_clock(tx, command.channel, command.written_at)
    since = command.started_at if command.state is State.RUNNING and command.started_at else written_at
    return CommandStatus(
        id=command.id,
        channel=command.channel,
        name=command.binding.name,
        state=command.state,
        author=command.author,
        text=excerpt(command.text),
        written_at=command.written_at,
        elapsed=max(tx.now - since, 0),
    )


def paused_sessions(tx: Transaction, binding: Binding, thread: Thread | None = None) -> list[Session]:
    """After `/new`, earlier messages may wait on a session that the binding no longer points at."""
    waited_on = select(Command.session_id).where(Command.binding_id == binding.id, Command.state == State.QUEUED)
    waited_on = waited_on.where(Command.thread == thread.thread) if thread else waited_on
    # Only a waiting message keeps a pause for another program up to date.
    current = (col(Session.id) == (thread or binding).session_id) & (col(Session.pause_cause) != Cause.BUSY)
    query = select(Session).where(col(Session.pause_cause).is_not(None), col(Session.id).in_(waited_on) | current)
    return list(tx.exec(query.order_by(col(Session.id).desc())))


def _pause_reason(tx: Transaction, binding: Binding, thread: Thread | None) -> str:
    if pauser := binding.paused_by or (thread and thread.paused_by):
        return f"{notices.person(pauser)} paused it. `/resume` lets the queue go on."
    if not (paused := paused_sessions(tx, binding, thread)):
        return ""
    replaced = paused[0].id != (thread or binding).session_id and (bool(thread) or not binding.per_thread)
    return f"{notices.WAIT_ON_OLD_SESSION} " * replaced + paused[0].pause_reason


def traits_of(binding: Binding) -> list[str]:
    kind = "a fork" if binding.per_thread == "fork" else "a new session"
    each_thread = f"gives each thread {kind}{' and a worktree' * binding.worktrees}, {binding.parallel} at a time"
    said = {
        "is the default agent": binding.is_default,
        "takes hand-offs": binding.takes_hand_offs,
        "has an API token of its own": binding.gets_token,
        "is exempt from the workspace guard": not binding.guarded,
        each_thread: binding.per_thread,
    }
    return [trait for trait, holds in said.items() if holds]


def _has_no_worker(token: Token, binding: Binding) -> bool:
    return token.revoked_at is not None or binding.channel not in token.channels


def of_binding(tx: Transaction, binding: Binding, *, online: bool, thread: Thread | None = None) -> BindingStatus:
    """With a thread, of that thread's own session."""

    def concerns(command: Command) -> bool:
        return queue.is_under(binding, command) and (not thread or command.thread == thread.thread)

    unfinished = list(filter(concerns, queue.commands_in(tx, binding.channel, queue.UNFINISHED)))
    active = min(
        (each for each in unfinished if each.state in queue.ACTIVE), key=lambda each: bool(each.waits_for), default=None
    )
    reason, session = _pause_reason(tx, binding, thread), tx.get_one(Session, (thread or binding).session_id)
    if binding.detached_at is not None:
        state = "Detached"
    elif not online:
        state = "Offline"
    elif away := presence.absent(tx, binding.session):
        state, reason = "Offline", f"{presence.is_away(away)} Messages wait for it."
    elif session.runtime == EXTERNAL and _has_no_worker(tx.get_one(Token, session.bridge), binding):
        state, reason = "Offline", f"The token {session.bridge} no longer has this channel, so no worker can answer."
    elif any(concerns(each.command) for each in approvals.open_in(tx, binding.channel)):
        state = "Waiting for approval"
    elif active and active.waits_for and active.state is State.CLAIMED and not reason:
        state, reason = "Waiting", active.waits_for
    elif not (active or reason) and (held := [each for each in cut_turns.held_in(tx, binding) if concerns(each[0])]):
        state, reason = "Waiting", cut_turns.why_waiting(*held[0])
    else:
        state = "Paused" if reason else "Working" if active else "Idle"
    return BindingStatus(
        channel=binding.channel,
        channel_name=tx.get_one(Channel, binding.channel).name,
        name=binding.name,
        runtime=session.runtime,
        session=session.reference,
        directory=session.directory,
        permissions=session.permissions,
        owner=binding.owner,
        mode=binding.mode,
        state=state,
        reason=reason,
        running=of_command(tx, active) if active else None,
        queued=sum(each.state is State.QUEUED for each in unfinished),
        undecided=sum(each.state in (State.HELD, State.UNCERTAIN) for each in unfinished),
        role=binding.role,
        traits=traits_of(binding),
        bridge=session.bridge,
    )


def of_attached(tx: Transaction, *, online: bool = True) -> list[BindingStatus]:
    return [of_binding(tx, each, online=online) for each in bindings.attached(tx)]


def on_bridge(tx: Transaction, bridge: str) -> list[OwnBinding]:
    own = (of_binding(tx, each, online=True) for each in bindings.attached(tx) if each.session.bridge == bridge)
    return [OwnBinding(*(getattr(each, field.name) for field in fields(OwnBinding))) for each in own]
