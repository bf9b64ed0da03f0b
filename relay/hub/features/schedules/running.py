"""Starts the runs that are due. A run is queued in the transaction that moves its schedule on, so it happens once."""

import math
import secrets

from sqlmodel import col, func, select

from platforms.base import Place
from relay.common.text import duration
from relay.config.settings import ModelChoice
from relay.errors import RelayError
from relay.hub import outbox, queue
from relay.hub.bindings import bindings
from relay.hub.core import access, audit, clocks, names, notices, profiles, threads
from relay.hub.core.access import RELAY, Policy
from relay.hub.features.schedules import managing, rules
from relay.store.database import Transaction
from relay.store.tables import Binding, BudgetHold, Command, Origin, Schedule, ScheduledRun, State

_ON_TIME_SECONDS = 120


class CannotRun(RelayError):
    """The text completes the sentence "It cannot run, because ..."."""


def run_due(tx: Transaction, policy: Policy) -> float:
    """Start every run that is due. Return the seconds until the next one."""
    planned = select(Schedule).where(col(Schedule.next_at).is_not(None)).order_by(col(Schedule.id))
    for schedule in tx.exec(planned.where(Schedule.planned_at > tx.now + clocks.TOLERANCE_SECONDS)).all():
        if not _pause_if_unreadable(tx, schedule):
            managing.plan(tx, schedule, after=tx.now)  # The clock was ahead, and has been put right.
    for schedule in tx.exec(planned.where(col(Schedule.next_at) <= tx.now)).all():
        if not _pause_if_unreadable(tx, schedule):
            _take_due_run(tx, policy, schedule)
    next_at = tx.exec(select(func.min(Schedule.next_at))).one()
    return math.inf if next_at is None else next_at - tx.now


def _pause_if_unreadable(tx: Transaction, schedule: Schedule) -> bool:
    """Return whether the schedule had to be paused. An error in one schedule would stop all the others."""
    if why := managing.why_unreadable(schedule):
        managing.pause_and_tell(tx, schedule, why)
    return bool(why)


def _take_due_run(tx: Transaction, policy: Policy, schedule: Schedule) -> None:
    assert schedule.next_at is not None
    first = schedule.next_at
    due = rules.latest_run(managing.rule_of(schedule), first, tx.now)
    managing.plan(tx, schedule, after=tx.now)
    due_at = managing.clock_time(schedule, due)
    if tx.now - due > policy.stale_after:
        _tell_of_missed_run(tx, schedule, due_at, tx.now - due)
    elif unfinished := _unfinished_run(tx, schedule):
        text = f"The run of schedule {schedule.id} on {due_at} is skipped, as is each one until this has finished."
        outbox.reply(tx, unfinished, text, once=f"schedule-skipped-{unfinished.id}")
    elif not _has_run(tx, schedule, key := f"{Origin.SCHEDULE}-{schedule.id}-{due:.0f}"):
        lateness = f"It was due on {due_at}, while the relay was away." if tx.now - due > _ON_TIME_SECONDS else ""
        others = "Earlier runs were missed, and are not made up for." if due > first else ""
        try:
            start(tx, policy, schedule, key, f"{lateness} {others}".strip())
        except CannotRun as reason:
            has_access = access.may_operate(tx, policy, managing.agent_of(tx, schedule), schedule.author)
            managing.pause_and_tell(tx, schedule, str(reason), tells_owner=not has_access)
            return
    if schedule.next_at is None:
        tx.delete(schedule)


def _has_run(tx: Transaction, schedule: Schedule, key: str) -> bool:
    """Return whether this run has been made, which it can have been only if the clock has gone back."""
    same = select(Command.id).filter_by(binding_id=managing.agent_of(tx, schedule).id, source_key=key)
    return tx.exec(same).first() is not None


def _tell_of_missed_run(tx: Transaction, schedule: Schedule, due_at: str, age: float) -> None:
    if schedule.next_at is None:
        way_on = f"It had no other run, so it is gone. Its text was:\n{notices.block(schedule.text)}"
    else:
        way_on = f"{managing.next_runs(schedule)} `/schedule run {schedule.id}` runs it now."
    text = (
        f"{managing.title(schedule)} did not run on {due_at}, because the relay was away. "
        f"That is {duration(age)} ago, so it is not made up for. {way_on}"
    )
    outbox.say(tx, Place(schedule.channel), managing.agent_of(tx, schedule).name, text)
    audit.record(tx, RELAY, "schedule missed", schedule.channel, detail=f"schedule {schedule.id}")


def _unfinished_run(tx: Transaction, schedule: Schedule) -> Command | None:
    """Return the run that is still to finish. One that was held for its age gives way to a newer one instead."""
    last = tx.get(Command, schedule.last_command_id) if schedule.last_command_id else None
    if not last or last.state not in (*queue.WAITING, State.RUNNING):
        return None
    hold = tx.get(BudgetHold, last.id)
    return last if hold or last.state is not State.HELD else None


def agent_for_a_run(tx: Transaction, policy: Policy, schedule: Schedule) -> tuple[Binding, ModelChoice]:
    """Return the schedule's agent and its choice of model, after checking that it may still run."""
    if why := managing.why_unreadable(schedule):
        raise CannotRun(why)
    binding = bindings.itself_or_successor(tx, schedule.binding)
    if not binding:
        raise CannotRun(f"{schedule.binding.name} has been detached")
    if not access.may_operate(tx, policy, binding, schedule.author):
        raise CannotRun(f"{notices.person(schedule.author)}, who made it, is no longer an operator of {binding.name}")
    if not schedule.profile:
        return binding, ModelChoice()
    try:
        return binding, profiles.choice_of(policy, schedule.profile, binding.session.runtime)
    except RelayError:
        raise CannotRun(f"the config no longer has the profile `{schedule.profile}` for {binding.name}") from None


def opening_of(schedule_id: int, author: str, text: str, remark: str = "") -> str:
    heading = f"Schedule {schedule_id}, for {notices.person(author)}"
    return notices.paragraphs(f"{heading}:\n{notices.block(text)}", remark)


def start(
    tx: Transaction, policy: Policy, schedule: Schedule, key: str, remark: str, *, is_shown: bool = False
) -> Command:
    """Queue a run in a thread of its own. With `is_shown`, even a quiet schedule posts it."""
    binding, choice = agent_for_a_run(tx, policy, schedule)
    try:
        queue.check_not_full(tx, binding)
    except queue.NotQueued:
        raise CannotRun(f"the queue of {binding.name} is full") from None
    last = tx.get(Command, schedule.last_command_id) if schedule.last_command_id else None
    if last and last.state is State.HELD:
        queue.cancel(tx, last, RELAY, "a later run of its schedule takes its place")
    thread = outbox.unopened_thread()
    if schedule.is_fresh:
        threads.give_fresh_session(tx, binding, thread)
    is_quiet = schedule.is_quiet and not is_shown
    new = queue.NewCommand(
        origin=Origin.SCHEDULE,
        binding=binding,
        author=schedule.author,
        source_key=key,
        text=schedule.text,
        mentions=names.mentioned_in(schedule.text),
        thread=thread,
        opening="" if is_quiet else opening_of(schedule.id, schedule.author, schedule.text, remark),
        audit_detail=f"schedule {schedule.id}",
    )
    command = queue.enqueue(tx, policy, new)
    tx.add(
        ScheduledRun(
            command_id=command.id, schedule_id=schedule.id, is_quiet=is_quiet, model=choice.model, effort=choice.effort
        )
    )
    schedule.binding, schedule.last_command_id = binding, command.id
    return command


def run_now(tx: Transaction, policy: Policy, schedule: Schedule, actor: str) -> Command:
    if unfinished := _unfinished_run(tx, schedule):
        raise RelayError(f"Nothing was done: its run #{unfinished.id} is {unfinished.state}. Wait for that to finish.")
    key = f"{Origin.SCHEDULE}-{schedule.id}-{secrets.token_hex(8)}"
    try:
        return start(tx, policy, schedule, key, f"It runs now, as {notices.person(actor)} asked.", is_shown=True)
    except CannotRun as reason:
        raise RelayError(f"Nothing was done: {reason}.") from None
