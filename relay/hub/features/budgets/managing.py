"""Sets, lists and removes budgets. Chat, the CLI and the page all come here."""

import re
from dataclasses import dataclass

from relay.errors import RelayError, UsageError
from relay.hub.bindings import bindings
from relay.hub.core import audit, notices
from relay.hub.core.access import NotAllowed, Policy
from relay.hub.features.budgets import enforcing, limits
from relay.store.database import Topic, Transaction
from relay.store.tables import Budget, Period, Unit

_MOST_IN_A_CHANNEL = 30
_LARGEST = {Unit.TOKENS: 10**12, Unit.DOLLARS: 10**6}
_SMALLEST = {Unit.TOKENS: 1, Unit.DOLLARS: 0.01}
_MULTIPLES = {"": 1, "k": 10**3, "m": 10**6, "million": 10**6}
_AMOUNT = re.compile(r"(?P<number>(?:\d{1,3}(?:[,_]\d{3})+|\d{1,15})(?:\.\d{1,6})?) ?(?P<multiple>k|million|m|)")


@dataclass(frozen=True, slots=True, kw_only=True)
class Scope:
    channel: str
    agent: str = ""
    person: str = ""


def read_amount(written: str) -> float:
    """Read a number such as `500000`, `500,000`, `500k` or `2.5m`."""
    found = _AMOUNT.fullmatch(written.strip().lower().removeprefix("$"))
    # In much of Europe, 500.000 is half a million.
    if not found or re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", found["number"]):
        raise UsageError("No budget was set: write the amount like `500000`, `500k` or `2.50`.")
    return round(float(re.sub("[,_]", "", found["number"])) * _MULTIPLES[found["multiple"]], 6)


def _in_scope(tx: Transaction, scope: Scope) -> list[Budget]:
    budgets = limits.in_channel(tx, scope.channel)
    return [each for each in budgets if (each.agent.lower(), each.person) == (scope.agent.lower(), scope.person)]


def _check_may_change(tx: Transaction, policy: Policy, budget: Budget, actor: str) -> None:
    if not limits.may_change(tx, policy, budget, actor):
        whose = f"the owner of {budget.agent}" if budget.agent else "an admin, or the owner of every agent here,"
        own = "" if budget.agent else " For an agent of your own, write its @name right after the control."
        raise NotAllowed(f"Only {whose} may change that budget.{own}")


def set_budget(
    tx: Transaction, policy: Policy, actor: str, scope: Scope, *, period: Period, unit: Unit, amount: float
) -> str:
    """Add a budget, or change the amount of the one with this scope, period and unit. Return what to tell people."""
    bindings.require_any(tx, scope.channel)
    agent = bindings.require(tx, scope.channel, scope.agent).name if scope.agent else ""
    same = next((each for each in _in_scope(tx, scope) if (each.period, each.unit) == (period, unit)), None)
    budget = same or Budget(
        channel=scope.channel, agent=agent, person=scope.person, period=period, unit=unit, amount=amount, set_by=""
    )
    _check_may_change(tx, policy, budget, actor)
    _check(tx, policy, budget, amount)
    if not same and len(limits.in_channel(tx, scope.channel)) >= _MOST_IN_A_CHANNEL:
        raise RelayError(f"No budget was set: a channel may have {_MOST_IN_A_CHANNEL}. Remove one first.")
    budget.amount, budget.set_by = amount, actor
    tx.add(budget)
    tx.flush()
    _note_change(tx, actor, "budget set", budget)
    usage = limits.usage_in_words(tx, budget)
    return f"There is now a budget of {limits.in_words(budget)}, set by {notices.person(actor)}. {usage}"


def _check(tx: Transaction, policy: Policy, budget: Budget, amount: float) -> None:
    unit = budget.unit
    if not _SMALLEST[unit] <= amount <= _LARGEST[unit] or (unit is Unit.TOKENS and amount % 1):
        smallest, largest = (limits.amount_in_words(unit, each[unit]) for each in (_SMALLEST, _LARGEST))
        whole = "a whole number " if unit is Unit.TOKENS else ""
        raise UsageError(f"No budget was set: it must be {whole}from {smallest} to {largest}.")
    if unit is Unit.TOKENS:
        return
    if budget.period is Period.TURN:
        raise UsageError("No budget was set: agents report cost too late to stop a turn by it. Give the cap in tokens.")
    if without := [each.name for each in limits.agents_of(tx, budget) if not limits.reports_cost(tx, policy, each)]:
        raise RelayError(
            f"No budget was set: the relay is not told what the turns of {', '.join(without)} cost, "
            "so it could not count dollars. Give the budget in tokens, or name an agent that reports cost."
        )


def remove(tx: Transaction, policy: Policy, actor: str, scope: Scope, period: Period | None, unit: Unit | None) -> str:
    """Remove the scope's budgets, or only those of one period or unit. Return what to tell people."""
    found = [each for each in _in_scope(tx, scope) if period in (None, each.period) and unit in (None, each.unit)]
    if not found:
        others = "; ".join(map(limits.in_words, limits.in_channel(tx, scope.channel)))
        advice = f" These are set: {others}. Name the agent or the person whose budget you mean." if others else ""
        raise UsageError(f"Nothing was done: there is no such budget.{advice}")
    for budget in found:
        _check_may_change(tx, policy, budget, actor)
    for budget in found:
        tx.delete(budget)
        _note_change(tx, actor, "budget removed", budget)
    return f"Removed by {notices.person(actor)}: the budget of {', and that of '.join(map(limits.in_words, found))}."


def _note_change(tx: Transaction, actor: str, action: str, budget: Budget) -> None:
    audit.record(tx, actor, action, budget.channel, detail=limits.in_words(budget))
    enforcing.release_those_with_room(tx)
    enforcing.take_back_claims(tx, budget.channel)
    tx.wake(Topic.VIEWS)


def describe(tx: Transaction, policy: Policy, budget: Budget) -> str:
    """Say what the budget is and how much of it is used, and name any agent that it cannot count."""
    agents = limits.agents_of(tx, budget) if budget.unit is Unit.DOLLARS else []
    without = ", ".join(each.name for each in agents if not limits.reports_cost(tx, policy, each))
    gap = f" It does not count {without}, which reports no cost." if without else ""
    return f"{limits.in_words(budget)}. {limits.usage_in_words(tx, budget)}{gap}"
