"""Handing work to a bridge, under a lease on its session."""

import secrets
from collections.abc import Iterator
from typing import Literal

from sqlmodel import col, select

from relay.hub import queue
from relay.hub.core import audit, files, threads
from relay.hub.core.access import RELAY, Policy
from relay.hub.dispatch import errands, inquiries
from relay.hub.features.teams import brakes
from relay.hub.features.terminal import mirroring
from relay.hub.queue import approvals, cut_turns
from relay.protocol.messages import Assignment, Directive, FileRef, Interrupt, Lease, Order, Poll, Release, Work
from relay.store.database import Topic, Transaction
from relay.store.queries import commands, polls, sessions
from relay.store.tables import BY_AGENTS, JOB, Channel, Command, Job, Session, State

_NO_JOB = Job(command_id=0, caller="")
_MOST_CLAIMS = 20  # in one poll, so that no interrupt waits long behind them


def active_command(tx: Transaction, session: Session) -> Command | None:
    query = select(Command).where(Command.session_id == session.id, col(Command.state).in_(queue.ACTIVE))
    return tx.exec(query).first()


def end(tx: Transaction, session: Session) -> None:
    """The fence stays, so that a late result counts until the next claim."""
    sessions.end_lease(tx, session)
    tx.wake(Topic.QUEUE, session.bridge)


def serve(tx: Transaction, policy: Policy, poll: Poll, *, claiming: bool = True) -> tuple[Work, float]:
    """What the bridge should do now, and in how many seconds something may fall due without anyone's doing."""
    assignments: list[Assignment] = []
    directives: list[Directive] = []
    held, due = set(), [tx.now + policy.lease_seconds]
    working, interrupting = set(poll.working), set(poll.interrupting)
    # With no command, a lease's was cancelled while it waited for its directory, unless this is a probe.
    for number, fence, holder, expires_at, should_stop in sessions.leased(tx, poll.bridge):
        if holder == poll.holder and (lease := Lease(number, fence)) in working:
            held.add(lease)
            if abs(expires_at - tx.now - policy.lease_seconds) > policy.lease_seconds / 3:  # not a write at every poll
                tx.get_one(Session, number).lease_expires_at = tx.now + policy.lease_seconds
            if should_stop and lease not in interrupting:
                directives.append(Interrupt(lease))
        elif holder != poll.holder and expires_at > tx.now:
            due.append(expires_at)
        elif claiming:
            assignments += _take_back(tx, policy, poll, tx.get_one(Session, number))
    for number, pause_cause, probe_at in wanting_work(tx, poll.bridge) if claiming else ():
        if len(assignments) >= _MOST_CLAIMS:
            break
        if not pause_cause:
            assignments += filter(None, [claim(tx, policy, poll.holder, number)])
        elif probe_at <= tx.now:
            assignments.append(_assign(tx, policy, poll.holder, tx.get_one(Session, number), "probe"))
        else:
            due.append(probe_at)
    directives += [Release(number) for number in poll.open_sessions if not sessions.is_in_use(tx, number)]
    if poll.watching or polls.anything_besides_commands(tx):
        directives += [*approvals.serve(tx, policy, poll, due), *errands.serve(tx, poll), *mirroring.serve(tx, poll)]
        directives += inquiries.serve(tx, poll)
    ended = tuple(lease for lease in poll.working if lease not in held)
    return Work(tuple(assignments), tuple(directives), ended), min(due) - tx.now


def _take_back(tx: Transaction, policy: Policy, poll: Poll, session: Session) -> Iterator[Assignment]:
    command = active_command(tx, session)
    if command and command.state is State.RUNNING:
        audit.record(tx, RELAY, "recovering", command.channel, command.id)
        yield _assign(tx, policy, poll.holder, session, "recover", command)
        return
    if command:
        queue.move(tx, command, State.QUEUED, RELAY, "its lease was taken back")
    end(tx, session)


def wanting_work(tx: Transaction, bridge: str) -> list[sessions.FreeSession]:
    """Each free session's id, why it is paused, and when to probe it."""
    return sessions.free_with_work(tx, bridge)


def _has_room(tx: Transaction, command: Command) -> bool:
    """After `new` a binding or a thread has two sessions, and both work in one directory."""
    active = commands.active_threads(tx, command.binding_id)
    return (
        len(active) < command.binding.parallel and command.thread not in active and not threads.is_paused(tx, command)
    )


def claim(tx: Transaction, policy: Policy, holder: str, session_id: int) -> Assignment | None:
    while (found := commands.next_queued(tx, session_id)) and sessions.lock(tx, session_id):
        number, is_waiting = found
        if is_waiting or not _has_room(tx, command := queue.load(tx, number)):
            break
        if not (queue.hold_if_stale(tx, policy, command) or brakes.hold_if_tripped(tx, policy, command)):
            queue.move(tx, command, State.CLAIMED, RELAY, tag=secrets.token_hex(6))
            return _assign(tx, policy, holder, command.session, "run", command)
    if not found:
        cut_turns.tell_waiting(tx, session_id)
    return None


def _assign(
    tx: Transaction,
    policy: Policy,
    holder: str,
    session: Session,
    task: Literal["run", "recover", "probe"],
    command: Command | None = None,
) -> Assignment:
    sessions.begin_lease(tx, session, holder, tx.now + policy.lease_seconds)
    lease = Lease(session.id, session.fence)
    spec = threads.spec_of(session)
    if not command:
        return Assignment(task, lease, spec, paused_for=session.pause_cause)
    command.fence = session.fence
    sent = tuple(FileRef(file.id, file.name) for file in files.of(tx, command)) if command.files else ()
    binding = command.binding
    own = threads.with_own_session(tx, binding, command.thread) or binding
    job = tx.get_one(Job, command.id) if command.origin == JOB else _NO_JOB
    model = job.model or own.model or binding.model
    effort = job.effort or ("" if job.model else own.effort or binding.effort)  # another model may not have it
    order = Order(
        *(model, effort, command.skill, command.origin == "compact", sent),
        wants_token=binding.gets_token,
        image_folder=job.image_folder,
        guarded=binding.guarded,
        wants_evidence=command.origin in BY_AGENTS or tx.get_one(Channel, command.channel).has_hand_offs,
    )
    return Assignment(task, lease, spec, command.id, command.tag, order=order)
