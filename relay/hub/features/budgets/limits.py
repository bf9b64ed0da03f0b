"""Says what a budget covers, how much of it is used, and who may change it."""

from collections.abc import Sequence

from sqlmodel import col, select

from relay.common.text import duration
from relay.config.addresses import platform_of
from relay.hub.bindings import bindings
from relay.hub.core import access, notices, spending
from relay.hub.core.access import LOCAL_OPERATOR, Policy
from relay.store.database import Transaction
from relay.store.queries import budgets as queries
from relay.store.tables import Binding, Budget, Command, Period, Role, Turn, Unit

_PRESENT = {Period.DAY: "today", Period.WEEK: "this week", Period.MONTH: "this month"}


def in_channel(tx: Transaction, channel: str) -> Sequence[Budget]:
    if not queries.any_in(tx, channel):
        return []
    return tx.exec(select(Budget).where(Budget.channel == channel).order_by(col(Budget.id))).all()


def of_command(tx: Transaction, command: Command) -> list[Budget]:
    """Return the budgets that count the command's turns."""
    return [
        budget
        for budget in in_channel(tx, command.channel)
        if budget.agent.lower() in ("", command.binding.name.lower()) and budget.person in ("", command.author)
    ]


def used_of(tx: Transaction, budget: Budget) -> float:
    since, _ = spending.span_of(budget.period, tx.now)
    totals = spending.total(tx, budget.channel, since, agent=budget.agent, person=budget.person)
    # A sum of floats can fall just short of the amount that it stands for.
    return spending.tokens_in(totals) if budget.unit is Unit.TOKENS else round(totals.cost or 0, 6)


def used_up_for(tx: Transaction, command: Command) -> list[Budget]:
    lasting = [budget for budget in of_command(tx, command) if budget.period is not Period.TURN]
    return [budget for budget in lasting if used_of(tx, budget) >= budget.amount]


def agents_of(tx: Transaction, budget: Budget) -> list[Binding]:
    attached = bindings.attached_in(tx, budget.channel)
    return [each for each in attached if budget.agent.lower() in ("", each.name.lower())]


def reports_cost(tx: Transaction, policy: Policy, binding: Binding) -> bool:
    """Go by the agent's latest turn that used tokens, since a runtime may not know its model's price."""
    counted = select(Turn).where(
        Turn.binding_id == binding.id, col(Turn.input_tokens) > 0, Turn.ended_as == "completed"
    )
    latest = tx.exec(counted.order_by(col(Turn.updated_at).desc()).limit(1)).first()
    if latest and latest.command.session.runtime == binding.session.runtime:
        return bool(latest.cost)
    return binding.session.runtime in policy.runtimes_with_cost


def may_change(tx: Transaction, policy: Policy, budget: Budget, person: str) -> bool:
    """Return whether the person owns every agent under the budget, or owns one of them and has set it."""
    if person == LOCAL_OPERATOR or person in policy.admins:
        return True
    agents = agents_of(tx, budget) or bindings.attached_in(tx, budget.channel)
    owned = [access.role_of(tx, policy, each, person) is Role.OWNER for each in agents]
    return any(owned) and (all(owned) or person == budget.set_by)


def who_decides(tx: Transaction, policy: Policy, budget: Budget) -> str:
    """Return a person in the budget's chat who may change it, or else the relay's operator."""
    owners = [each.owner for each in agents_of(tx, budget)]
    for person in (budget.set_by, *owners, *sorted(policy.admins)):
        if platform_of(person) == platform_of(budget.channel) and may_change(tx, policy, budget, person):
            return person
    return LOCAL_OPERATOR


def amount_in_words(unit: Unit, amount: float) -> str:
    if unit is Unit.TOKENS:
        return "1 token" if amount == 1 else f"{amount:,.0f} tokens"
    return f"${amount:,.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def in_words(budget: Budget) -> str:
    """Return a phrase such as "500,000 tokens a day for codex"."""
    agent = budget.agent or "all agents here"
    whose = f"{notices.person(budget.person)} with {agent}" if budget.person else agent
    return f"{amount_in_words(budget.unit, budget.amount)} a {budget.period} for {whose}"


def usage_in_words(tx: Transaction, budget: Budget) -> str:
    """Return a sentence on how much is used, and when the count begins again."""
    if budget.period is Period.TURN:
        return "A turn that reaches it is interrupted."
    used = used_of(tx, budget)
    _, end = spending.span_of(budget.period, tx.now)
    return (
        f"Used {_PRESENT[budget.period]}: {amount_in_words(budget.unit, used)}, "
        f"which is {int(used * 100 / budget.amount)}%. The count begins again in {duration(end - tx.now)}."
    )
