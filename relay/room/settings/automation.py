"""Shows and changes an agent's schedules and budgets in a room's settings, as far as the viewer may."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from relay.errors import CallRefused, RelayError
from relay.hub.core import access, spending
from relay.hub.core.access import Policy
from relay.hub.features.budgets import operating as budgets
from relay.hub.features.schedules import operating as schedules
from relay.room.settings import summaries
from relay.room.settings.changes import with_names
from relay.store.database import Transaction
from relay.store.tables import Role

_DAYS = 30


@dataclass(frozen=True, slots=True)
class Day:
    date: str
    turns: int
    tokens: int
    cost: float


@dataclass(frozen=True, slots=True)
class Automation:
    """A member sees only the budgets, as in chat."""

    budgets: list[budgets.Listed]
    days: list[Day]
    schedules: list[schedules.Listed]
    profiles: list[str]


def of_agent(tx: Transaction, policy: Policy, person: str, channel: str, name: str) -> Automation:
    binding, role = summaries.require_agent(tx, policy, person, channel, name)
    its_budgets = [
        replace(each, description=with_names(each.description))
        for each in budgets.listed(tx, policy, person, channel)
        if each.agent.lower() in ("", binding.name.lower())
    ]
    if not access.at_least(role, Role.OPERATOR):
        return Automation(its_budgets, [], [], [])
    days = [
        Day(day.isoformat(), totals.turns, spending.tokens_in(totals), totals.cost or 0)
        for day, totals in spending.by_day(tx, binding, _DAYS).items()
    ]
    its_schedules = [
        replace(each, state=with_names(each.state))
        for each in schedules.listed(tx, channel)
        if each.agent == binding.name
    ]
    return Automation(its_budgets, days, its_schedules, list(policy.profiles))


def change(
    tx: Transaction, policy: Policy, person: str, channel: str, name: str, apply: Callable[[Transaction], str]
) -> str:
    """Make a change, which checks the person's role itself. Return what to tell them."""
    summaries.require_agent(tx, policy, person, channel, name)
    try:
        return with_names(apply(tx))
    except RelayError as error:
        raise CallRefused(error.code, with_names(str(error))) from None
