"""Works out what each binding is doing, for chat, the CLI and the page."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime

from sqlmodel import col, select

from relay.common.text import count, excerpt
from relay.config.addresses import platform_of
from relay.hub import queue
from relay.hub.bindings import bindings, turn_states
from relay.hub.core import clocks, notices
from relay.hub.queue import approvals, cut_turns, presence
from relay.protocol.http import OwnBinding
from relay.store.database import Transaction
from relay.store.queries import waits
from relay.store.tables import EXTERNAL, Binding, Channel, Command, OpenTerminal, Request, Session, State, Thread, Token
from runtimes.base import Cause

AT_THE_DESK = {"busy": "Working at the desk", "waiting": "Waiting at the desk"}  # By the state of the terminal.
_DETACHED_AT_WORK = "Detached, so it takes no more messages here. Its running turn will finish and be answered."


@dataclass(frozen=True, slots=True)
class CommandStatus:
    id: int
    channel: str
    name: str
    state: str
    author: str
    text: str  # This is only its beginning.
    written_at: float
    elapsed: float  # This counts from its start if it is running, and otherwise from when it was written.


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
    reason: str  # This says why it is paused, waiting or offline.
    running: CommandStatus | None
    queued: int
    undecided: int  # These commands are held or uncertain, so a person must choose.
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
    """Return the paused sessions that hold up the binding, or one of its threads.

    After `/new`, earlier messages may wait on a session that the binding no longer points at.
    """
    waited_on = select(Command.session_id).where(Command.binding_id == binding.id, Command.state == State.QUEUED)
    waited_on = waited_on.where(Command.thread == thread.thread) if thread else waited_on
    # Only a waiting message keeps a pause for another program up to date.
    current = (col(Session.id) == (thread or binding).session_id) & (col(Session.pause_cause) != Cause.BUSY)
    query = select(Session).where(col(Session.pause_cause).is_not(None), col(Session.id).in_(waited_on) | current)
    return list(tx.exec(query.order_by(col(Session.id).desc())))


def _pause_reason(tx: Transaction, binding: Binding, thread: Thread | None) -> str:
    if pauser := binding.paused_by or (thread and thread.paused_by):
        return f"It was paused by {notices.person(pauser)}. An operator or the owner can write `/resume`."
    if not (paused := paused_sessions(tx, binding, thread)):
        return ""
    replaced = paused[0].id != (thread or binding).session_id and (bool(thread) or not binding.per_thread)
    return f"{notices.WAIT_ON_OLD_SESSION} {paused[0].pause_reason}" if replaced else paused[0].pause_reason


def traits_of(binding: Binding) -> list[str]:
    """Describe the binding's settings that differ from the defaults. Each phrase can follow "It"."""
    kind = "a copy of its session" if binding.per_thread == "fork" else "a new session"
    if binding.worktrees:
        kind += " and a git worktree"
    each_thread = f"gives each thread {kind}, {binding.parallel} at a time"
    said = {
        "gets the messages that name no agent": binding.is_default,
        "takes work from other agents": binding.takes_hand_offs,
        "has an API token of its own": binding.gets_token,
        "does not wait for other agents that write in its directory": not binding.guarded,
        each_thread: binding.per_thread,
    }
    return [trait for trait, holds in said.items() if holds]


def _has_no_worker(token: Token, binding: Binding) -> bool:
    return token.revoked_at is not None or binding.channel not in token.channels


def _why_offline(tx: Transaction, binding: Binding, session: Session) -> str:
    if away := presence.absent(tx, binding.session):
        return f"{presence.is_away(away)} Messages wait for it."
    if session.runtime == EXTERNAL and _has_no_worker(tx.get_one(Token, session.bridge), binding):
        return (
            f"The program that answers for it may no longer use this channel. Its token is {session.bridge}. "
            f"Ask {notices.person(binding.owner)}."
        )
    return ""


def _is_in_scope(binding: Binding, thread: Thread | None, command: Command) -> bool:
    return queue.is_under(binding, command) and (not thread or command.thread == thread.thread)


def open_requests(tx: Transaction, binding: Binding, thread: Thread | None = None) -> list[Request]:
    """Return the requests that the agent, or one of its threads, waits for."""
    return [each for each in approvals.open_in(tx, binding.channel) if _is_in_scope(binding, thread, each.command)]


def _runs_a_turn_from_chat(tx: Transaction, session: Session) -> bool:
    """Return whether the session runs a command, from any channel. A shared terminal is busy then too."""
    running = select(Command.id).filter_by(session_id=session.id, state=State.RUNNING)
    return tx.exec(running).first() is not None


def terminal_state(tx: Transaction, session: Session) -> str:
    """Return "idle", "busy" or "waiting" if the bridge sees a terminal on the session, and otherwise ""."""
    terminal = tx.get(OpenTerminal, (session.bridge, session.runtime, session.reference or ""))
    return terminal.state if terminal else ""


def _state_while_online(
    tx: Transaction, binding: Binding, thread: Thread | None, active: Command | None, pause_reason: str
) -> tuple[str, str]:
    """Return the state of an agent whose machine can be reached, and the reason for it."""
    asking = [each.command for each in open_requests(tx, binding, thread)]
    if any(command.origin.is_run_by_the_relay for command in asking):
        return turn_states.WAITING_FOR_APPROVAL, pause_reason
    if asking:
        return AT_THE_DESK["waiting"], "Its request can be answered here too."
    session = tx.get_one(Session, (thread or binding).session_id)
    is_stopped = binding.paused_by or (thread and thread.paused_by) or session.pause_cause not in (None, Cause.BUSY)
    at_the_desk = AT_THE_DESK.get(terminal_state(tx, session))
    if at_the_desk and not is_stopped and not _runs_a_turn_from_chat(tx, session):
        return at_the_desk, pause_reason
    if pause_reason:
        return "Paused", pause_reason
    if active:
        reason = waits.of(tx, active.id).reason if active.state is State.CLAIMED else ""
        return ("Waiting" if reason else "Working"), reason
    for waiting, cut in cut_turns.held_in(tx, binding):
        if _is_in_scope(binding, thread, waiting):
            return "Waiting", cut_turns.why_waiting(waiting, cut)
    return "Idle", ""


def _state_while_detached(
    tx: Transaction, binding: Binding, thread: Thread | None, active: Command | None
) -> tuple[str, str]:
    """Return the state of a detached agent, and the reason for it. Its last turn may still be running."""
    if not active:
        return "Detached", ""
    if away := presence.absent(tx, active.session):
        return "Offline", f"{presence.is_away(away)} {_DETACHED_AT_WORK}"
    return turn_states.WAITING_FOR_APPROVAL if open_requests(tx, binding, thread) else "Working", _DETACHED_AT_WORK


def _why_undecided(tx: Transaction, command: Command) -> str:
    if command.state is State.HELD and (reason := waits.of(tx, command.id).reason):
        return f"#{command.id} is held. {reason} {notices.choose('Continue', command)}"
    if command.state is State.HELD:
        return f"#{command.id} is held. {notices.choose('Run', command)}"
    return f"Nobody knows how much of #{command.id} was done. {notices.choose('Retry', command)}"


def of_binding(tx: Transaction, binding: Binding, *, online: bool, thread: Thread | None = None) -> BindingStatus:
    """Return the binding's status or, given a thread that has its own session, the status of that session."""
    in_channel = queue.commands_in(tx, binding.channel, queue.UNFINISHED)
    unfinished = [command for command in in_channel if _is_in_scope(binding, thread, command)]
    # Of several active commands, one that is working is shown before one that waits for its directory.
    all_active = [command for command in unfinished if command.state in queue.ACTIVE]
    active = min(all_active, key=lambda command: bool(waits.of(tx, command.id).reason), default=None)
    session = tx.get_one(Session, (thread or binding).session_id)
    reason = _pause_reason(tx, binding, thread)
    undecided = [command for command in unfinished if command.state in (State.HELD, State.UNCERTAIN)]
    if binding.detached_at is not None and (online or not active):
        state, reason = _state_while_detached(tx, binding, thread, active)
    elif not online:
        state = "Offline"
    elif why_offline := _why_offline(tx, binding, session):
        state, reason = "Offline", why_offline
    else:
        state, reason = _state_while_online(tx, binding, thread, active, reason)
    if state == "Idle" and undecided:
        state, reason = "Waiting", _why_undecided(tx, undecided[0])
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
        undecided=len(undecided),
        role=binding.role,
        traits=traits_of(binding),
        bridge=session.bridge,
    )


def state_in_chat(tx: Transaction, binding: Binding, now: BindingStatus, thread: Thread | None = None) -> str:
    """Return the state as people read it. Scripts read `now.state`, which does not tell a question from an approval."""
    if now.state == turn_states.WAITING_FOR_APPROVAL:
        return turn_states.waiting_for(open_requests(tx, binding, thread))
    return now.state


def in_brief(tx: Transaction, binding: Binding) -> str:
    """Return the agent's state and the length of its queue, as plain text that has nobody's words in it."""
    now = of_binding(tx, binding, online=True)
    parts = [
        state_in_chat(tx, binding, now),
        f"{count(now.queued, 'message')} queued" if now.queued else "nothing queued",
    ]
    if now.undecided:
        parts.append(f"{now.undecided} to retry or skip")
    return " · ".join(parts)


def time_now(tx: Transaction, on_platform_of: str) -> str:
    """Return the date and time for a text that is read later, by the clock of a channel's or person's platform."""
    now = datetime.fromtimestamp(clocks.now_in(tx, on_platform_of), UTC)
    return f"{now.day} {now:%b %Y, %H:%M} UTC"


def of_attached(tx: Transaction, *, online: bool = True) -> list[BindingStatus]:
    return [of_binding(tx, each, online=online) for each in bindings.attached(tx)]


def also_at_work(tx: Transaction) -> list[Binding]:
    """Return the bindings that are no channel's agents but have unfinished work, oldest first.

    They are thread-only, such as a job's, or have been detached and have no successor that shows their work.
    """
    asking = [request.command for request in approvals.open_anywhere(tx)]
    busy = {each.binding_id: each.binding for each in [*queue.commands_of(tx, None, queue.UNFINISHED), *asking]}

    def is_shown_as_an_agent(binding: Binding) -> bool:
        heir = tx.get_one(Binding, binding.successor_id) if binding.successor_id else binding
        return heir.detached_at is None and not heir.thread_only

    return [binding for _, binding in sorted(busy.items()) if not is_shown_as_an_agent(binding)]


def of_all(tx: Transaction, *, online: bool) -> tuple[list[BindingStatus], list[BindingStatus]]:
    """Return the status of each agent, and of each session that only threads reach.

    A detached agent and a job's session are listed only while they have unfinished work.
    """
    listed = {each.id: each for each in [*bindings.attached(tx), *bindings.never_attached(tx), *also_at_work(tx)]}
    agents = [of_binding(tx, each, online=online) for each in listed.values() if not each.thread_only]
    return agents, [of_binding(tx, each, online=online) for each in listed.values() if each.thread_only]


def given_platforms(now: BindingStatus, platforms_on: Collection[str]) -> BindingStatus:
    """Return the status as offline if the running hub does not use its channel's platform."""
    platform = platform_of(now.channel)
    if platform in platforms_on or now.state == "Detached":
        return now
    reason = (
        f"{platform.capitalize()} is off, because its tokens are missing or were rejected. "
        "Nothing is read or posted there. `relay doctor` says what to do."
    )
    return replace(now, state="Offline", reason=reason)


def on_bridge(tx: Transaction, bridge: str, *, thread_only: bool = False) -> list[OwnBinding]:
    """Return the bridge's attached agents or, with `thread_only`, its sessions that only threads reach."""
    among = bindings.never_attached(tx) if thread_only else bindings.attached(tx)
    own = (of_binding(tx, each, online=True) for each in among if each.session.bridge == bridge)
    return [OwnBinding(*(getattr(each, field.name) for field in fields(OwnBinding))) for each in own]
