"""Answers a bridge's poll: renews its leases, takes back lost ones, and claims new commands for it.

A lease gives one holder a session for a time. Each new lease has a higher fence, so a report under an old one can be
told apart and ignored.
"""

import secrets
from dataclasses import dataclass, field, replace
from typing import Literal

from sqlmodel import col, select

from relay.hub import features, queue
from relay.hub.bindings import branches
from relay.hub.core import audit, files, threads, turn_log
from relay.hub.core.access import RELAY, Policy
from relay.hub.dispatch import bridge_calls
from relay.hub.features.permissions import turns as permissions
from relay.hub.features.terminal import mirroring
from relay.hub.queue import approvals, cut_turns
from relay.protocol.messages import Assignment, Directive, FileRef, Interrupt, Lease, Order, Poll, Release, Work
from relay.store.database import Topic, Transaction
from relay.store.queries import commands, polls, sessions
from relay.store.tables import Command, Origin, Session, State

_MOST_CLAIMS_IN_A_POLL = 20  # An interrupt must not wait long behind them.


@dataclass(slots=True)
class _Answer:
    """The answer to a poll, while it is being put together."""

    due: list[float]  # At these times there may be work, though nothing wakes the bridge.
    assignments: list[Assignment] = field(default_factory=list)
    directives: list[Directive] = field(default_factory=list)
    still_held: set[Lease] = field(default_factory=set)


def serve(tx: Transaction, policy: Policy, poll: Poll, *, claiming: bool = True) -> tuple[Work, float]:
    """Return what the bridge should do now, and in how many seconds to look again if nothing changes."""
    answer = _Answer(due=[tx.now + policy.lease_seconds])
    _review_leases(tx, policy, poll, answer, claiming=claiming)
    if claiming:
        _assign_free_sessions(tx, policy, poll, answer)
    answer.directives += map(Release, sessions.not_in_use(tx, poll.open_sessions))
    directories = None
    if poll.watching or poll.at_once or polls.anything_besides_commands(tx):
        directories = branches.directories_for(tx, poll)
        answer.directives += approvals.serve(tx, policy, poll, answer.due)
        answer.directives += bridge_calls.serve(tx, poll)
        answer.directives += mirroring.serve(tx, poll)
    ended = tuple(lease for lease in poll.working if lease not in answer.still_held)
    work = Work(tuple(answer.assignments), tuple(answer.directives), ended, directories, is_complete=claiming)
    return work, min(answer.due) - tx.now


def _review_leases(tx: Transaction, policy: Policy, poll: Poll, answer: _Answer, *, claiming: bool) -> None:
    """Renew the leases that the poll names. Take back its holder's other leases, and anyone's expired ones."""
    working, interrupting = set(poll.working), set(poll.interrupting)
    for leased in sessions.leased(tx, poll.bridge):
        lease = Lease(leased.id, leased.fence)
        if leased.holder == poll.holder and lease in working:
            answer.still_held.add(lease)
            renewed_until = tx.now + policy.lease_seconds
            if abs(renewed_until - leased.expires_at) > policy.lease_seconds / 3:  # Most polls write nothing.
                tx.get_one(Session, leased.id).lease_expires_at = renewed_until
            if leased.should_stop and lease not in interrupting:
                answer.directives.append(Interrupt(lease))
        elif leased.holder != poll.holder and leased.expires_at > tx.now:
            answer.due.append(leased.expires_at)
        elif claiming and (recovery := _take_back(tx, policy, poll.holder, tx.get_one(Session, leased.id))):
            answer.assignments.append(recovery)


def _take_back(tx: Transaction, policy: Policy, holder: str, session: Session) -> Assignment | None:
    """End a lost lease. If its command may have reached the agent, assign its recovery instead."""
    command = active_command(tx, session)
    if command and command.state is State.RUNNING:
        audit.record(tx, RELAY, "recovering", command.channel, command.id)
        recorded = replace(turn_log.recorded_of(tx, command), requests=approvals.still_awaited(tx, command))
        return replace(_assign(tx, policy, holder, "recover", command, command.tag), recorded=recorded)
    if command:
        queue.requeue(tx, command, RELAY, "its lease was taken back")
    end(tx, session)
    return None


def _assign_free_sessions(tx: Transaction, policy: Policy, poll: Poll, answer: _Answer) -> None:
    """Claim a command for each free session or, if it is paused, probe it when that is due."""
    for free in sessions.free_with_work(tx, poll.bridge):
        if len(answer.assignments) >= _MOST_CLAIMS_IN_A_POLL:
            break
        if not free.pause_cause:
            if assignment := claim(tx, policy, poll.holder, free.id, answer.due):
                answer.assignments.append(assignment)
        elif free.probe_at <= tx.now:
            session = tx.get_one(Session, free.id)
            lease = _begin(tx, policy, poll.holder, session)
            answer.assignments.append(
                Assignment("probe", lease, threads.spec_of(session), paused_for=session.pause_cause)
            )
        else:
            answer.due.append(free.probe_at)


def claim(
    tx: Transaction, policy: Policy, holder: str, session_id: int, due: list[float] | None = None
) -> Assignment | None:
    """Claim the free session's next command. One that is held instead makes way for the one after it.

    If the command must wait until a certain time, that time is appended to `due`.
    """
    while next_up := commands.next_queued(tx, session_id):
        if next_up.not_before and next_up.not_before > tx.now:
            if due is not None:
                due.append(next_up.not_before)
            return None
        if next_up.must_wait or not sessions.lock(tx, session_id):
            return None
        command = queue.load(tx, next_up.id)
        if not _has_room(tx, command) or polls.is_held_by_a_call(tx, command.binding_id):
            return None
        if _may_run(tx, policy, command):
            queue.claim(tx, command)
            return _assign(tx, policy, holder, "run", command, secrets.token_hex(6))
    cut_turns.tell_waiting(tx, session_id)
    return None


def _has_room(tx: Transaction, command: Command) -> bool:
    """Return whether the binding and the thread can take another turn.

    A free session is not enough. After `new`, a binding or a thread has two sessions that work in one directory.
    """
    busy_threads = commands.active_threads(tx, command.binding_id)
    if len(busy_threads) >= command.binding.parallel or command.thread in busy_threads:
        return False
    return not threads.is_paused(tx, command)


def _may_run(tx: Transaction, policy: Policy, command: Command) -> bool:
    """Let the queue and each feature hold the command. Return whether it is still queued."""
    if queue.hold_if_stale(tx, policy, command):
        return False
    for before_claim in features.BEFORE_CLAIM:
        before_claim(tx, policy, command)
        if command.state is not State.QUEUED:
            return False
    return True


def _begin(tx: Transaction, policy: Policy, holder: str, session: Session) -> Lease:
    sessions.begin_lease(tx, session, holder, tx.now + policy.lease_seconds)
    return Lease(session.id, session.fence)


def _assign(
    tx: Transaction, policy: Policy, holder: str, task: Literal["run", "recover"], command: Command, tag: str
) -> Assignment:
    lease = _begin(tx, policy, holder, command.session)
    commands.set_attempt(tx, command, tag, lease.fence)
    order = Order(
        compact=command.origin is Origin.COMPACT,
        files=tuple(FileRef(file.id, file.name) for file in files.of(tx, command)),
        guarded=command.binding.guarded,
        wants_token=command.binding.gets_token,
        mode=permissions.mode_of(tx, policy, command),
    )
    for adjust in features.ADJUST_ORDER:
        order = adjust(tx, command, order)
    return Assignment(task, lease, threads.spec_of(command.session), command.id, tag, order=order)


def end(tx: Transaction, session: Session) -> None:
    """End the session's lease, so that its next command can be claimed."""
    sessions.end_lease(tx, session)
    tx.wake(Topic.QUEUE, session.bridge)


def active_command(tx: Transaction, session: Session) -> Command | None:
    """Return the session's claimed or running command."""
    query = select(Command).where(Command.session_id == session.id, col(Command.state).in_(queue.ACTIVE))
    return tx.exec(query).first()


def leased_by(tx: Transaction, lease: Lease) -> tuple[Session, Command | None]:
    """Return the lease's session, and the command whose latest attempt was made under it."""
    command_id = commands.id_under_lease(tx, lease.session, lease.fence)
    command = queue.load(tx, command_id) if command_id else None
    return tx.get_one(Session, lease.session), command
