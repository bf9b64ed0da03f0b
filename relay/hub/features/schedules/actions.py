"""The four things that a person can do with a schedule that exists. Each returns what to tell them."""

from typing import Literal, get_args

from relay.errors import RelayError
from relay.hub.core import audit, notices
from relay.hub.core.access import Policy
from relay.hub.features.schedules import managing, running
from relay.store.database import Transaction
from relay.store.tables import Schedule

Action = Literal["pause", "resume", "run", "remove"]
ACTIONS: tuple[Action, ...] = get_args(Action)


def act(tx: Transaction, policy: Policy, schedule: Schedule, action: Action, actor: str) -> str:
    managing.check_may_manage(tx, policy, managing.agent_of(tx, schedule), actor)
    title, person = managing.title(schedule), notices.person(actor)
    match action:
        case "pause":
            managing.pause(tx, schedule, actor, f"{person} paused it")
            return f"{title} is paused, by {person}. `/schedule resume {schedule.id}` starts it again."
        case "resume":
            _resume(tx, policy, schedule, actor)
            return f"{title} is on, as {person} asked. {managing.next_runs(schedule)}"
        case "run":
            return f"{title} runs now, as #{running.run_now(tx, policy, schedule, actor).id}."
        case "remove":
            managing.remove(tx, schedule, actor)
            return f"{title} has been removed, by {person}."


def _resume(tx: Transaction, policy: Policy, schedule: Schedule, actor: str) -> None:
    """Go on from now. What was due during the pause is not made up for."""
    try:
        running.agent_for_a_run(tx, policy, schedule)
    except running.CannotRun as reason:
        raise RelayError(f"Nothing was done: {reason}. Remove the schedule, and make a new one.") from None
    if schedule.next_at is not None:
        return
    if managing.rule_of(schedule).next_after(tx.now) is None:
        raise RelayError(f"Nothing was done: its time has passed. `/schedule run {schedule.id}` runs it now.")
    schedule.why_paused, schedule.failures = "", 0
    managing.plan(tx, schedule, after=tx.now)
    audit.record(tx, actor, "schedule resumed", schedule.channel, detail=f"schedule {schedule.id}")
