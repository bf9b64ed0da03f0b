"""Lets an external worker claim, renew and complete commands, with the same leases and fencing as a bridge."""

import math

from sqlmodel import col, select

from relay.api import queue as api
from relay.api.messages import StoredFile
from relay.common.redact import redact_and_say_so
from relay.errors import CallRefused
from relay.hub.api.callers import Caller, not_found
from relay.hub.api.handling import NothingYet, handles
from relay.hub.bindings import bindings, status
from relay.hub.dispatch import leases, prompt, reports, starts
from relay.protocol.messages import Assignment, Lease, Report, Start
from relay.store.database import Topic, Transaction
from relay.store.queries import sessions
from relay.store.tables import EXTERNAL, Binding, Command, Session, State
from runtimes.base import Cause, Finished, Problem

_LEASE_LOST = "The lease is over: it lapsed, or a newer claim has the session. Stop work on this command."


def _bindings_in(caller: Caller, channel: str | None) -> list[Binding]:
    """Return the bindings of one channel or, with None, of all the caller's channels."""
    if channel:
        caller.require_channel(channel)
    channels = [channel] if channel else caller.channels
    return [binding for each in channels for binding in bindings.attached_in(caller.tx, each)]


def _describe_binding(tx: Transaction, binding: Binding) -> api.Binding:
    current = status.of_binding(tx, binding, online=True)
    return api.Binding(
        channel=current.channel,
        agent=current.name,
        runtime=current.runtime,
        role=current.role,
        state=current.state,
        reason=current.reason,
        takes_jobs=binding.takes_hand_offs,
        running=current.running.id if current.running else None,
        queued=current.queued,
        undecided=current.undecided,
    )


@handles(api.BindingsStatus)
def bindings_status(caller: Caller, request: api.BindingsStatus) -> api.Bindings:
    found = _bindings_in(caller, request.channel)
    return api.Bindings(bindings=[_describe_binding(caller.tx, binding) for binding in found])


def _extend_lease(tx: Transaction, session: Session, seconds: float) -> float:
    """Make the session's lease last `seconds` from now, and return when it expires."""
    session.lease_expires_at = tx.now + seconds
    tx.wake(Topic.LAPSES)
    return session.lease_expires_at


def _describe_claim(caller: Caller, command: Command, assignment: Assignment, seconds: float) -> api.Claimed:
    order = assignment.order
    claimed = api.ClaimedCommand(
        id=command.id,
        fence=assignment.lease.fence,
        expires_at=_extend_lease(caller.tx, command.session, seconds),
        channel=command.channel,
        agent=command.binding.name,
        session=command.session_id,
        author=command.author,
        text=command.text,
        prompt=prompt.build(prompt.gather(caller.tx, caller.policy, command), names={}),
        model=order.model,
        effort=order.effort,
        files=[StoredFile(id=file.id, name=file.name) for file in order.files],
    )
    return api.Claimed(command=claimed)


@handles(api.Claim)
def claim(caller: Caller, request: api.Claim) -> api.Claimed | NothingYet:
    """Lease the next queued command of the caller's external bindings, and mark it as running."""
    tx = caller.tx
    own = [each for each in _bindings_in(caller, request.channel) if each.session.bridge == caller.id]
    binding_ids = [each.id for each in own if not request.agent or bindings.by_name([each], request.agent)]
    if not binding_ids:
        fix = f"An operator can run `relay attach CHANNEL --runtime {EXTERNAL} --worker {caller.name}`."
        raise CallRefused("not_found", f"This token works no such binding. {fix}")
    waiting = select(Command.session_id).where(Command.state == State.QUEUED, col(Command.binding_id).in_(binding_ids))
    own_sessions = set(tx.exec(waiting))
    due: list[float] = []
    for free in sessions.free_with_work(tx, caller.id):
        if free.id not in own_sessions:
            continue
        while assignment := leases.claim(tx, caller.policy, caller.id, free.id, due):
            start = Start(assignment.lease, "", tx.get_one(Session, free.id).permissions)
            if command := starts.start(tx, caller.policy, start):
                return _describe_claim(caller, command, assignment, request.lease_seconds)
    return NothingYet(api.Claimed(command=None), due_in=min(due, default=math.inf) - tx.now)


def _own_command(caller: Caller, command_id: int) -> Command:
    """Return a command that has been claimed in one of the caller's sessions, or refuse the call."""
    command = caller.tx.get(Command, command_id)
    if not (command and command.fence and command.session.bridge == caller.id and command.channel in caller.channels):
        raise not_found("command")
    return command


def require_lease(caller: Caller, command_id: int, fence: int) -> Command:
    """Return a running command, or refuse the call if the caller's lease on it is over."""
    command = _own_command(caller, command_id)
    is_this_attempt = command.state is State.RUNNING and command.fence == fence
    if not is_this_attempt or command.session.lease_expires_at <= caller.tx.now:
        raise CallRefused("lease_lost", _LEASE_LOST)
    return command


@handles(api.Renew)
def renew(caller: Caller, request: api.Renew) -> api.Renewed:
    command = require_lease(caller, request.command, request.fence)
    expires_at = _extend_lease(caller.tx, command.session, request.lease_seconds)
    return api.Renewed(expires_at=expires_at, interrupt=bool(command.interrupted_by))


@handles(api.Complete)
def complete(caller: Caller, request: api.Complete) -> api.Completed | CallRefused:
    """Record a command's outcome, as if a bridge had reported it."""
    command = _own_command(caller, request.command)
    text = redact_and_say_so(request.text)
    result = Finished(request.status, text)
    if request.status == "failed":
        result = Finished("failed", problem=Problem(Cause.OTHER, text.strip() or "Its worker gave no reason."))
    if command.state in (State.COMPLETED, State.FAILED, State.INTERRUPTED) and command.fence == request.fence:
        raise CallRefused("conflict", f"That command is already {command.state}.")
    if request.fence == command.session.fence and request.fence != command.fence:  # The fence is another command's.
        raise CallRefused("lease_lost", _LEASE_LOST)
    state_before = command.state
    reports.apply(caller.tx, caller.policy, Report(Lease(command.session_id, request.fence), result))
    if command.state is state_before:  # The report was fenced out. Returning the refusal keeps the audit row.
        return CallRefused("lease_lost", _LEASE_LOST)
    return api.Completed(state=command.state)
