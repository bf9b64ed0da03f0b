"""Warns at 80% of a budget, holds commands at 100%, and interrupts a turn that is past its cap."""

from sqlmodel import col, delete, select

from platforms.base import Place
from relay.hub import outbox, queue
from relay.hub.core import audit, buttons, notices, spending, turn_log
from relay.hub.core.access import RELAY, NotAllowed, Policy
from relay.hub.features.budgets import limits
from relay.protocol.messages import Report, Working
from relay.store.database import Transaction
from relay.store.queries import budgets as queries
from relay.store.queries.waits import Wait
from relay.store.tables import Budget, BudgetHold, Command, Period, State, Unit

_WARN_AT = 0.8


def _in_the_way(tx: Transaction, command: Command) -> list[Budget]:
    """Return the command's budgets that are used up, unless an owner has let it through."""
    used_up = limits.used_up_for(tx, command)
    earlier = tx.get(BudgetHold, command.id) if used_up else None
    return [] if earlier and earlier.is_let_through else used_up


def take_back_claims(tx: Transaction, channel: str) -> None:
    """Put claimed commands back in the queue if their budget has run out while they waited for a directory."""
    for command in queue.commands_in(tx, channel, [State.CLAIMED]):
        if _in_the_way(tx, command):
            queue.requeue(tx, command, RELAY, "its budget is used up")


def hold_if_used_up(tx: Transaction, policy: Policy, command: Command) -> None:
    if not (used_up := _in_the_way(tx, command)):
        return
    budget = used_up[0]
    person = limits.who_decides(tx, policy, budget)
    has_been_pinged = any(
        each.channel == command.channel and budget in limits.of_command(tx, each) for each in _held(tx)
    )
    reason = f"The budget of {limits.in_words(budget)} is used up."
    tx.merge(BudgetHold(command_id=command.id))
    queue.hold(tx, command, RELAY, f"budget {budget.id}", Wait(reason))
    text = (
        f"**Held by a budget.** {reason} {limits.usage_in_words(tx, budget)} This waits until then, or until "
        f"{notices.person(person)} raises the budget or lets this one run. {notices.choose('Continue', command)}"
    )
    outbox.reply(tx, command, text, buttons.run_or_skip("Continue", command), ping=None if has_been_pinged else person)


def let_through(tx: Transaction, policy: Policy, command: Command, actor: str) -> None:
    """Let a held command past its budgets, if the person may change them all. Otherwise refuse the retry."""
    if not (hold := tx.get(BudgetHold, command.id)):
        return
    if command.state is not State.HELD:  # Continue was for one turn, so a retry of it meets the budget again.
        tx.delete(hold)
        return
    for budget in limits.used_up_for(tx, command):
        if not limits.may_change(tx, policy, budget, actor):
            person = notices.person(limits.who_decides(tx, policy, budget))
            raise NotAllowed(f"Only the owner may go past the budget of {limits.in_words(budget)}. Ask {person}.")
    hold.is_let_through = True
    audit.record(tx, actor, "let past a budget", command.channel, command.id)


def _held(tx: Transaction) -> list[Command]:
    held = select(Command).join(BudgetHold).where(Command.state == State.HELD)
    return list(tx.exec(held.order_by(col(Command.id))))


def release_those_with_room(tx: Transaction) -> None:
    """Queue the held commands again whose budgets have begun a new period, been raised or been removed."""
    for command in _held(tx):
        if not limits.used_up_for(tx, command):
            tx.delete(tx.get_one(BudgetHold, command.id))
            queue.requeue(tx, command, RELAY, "its budget has room")


def review_report(tx: Transaction, policy: Policy, command: Command, report: Report) -> None:
    """Compare the usage that has just been stored with the command's budgets."""
    if not (report.activity and report.activity.usage and queries.any_in(tx, command.channel)):
        return
    take_back_claims(tx, command.channel)
    usage, is_running = report.activity.usage, isinstance(report.event, Working)
    for budget in limits.of_command(tx, command):
        if budget.period is Period.TURN:
            if is_running:
                _stop_if_past(tx, policy, command, budget)
        elif budget.unit is Unit.DOLLARS and not (usage.cost or is_running) and usage.input_tokens:
            _tell_once(tx, policy, budget, f"uncounted-{command.binding_id}", _not_counted(command, budget))
        elif limits.used_of(tx, budget) >= budget.amount * _WARN_AT:
            _tell_once(tx, policy, budget, "warned", _warning(tx, budget))


def _warning(tx: Transaction, budget: Budget) -> str:
    return (
        f"The budget of {limits.in_words(budget)} has reached at least 80%. {limits.usage_in_words(tx, budget)} "
        "At 100%, messages are held. `/budget` shows how to change it."
    )


def _not_counted(command: Command, budget: Budget) -> str:
    return (
        f"{command.binding.name} reported no cost for #{command.id}, so the budget of {limits.in_words(budget)} "
        "does not count that turn. A budget in tokens would, and `/budget` shows how to set one."
    )


def _tell_once(tx: Transaction, policy: Policy, budget: Budget, what: str, text: str) -> None:
    """Post a text once in each period. A new amount counts as a new period."""
    since, _ = spending.span_of(budget.period, tx.now)
    key = f"budget-{budget.id}-{what}-{since:.0f}-{budget.amount}"
    label = budget.agent or notices.NOBODYS_LABEL
    outbox.say(tx, Place(budget.channel), label, text, once=key, ping=limits.who_decides(tx, policy, budget))


def _stop_if_past(tx: Transaction, policy: Policy, command: Command, budget: Budget) -> None:
    turn = turn_log.latest_of(tx, command)
    used = (turn.input_tokens or 0) + (turn.output_tokens or 0) if turn else 0
    if used >= budget.amount and not command.interrupted_by:
        queue.interrupt(tx, command, RELAY)
        audit.record(tx, RELAY, "past its budget", command.channel, command.id, f"budget {budget.id}")
        text = (
            f"This turn is being stopped: it has used {used:,} tokens, and the cap is {limits.in_words(budget)}. "
            "`/budget` shows how to change that."
        )
        outbox.reply(tx, command, text, ping=limits.who_decides(tx, policy, budget))


def forget_holds(tx: Transaction) -> None:
    """After a restore, a held command may have run since the backup. So only a person may release it."""
    tx.exec(delete(BudgetHold))
