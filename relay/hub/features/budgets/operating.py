"""Budgets for a person who is not in chat: at the CLI, or in the page's settings. The channel is still told."""

from dataclasses import dataclass
from typing import Literal

from platforms.base import Place
from relay.errors import UsageError
from relay.hub import outbox
from relay.hub.core import notices
from relay.hub.core.access import Policy
from relay.hub.features.budgets import limits, managing
from relay.store.database import Transaction
from relay.store.tables import Period, Unit

PeriodName = Literal["turn", "day", "week", "month"]
UnitName = Literal["tokens", "dollars"]


@dataclass(frozen=True, slots=True)
class Listed:
    agent: str
    person: str
    period: str
    unit: str
    amount: float
    used: float | None  # A cap for one turn has none.
    description: str
    may_change: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """With no amount, this removes the budgets that fit it."""

    scope: managing.Scope
    period: PeriodName | None = None
    unit: UnitName | None = None
    amount: str | None = None


def listed(tx: Transaction, policy: Policy, viewer: str, channel: str) -> list[Listed]:
    return [
        Listed(
            agent=each.agent,
            person=each.person,
            period=each.period,
            unit=each.unit,
            amount=each.amount,
            used=None if each.period is Period.TURN else limits.used_of(tx, each),
            description=managing.describe(tx, policy, each),
            may_change=limits.may_change(tx, policy, each, viewer),
        )
        for each in limits.in_channel(tx, channel)
    ]


def apply(tx: Transaction, policy: Policy, actor: str, change: Change) -> str:
    scope, period = change.scope, Period(change.period) if change.period else None
    unit = Unit(change.unit) if change.unit else None
    if change.amount is None:
        answer = managing.remove(tx, policy, actor, scope, period, unit)
    elif not unit or (unit is Unit.TOKENS and "$" in change.amount):
        raise UsageError("No budget was set: say whether that is tokens or dollars.")
    else:
        amount = managing.read_amount(change.amount)
        answer = managing.set_budget(tx, policy, actor, scope, period=period or Period.DAY, unit=unit, amount=amount)
    outbox.say(tx, Place(scope.channel), scope.agent or notices.NOBODYS_LABEL, answer)
    return answer
