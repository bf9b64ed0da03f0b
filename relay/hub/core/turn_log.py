"""The record of each turn: its steps, its plan and the tokens that it used."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import col, func, select

from relay.protocol.messages import Activity, Changes, Recorded
from relay.store.database import Topic, Transaction
from relay.store.queries import changes
from relay.store.queries import turns as queries
from relay.store.tables import Binding, Command, Session, State, Step, Turn, Verbosity
from runtimes.base import Task, Usage

_TURNS_SEARCHED_FOR_USAGE = 10


@dataclass(frozen=True, slots=True)
class Totals:
    """What some turns have used. A figure is None if no turn reported it."""

    turns: int
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None


def latest_of(tx: Transaction, command: Command) -> Turn | None:
    """Return the turn of the command's latest attempt."""
    query = select(Turn).where(Turn.command_id == command.id, Turn.tag == command.tag)
    # `record` and `end` write with plain SQL, so a turn that is already loaded must be read again.
    return tx.exec(query.execution_options(populate_existing=True)).first()


def record(tx: Transaction, command: Command, activity: Activity, *, show: bool) -> None:
    """Store what the bridge has reported of a running turn. With `show`, post or update its progress message."""
    turn = queries.save_activity(tx, command, activity)
    if activity.usage:
        queries.set_usage(tx, turn.id, activity.usage)
    if activity.changes and activity.changes != Changes():
        changes.save(tx, turn.id, activity.changes)
    _add_steps(tx, turn, activity)
    for result in activity.step_results:
        queries.set_step_result(tx, turn.id, result)
    if show and (turn.attempted or command.binding.verbosity is not Verbosity.QUIET):
        queries.mark_progress_due(tx, turn.id)
        tx.wake(Topic.PROGRESS)


def _add_steps(tx: Transaction, turn: queries.SavedTurn, activity: Activity) -> None:
    """Store the steps that are new. A report can be repeated."""
    step_count = turn.steps
    calls = dict(enumerate(activity.calls, activity.earlier_steps + 1))
    for number, (seconds, text) in enumerate(activity.steps, activity.earlier_steps + 1):
        if number > step_count:
            step_count = number
            queries.insert_step(tx, turn.id, number, seconds, text, calls.get(number, ""))
    if step_count != turn.steps:
        queries.set_step_count(tx, turn.id, step_count)


def recorded_of(tx: Transaction, command: Command) -> Recorded:
    """Return what is stored of the command's running turn, for a bridge that takes it up again."""
    seconds = max(tx.now - (command.started_at or tx.now), 0)
    if not (turn := latest_of(tx, command)):
        return Recorded(seconds)
    digests = {step.number: step.call_digest for step in steps_of(tx, turn)}
    usage = None
    if turn.input_tokens is not None:
        usage = Usage(
            input_tokens=turn.input_tokens,
            output_tokens=turn.output_tokens or 0,
            cost=turn.cost,
            context_used=turn.context_used,
            context_size=turn.context_size,
            quota=turn.quota or None,
        )
    return Recorded(
        seconds=seconds,
        calls=tuple(digests.get(number, "") for number in range(1, turn.steps + 1)),
        plan=tuple(Task(text, status) for text, status in turn.plan),
        usage=usage,
    )


def end(tx: Transaction, command: Command, state: State) -> None:
    """End the command's turn. A progress message that has not been tried yet is dropped, since the answer is here."""
    if queries.end(tx, command, state):
        tx.wake(Topic.PROGRESS)


def backdate_end(tx: Transaction, command: Command, seconds: float) -> None:
    """Leave the time for which the relay was away out of the turn's length."""
    if turn := latest_of(tx, command):
        turn.updated_at = max(tx.now - seconds, turn.started_at)


def refresh_progress(tx: Transaction, command: Command) -> None:
    """Update the running turn's progress message, if it has one."""
    turn = latest_of(tx, command)
    if turn and turn.attempted and not turn.ended_as:
        turn.updated_at = tx.now
        turn.due = turn.due or tx.now
        tx.wake(Topic.PROGRESS)


def steps_of(tx: Transaction, turn: Turn, last: int | None = None) -> Sequence[Step]:
    """Return the turn's steps in order, or only the `last` so many."""
    skipped = turn.steps - last if last else 0
    query = select(Step).where(Step.turn_id == turn.id, Step.number > skipped).order_by(col(Step.number))
    return tx.exec(query.execution_options(populate_existing=True)).all()


def outcome_of(step: Step, turn: Turn) -> str:
    """Say how a shell command ended, as far as that is known. Any other step has no outcome."""
    if step.failed is None:
        if not step.text.startswith("$ "):
            return ""
        return "no end reported" if turn.ended_as else "no end reported yet"
    if step.exit_status is None:
        return "failed" if step.failed else "no error reported"
    return f"failed, exit {step.exit_status}" if step.failed else f"exit {step.exit_status}"


def latest_in(tx: Transaction, binding: Binding, session: Session) -> Turn | None:
    """Return the binding's latest turn that reported its tokens, if that turn ran in this session."""
    newest_first = select(Turn).where(Turn.binding_id == binding.id).order_by(col(Turn.updated_at).desc())
    for turn in tx.exec(newest_first.limit(_TURNS_SEARCHED_FOR_USAGE)).all():
        if turn.input_tokens is not None:
            return turn if turn.command.session_id == session.id else None
    return None


def totals(tx: Transaction, binding: Binding, since: float) -> Totals:
    """Add up the binding's turns since that time."""
    sums = select(func.count(), func.sum(Turn.input_tokens), func.sum(Turn.output_tokens), func.sum(Turn.cost))
    return Totals(*tx.exec(sums.where(Turn.binding_id == binding.id, Turn.updated_at >= since)).one())
