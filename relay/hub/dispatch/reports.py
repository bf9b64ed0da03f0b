"""Applies what a bridge reports about its work under a lease. A report can arrive late, or more than once."""

from dataclasses import replace

from relay.hub import features, outbox, queue
from relay.hub.bindings import branches
from relay.hub.core import audit, buttons, notices, turn_log
from relay.hub.core.access import RELAY, Policy
from relay.hub.dispatch import leases, results
from relay.hub.features.permissions import turns as permissions
from relay.hub.queue import approvals
from relay.protocol.messages import (
    Activity,
    Afterwards,
    Asked,
    Created,
    Following,
    Notice,
    Outcome,
    Quiet,
    Remark,
    Report,
    Waiting,
    Withdrawn,
    Working,
)
from relay.protocol.tasks import Steer
from relay.store.database import Topic, Transaction
from relay.store.queries import waits
from relay.store.tables import Command, Request, Session, State
from runtimes.base import Branched, Declined, Finished, Retrying, Unread

_FEATURE_FAILED = (
    "The relay failed at what should follow from this turn, such as a hand-off, so that has not happened. "
    "Its log has the details."
)


def apply(tx: Transaction, policy: Policy, report: Report, *, with_features: bool = True) -> bool:
    """Apply one report. Return False if a newer claim has fenced its lease out."""
    event = report.event
    if isinstance(event, Withdrawn):
        approvals.withdraw(tx, event.key)
        return True
    if isinstance(event, Afterwards | Asked):
        return _apply_without_a_lease(tx, policy, event, report)
    session, command = leases.leased_by(tx, report.lease)
    if session.fence != report.lease.fence:
        is_a_repeat = command and command.state in (State.COMPLETED, State.FAILED, State.INTERRUPTED)
        if not is_a_repeat:
            audit.record(tx, RELAY, "fenced out", command.channel if command else None, detail=event.kind)
        return False
    if command and command.state is State.RUNNING:
        _record_running(tx, command, report)
        for on_report in features.ON_REPORT if with_features else []:
            on_report(tx, policy, command, report)
    if isinstance(event, Created):
        _record_created(tx, session, command, event)
    elif isinstance(event, Waiting):
        if command and command.state in queue.ACTIVE:
            _record_wait_for_directory(tx, command, event)
    elif isinstance(event, Outcome):
        state_before = command.state if command else None
        _apply_outcome(tx, policy, session, command, event, report)
        if command and command.state is not state_before and report.activity and report.activity.ended_seconds_ago:
            turn_log.backdate_end(tx, command, report.activity.ended_seconds_ago)
        if with_features and command and command.state not in (state_before, State.QUEUED):
            for after_turn in features.AFTER_TURN:
                after_turn(tx, policy, command, report.activity or Activity())
    return True


def apply_without_features(tx: Transaction, policy: Policy, report: Report) -> bool:
    """Apply a report after `apply` has failed. An error in a feature must not keep an answer from its thread."""
    is_applied = apply(tx, policy, report, with_features=False)
    _, command = leases.leased_by(tx, report.lease)
    if command:
        outbox.reply(tx, command, _FEATURE_FAILED, once=f"{command.tag}-feature-failed")
    return is_applied


def _record_running(tx: Transaction, command: Command, report: Report) -> None:
    if report.activity:
        turn_log.record(tx, command, report.activity, show=report.event == Working(is_shown=True))
    if isinstance(report.event, Notice):
        _post_notice(tx, command, report.event, report.sequence)


def _record_created(tx: Transaction, session: Session, command: Command | None, event: Created) -> None:
    if session.reference:
        return
    session.reference = event.reference
    session.directory = event.directory or session.directory
    branches.follow(tx, session)
    if command and event.remark:
        outbox.reply(tx, command, event.remark)


def _apply_outcome(
    tx: Transaction, policy: Policy, session: Session, command: Command | None, event: Outcome, report: Report
) -> None:
    if session.lease_holder:
        results.settle(tx, policy, session, command, event, report.note)
        leases.end(tx, session)
    elif command and command.state is State.UNCERTAIN and isinstance(event, Finished) and event.status != "interrupted":
        results.finish(tx, policy, command, event, report.note)  # It is late, but no newer claim has fenced it out.


def _record_wait_for_directory(tx: Transaction, command: Command, event: Waiting) -> None:
    ahead = tx.get(Command, event.command) if event.command else None
    whose = "a turn from elsewhere"
    if ahead and ahead.channel == command.channel:
        whose = f"#{ahead.id} of {ahead.binding.name}"
    reason = f"Waiting for {whose}, which can write in an overlapping directory."
    waits.save(tx, command.id, waits.Wait(reason, behind=event.command))
    outbox.reply(tx, command, f"{reason} This goes on by itself, in turn.", once=f"{command.tag}-waiting")
    tx.wake(Topic.VIEWS)


def _post_notice(tx: Transaction, command: Command, event: Notice, sequence: int) -> None:
    once_a_turn = f"{command.tag}-{event.kind}"
    once_a_report = f"{once_a_turn}-{sequence}"
    stop = [buttons.for_command("Stop", "interrupt", command)]
    match event:
        case Declined():
            outbox.reply(tx, command, notices.declined(event), once=once_a_report)
        case Remark() if event.file:
            if outbox.lacks_opening(tx, command):  # A file cannot begin a thread.
                outbox.open_thread(tx, command, "The agent's file is in the thread.")
            place, label = outbox.place_of(command), outbox.label_of(command)
            outbox.upload(tx, place, label, event.text, event.file, once=once_a_report)
        case Remark():
            outbox.reply(tx, command, event.text, once=once_a_report)
        case Unread():
            outbox.reply(tx, command, notices.not_delivered(Steer.text_in(event.text)), once=once_a_report)
        case Branched():
            outbox.reply(tx, command, notices.branched(event.turns), once=once_a_turn)
        case Retrying():
            once_a_cause = f"{once_a_turn}-{event.problem.cause}"
            outbox.reply(tx, command, notices.retrying(event.problem), stop, once=once_a_cause)
        case Quiet():
            outbox.reply(tx, command, notices.quiet(event.seconds), stop, once=once_a_turn)
        case Following():
            outbox.reply(tx, command, notices.FOLLOWING, stop, once=once_a_turn)


def _add_request(tx: Transaction, policy: Policy, command: Command, event: Asked, *, alive: bool) -> None:
    if known := tx.get(Request, event.key):
        if alive and known.command_id == command.id:
            approvals.take_up_again(tx, known, event.life)
        return
    is_allowed = alive and any(allows(tx, policy, command, event) for allows in features.ALLOWS_REQUEST)
    note = permissions.note_on_plans(tx, command) if event.request.kind == "plan" else ""
    if note:  # The runtime says that it would leave plan mode, and does not know that the next turn is put back in it.
        event = replace(event, request=replace(event.request, what="to carry out this plan"))
    approvals.add(tx, policy, command, event, alive=alive, is_allowed=is_allowed, note=note)


def _apply_without_a_lease(tx: Transaction, policy: Policy, event: Afterwards | Asked, report: Report) -> bool:
    """Apply a report that can come after its lease has ended. It changes no command's state, so no fence applies."""
    command, lease = tx.get(Command, event.command), report.lease
    if not command or command.session_id != lease.session:
        return False
    if isinstance(event, Asked):
        alive = event.late or (command.state is State.RUNNING and command.fence == lease.fence)
        _add_request(tx, policy, command, event, alive=alive)
        return True
    text = notices.declined(event.event) if isinstance(event.event, Declined) else notices.own_turn(event.event)
    outbox.reply(tx, command, text, once=f"afterwards-{command.id}-{report.sequence}")
    return True
