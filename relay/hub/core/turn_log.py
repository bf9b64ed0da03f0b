"""The record of each turn: its steps and its figures."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlmodel import col, func, select

from relay.protocol.messages import Activity
from relay.store.database import Topic, Transaction
from relay.store.prepared import Prepared
from relay.store.tables import Binding, Command, Session, State, Step, Turn, Verbosity

_LOOK_BACK = 10
_SO_FAR = Prepared("SELECT id, steps FROM turn WHERE command_id = :command AND tag = :tag")
_END = Prepared("""
    UPDATE turn SET ended_as = :state, updated_at = :now, words = '', due = CASE WHEN attempted THEN :now END
    WHERE command_id = :command AND tag = :tag RETURNING attempted
""")


@dataclass(frozen=True, slots=True)
class Totals:
    turns: int
    input_tokens: int | None  # None if no turn reported any, as are the next two
    output_tokens: int | None
    cost: float | None


def latest_of(tx: Transaction, command: Command) -> Turn | None:
    return tx.exec(select(Turn).where(Turn.command_id == command.id, Turn.tag == command.tag)).first()


def _figures(activity: Activity) -> dict[str, Any]:
    plan = [[task.text, task.status] for task in activity.plan]
    usage = asdict(activity.usage) | {"quota": activity.usage.quota or ""} if activity.usage else {}
    changed = {"files_changed": activity.files_changed, "all_files_counted": activity.all_files_counted}
    return {"words": activity.words, "plan": plan} | changed | usage


def record(tx: Transaction, command: Command, activity: Activity, *, show: bool) -> None:
    number, stored = next(iter(tx.rows(_SO_FAR, command=command.id, tag=command.tag)), (None, 0))
    steps = [(at, *step) for at, step in enumerate(activity.steps, activity.earlier_steps + 1) if at > stored]
    figures = _figures(activity) | {"updated_at": tx.now, "steps": steps[-1][0] if steps else stored}
    if number:
        tx.get_one(Turn, number).sqlmodel_update(figures)
    else:
        own = {"command_id": command.id, "binding_id": command.binding_id, "tag": command.tag}
        number = tx.insert(Turn, started_at=command.started_at or tx.now, **own, **figures)
    for at, seconds, text in steps:
        tx.insert(Step, turn_id=number, number=at, seconds=seconds, text=text)
    if show and ((turn := tx.get_one(Turn, number)).attempted or command.binding.verbosity is not Verbosity.QUIET):
        _outdate(tx, turn)


def end(tx: Transaction, command: Command, state: State) -> None:
    """If its progress message has not been tried, the answer has overtaken that."""
    if tx.value(_END, command=command.id, tag=command.tag, state=state.value, now=tx.now):
        tx.wake(Topic.PROGRESS)


def show_afresh(tx: Transaction, command: Command) -> None:
    if (turn := latest_of(tx, command)) and turn.attempted and not turn.ended_as:
        turn.updated_at = tx.now
        _outdate(tx, turn)


def _outdate(tx: Transaction, turn: Turn) -> None:
    turn.due = turn.due or tx.now
    tx.wake(Topic.PROGRESS)


def steps_of(tx: Transaction, turn: Turn, last: int | None = None) -> Sequence[Step]:
    query = select(Step).where(Step.turn_id == turn.id, Step.number > (turn.steps - last if last else 0))
    return tx.exec(query.order_by(col(Step.number))).all()


def latest_in(tx: Transaction, binding: Binding, session: Session) -> Turn | None:
    """The last that reported its figures, if that was in this session."""
    latest = select(Turn).where(Turn.binding_id == binding.id).order_by(col(Turn.updated_at).desc()).limit(_LOOK_BACK)
    turn = next((each for each in tx.exec(latest).all() if each.input_tokens is not None), None)
    return turn if turn and turn.command.session_id == session.id else None


def totals(tx: Transaction, binding: Binding, since: float) -> Totals:
    sums = select(func.count(), func.sum(Turn.input_tokens), func.sum(Turn.output_tokens), func.sum(Turn.cost))
    return Totals(*tx.exec(sums.where(Turn.binding_id == binding.id, Turn.updated_at >= since)).one())
