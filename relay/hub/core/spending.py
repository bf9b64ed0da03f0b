"""Adds up what turns have used. Every attempt counts, whoever started it and however it ended."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta

from sqlalchemy import ColumnElement
from sqlmodel import col, func, select

from relay.hub.core.turn_log import Totals
from relay.store.database import Transaction
from relay.store.tables import Binding, Command, Period, Turn

_SUMS = (func.count(), func.sum(Turn.input_tokens), func.sum(Turn.output_tokens), func.sum(Turn.cost))


def midnight_of(day: date) -> float:
    """Return when a day begins on the relay's machine."""
    return datetime.combine(day, time()).timestamp()


def span_of(period: Period, now: float) -> tuple[float, float]:
    """Return when the present day, week or month began, and when it ends. A week begins on Monday."""
    first = date.fromtimestamp(now)
    following = first + timedelta(1)
    if period is Period.WEEK:
        first -= timedelta(first.weekday())
        following = first + timedelta(7)
    elif period is Period.MONTH:
        first = first.replace(day=1)
        following = (first + timedelta(31)).replace(day=1)
    return midnight_of(first), midnight_of(following)


def _turns_of(channel: str, agent: str, since: float) -> list[ColumnElement[bool]]:
    """An agent is known by its name, so that its earlier bindings count too."""
    agents = select(Binding.id).where(Binding.channel == channel)
    if agent:
        agents = agents.where(func.lower(Binding.name) == agent.lower())
    return [col(Turn.binding_id).in_(agents), col(Turn.updated_at) >= since]


def total(tx: Transaction, channel: str, since: float, *, agent: str = "", person: str = "") -> Totals:
    query = select(*_SUMS).select_from(Turn).where(*_turns_of(channel, agent, since))
    if person:
        query = query.join(Command).where(Command.author == person)
    return _totals(*tx.exec(query).one())


def by_person(tx: Transaction, agents: Sequence[Binding], since: float) -> dict[str, Totals]:
    """Return what these agents have used for each person, with the largest first."""
    query = select(Command.author, *_SUMS).select_from(Turn).join(Command)  # type: ignore[call-overload]
    query = query.where(col(Turn.binding_id).in_([each.id for each in agents]), Turn.updated_at >= since)
    totals = {person: _totals(*sums) for person, *sums in tx.exec(query.group_by(Command.author))}
    return dict(sorted(totals.items(), key=lambda entry: (-tokens_in(entry[1]), entry[0])))


def by_day(tx: Transaction, binding: Binding, days: int) -> dict[date, Totals]:
    """Return what the agent has used on each of the last so many days, oldest first."""
    dates = [date.fromtimestamp(tx.now) - timedelta(back) for back in reversed(range(days))]
    turns = _turns_of(binding.channel, binding.name, midnight_of(dates[0]))
    used = dict.fromkeys(dates, Totals(0, 0, 0, 0))
    figures = select(Turn.updated_at, Turn.input_tokens, Turn.output_tokens, Turn.cost).where(*turns)
    for at, input_tokens, output_tokens, cost in tx.exec(figures):
        day = min(date.fromtimestamp(at), dates[-1])
        before = used[day]
        used[day] = Totals(
            turns=before.turns + 1,
            input_tokens=(before.input_tokens or 0) + (input_tokens or 0),
            output_tokens=(before.output_tokens or 0) + (output_tokens or 0),
            cost=(before.cost or 0) + (cost or 0),
        )
    return used


def _totals(turns: int, input_tokens: int | None, output_tokens: int | None, cost: float | None) -> Totals:
    """PostgreSQL gives a sum of integers as a decimal."""
    return Totals(turns, input_tokens and int(input_tokens), output_tokens and int(output_tokens), cost)


def tokens_in(totals: Totals) -> int:
    return int((totals.input_tokens or 0) + (totals.output_tokens or 0))
