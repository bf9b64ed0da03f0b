"""The queue of a binding whose runtime is `external`. Its worker has a bridge's leases and fencing."""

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

_LOST = "The lease is over: it lapsed, or a newer claim has the session. Stop work on this command."


def _meant(caller: Caller, channel: str | None) -> list[Binding]:
    if channel:
        caller.require(channel)
    return [
        each for one in ([channel] if channel else caller.channels) for each in bindings.attached_in(caller.tx, one)
    ]


@handles(api.BindingsStatus)
def of_bindings(caller: Caller, wanted: api.BindingsStatus) -> api.Bindings:
    def describe(binding: Binding) -> api.Binding:
        now = status.of_binding(caller.tx, binding, online=True)
        same = {
            name: getattr(now, name)
            for name in ("channel", "runtime", "role", "state", "reason", "queued", "undecided")
        }
        running = now.running.id if now.running else None
        return api.Binding(agent=now.name, takes_jobs=binding.takes_hand_offs, running=running, **same)

    return api.Bindings(bindings=list(map(describe, _meant(caller, wanted.channel))))


def _extend(tx: Transaction, session: Session, seconds: float) -> float:
    session.lease_expires_at = tx.now + seconds
    tx.wake(Topic.LAPSES)
    return session.lease_expires_at


def _claimed(caller: Caller, command: Command, assignment: Assignment, seconds: float) -> api.Claimed:
    order = assignment.order
    claimed = api.ClaimedCommand(
        id=command.id,
        fence=assignment.lease.fence,
        expires_at=_extend(caller.tx, command.session, seconds),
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
def claim(caller: Caller, wanted: api.Claim) -> api.Claimed | NothingYet:
    tx, own = caller.tx, [each for each in _meant(caller, wanted.channel) if each.session.bridge == caller.id]
    if not (ids := [each.id for each in own if not wanted.agent or bindings.by_name([each], wanted.agent)]):
        fix = f"An operator can run `relay attach CHANNEL --runtime {EXTERNAL} --worker {caller.name}`."
        raise CallRefused("not_found", f"This token works no such binding. {fix}")
    waiting = select(Command.session_id).where(Command.state == State.QUEUED, col(Command.binding_id).in_(ids))
    own_sessions = set(tx.exec(waiting))
    for free in sessions.free_with_work(tx, caller.id):
        if free.id not in own_sessions:
            continue
        while assignment := leases.claim(tx, caller.policy, caller.id, free.id):
            opened = Start(assignment.lease, "", tx.get_one(Session, free.id).permissions)
            if command := starts.start(tx, caller.policy, opened):
                return _claimed(caller, command, assignment, wanted.lease_seconds)
    return NothingYet(api.Claimed(command=None))


def _own(caller: Caller, number: int) -> Command:
    command = caller.tx.get(Command, number)
    if not (command and command.fence and command.session.bridge == caller.id and command.channel in caller.channels):
        raise not_found("command")
    return command


def held(caller: Caller, number: int, fence: int) -> Command:
    command = _own(caller, number)
    if (command.state, command.fence) != (State.RUNNING, fence) or command.session.lease_expires_at <= caller.tx.now:
        raise CallRefused("lease_lost", _LOST)
    return command


@handles(api.Renew)
def renew(caller: Caller, wanted: api.Renew) -> api.Renewed:
    tx, command = caller.tx, held(caller, wanted.command, wanted.fence)
    return api.Renewed(
        expires_at=_extend(tx, command.session, wanted.lease_seconds), interrupt=bool(command.interrupted_by)
    )


@handles(api.Complete)
def complete(caller: Caller, wanted: api.Complete) -> api.Completed | CallRefused:
    command, text = _own(caller, wanted.command), redact_and_say_so(wanted.text)
    result = Finished(wanted.status, text)
    if wanted.status == "failed":
        result = Finished("failed", problem=Problem(Cause.OTHER, text.strip() or "Its worker gave no reason."))
    if command.state in (State.COMPLETED, State.FAILED, State.INTERRUPTED) and command.fence == wanted.fence:
        raise CallRefused("conflict", f"That command is already {command.state}.")
    if wanted.fence == command.session.fence != command.fence:  # another command's
        raise CallRefused("lease_lost", _LOST)
    before = command.state
    reports.apply(caller.tx, caller.policy, Report(Lease(command.session_id, wanted.fence), result))
    return CallRefused("lease_lost", _LOST) if command.state is before else api.Completed(state=command.state)
