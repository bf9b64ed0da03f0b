"""What a schedule adds to its commands: a last check, a profile, silence, and a count of failures."""

import re
from collections.abc import Iterator
from dataclasses import replace

from relay.hub import outbox, queue
from relay.hub.core import access, threads, turn_log
from relay.hub.core.access import RELAY, Policy
from relay.hub.core.sections import Section
from relay.hub.features.schedules import managing, running
from relay.protocol.messages import Activity, Order
from relay.store.database import Topic, Transaction
from relay.store.tables import Command, Origin, Schedule, ScheduledRun, State
from runtimes.base import Finished

_MOST_FAILURES = 3
_MOST_CHARS_OF_NOTHING = 2_000
_NOTHING = "NOTHING_TO_REPORT"
# The phrase counts only as the whole answer, since it could end one section of a report. The marker may follow text.
_IS_NOTHING = re.compile(rf"(?i:\W*nothing to report\W*)|(?:.*\n)?[^\w\n]*{_NOTHING}\W*", re.DOTALL)


def _run_of(tx: Transaction, command: Command) -> ScheduledRun | None:
    return tx.get_one(ScheduledRun, command.id) if command.origin is Origin.SCHEDULE else None


def cancel_without_access(tx: Transaction, policy: Policy, command: Command) -> None:
    """Check the author again, since the run may have waited for a long time."""
    if command.origin is Origin.SCHEDULE and not access.may_operate(tx, policy, command.binding, command.author):
        queue.cancel(tx, command, RELAY, "the schedule's author is no longer an operator")


def add_to_order(tx: Transaction, command: Command, order: Order) -> Order:
    if not (run := _run_of(tx, command)):
        return order
    if run.model:  # Another model may not have the effort that was chosen in chat.
        order = replace(order, model=run.model, effort="")
    return replace(order, effort=run.effort or order.effort)


def sections(tx: Transaction, policy: Policy, command: Command) -> Iterator[Section]:
    if run := _run_of(tx, command):
        quiet = f" If there is nothing that they need to know, answer with only this word: {_NOTHING}"
        yield Section(f"This runs on a schedule that its author set up earlier.{quiet if run.is_quiet else ''}")


def _is_nothing_to_report(tx: Transaction, command: Command, answer: str) -> bool:
    """A turn that has changed files always has something to report."""
    turn = turn_log.latest_of(tx, command)
    return bool(len(answer) < _MOST_CHARS_OF_NOTHING and _IS_NOTHING.fullmatch(answer)) and not (
        turn and turn.files_changed
    )


def open_thread_for_a_report(tx: Transaction, command: Command, result: Finished) -> Finished:
    """Begin a quiet run's thread, once it is clear that its outcome will be posted."""
    run = _run_of(tx, command)
    if not (run and outbox.lacks_opening(tx, command)):
        return result
    if result.status != "completed" or not _is_nothing_to_report(tx, command, result.answer):
        outbox.open_thread(tx, command, running.opening_of(run.schedule_id, command.author, command.text))
    return result


def keeps_quiet(tx: Transaction, command: Command) -> bool:
    return command.origin is Origin.SCHEDULE and outbox.lacks_opening(tx, command)


def end_unseen_session(tx: Transaction, policy: Policy, command: Command, activity: Activity) -> None:
    """Let go of a quiet run's own session. No thread leads to it, and its background work would keep it open."""
    if keeps_quiet(tx, command) and (thread := threads.with_own_session(tx, command.binding, command.thread)):
        tx.delete(thread)


def count_failures(tx: Transaction, policy: Policy, command: Command, activity: Activity) -> None:
    """Pause the schedule after three failures in a row. A run that a person has stopped counts neither way."""
    run = _run_of(tx, command)
    schedule = tx.get(Schedule, run.schedule_id) if run else None
    if not schedule or (command.state is State.INTERRUPTED and command.interrupted_by not in (None, RELAY)):
        return
    schedule.failures = 0 if command.state is State.COMPLETED else schedule.failures + 1
    tx.wake(Topic.VIEWS)
    if schedule.failures >= _MOST_FAILURES and schedule.next_at is not None:
        managing.pause_and_tell(tx, schedule, f"its last {_MOST_FAILURES} runs failed, the latest as #{command.id}")
