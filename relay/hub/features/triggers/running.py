"""Decides what becomes of an authentic delivery, and queues the turn for it."""

from dataclasses import dataclass
from typing import Literal

from sqlmodel import col, func, select

from platforms.base import Place
from relay.hub import outbox, queue
from relay.hub.core import access, audit, names, notices, read_only, threads
from relay.hub.core.access import RELAY, Policy
from relay.hub.features.triggers import deliveries, managing
from relay.hub.features.triggers.deliveries import Delivery
from relay.store.database import Transaction
from relay.store.tables import Command, Origin, Role, Trigger, TriggeredRun

MOST_RUNS_AN_HOUR = 20
MOST_WAITING = 5
_HOUR = 3600


@dataclass(frozen=True, slots=True)
class Receipt:
    """What the webhook's sender is told. Its service shows that beside the delivery."""

    outcome: Literal["queued", "repeated", "ignored", "paused", "too_frequent"]
    detail: str
    command: int | None = None


def secret_of(tx: Transaction, trigger_id: str) -> str | None:
    trigger = tx.get(Trigger, trigger_id)
    return trigger.secret if trigger else None


def receive(tx: Transaction, policy: Policy, trigger_id: str, checked_with: str, delivery: Delivery) -> Receipt | None:
    """Take in a delivery. Return None if the trigger has gone, or has another secret, since its check."""
    trigger = tx.get(Trigger, trigger_id)
    if not trigger or trigger.secret != checked_with:
        return None
    earlier = select(TriggeredRun.command_id).filter_by(trigger_id=trigger.id, delivery=delivery.key)
    if command_id := tx.exec(earlier).first():
        return Receipt("repeated", "This delivery has come before, and does not run again.", command_id)
    if why := _why_ignored(trigger, delivery):
        return Receipt("ignored", why)
    if not trigger.why_paused and (why := managing.why_it_cannot_run(tx, policy, trigger)):
        managing.pause_and_tell(tx, trigger, why)
    if trigger.why_paused:
        return Receipt("paused", "The trigger is paused, so nothing runs. Its owner can resume it.")
    if why := _why_too_many(tx, trigger):
        _tell_of_refusal(tx, trigger, why)
        return Receipt("too_frequent", f"Nothing runs, because {why}. Send it again later.")
    return Receipt("queued", "The instruction will run.", _start(tx, policy, trigger, delivery).id)


def _why_ignored(trigger: Trigger, delivery: Delivery) -> str:
    if delivery.event == "ping" and "ping" not in trigger.events:
        return "The address and the secret are right. A ping runs nothing."
    if trigger.events and delivery.event not in trigger.events:
        return f"The event is {delivery.event or 'not named'}, and the trigger waits for: {', '.join(trigger.events)}."
    unmet = [each for each in trigger.conditions if not deliveries.meets(delivery.fields, each)]
    return f"The body does not meet this condition: {unmet[0]}" if unmet else ""


def _why_too_many(tx: Transaction, trigger: Trigger) -> str:
    lately = col(TriggeredRun.received_at).between(tx.now - _HOUR + 0.001, tx.now + _HOUR)
    if tx.exec(select(func.count()).where(TriggeredRun.trigger_id == trigger.id, lately)).one() >= MOST_RUNS_AN_HOUR:
        return f"it has run {MOST_RUNS_AN_HOUR} times in an hour, which is the limit"
    if len(managing.waiting_runs(tx, trigger)) >= MOST_WAITING:
        return f"{MOST_WAITING} of its runs are still waiting, which is the limit"
    try:
        queue.check_not_full(tx, managing.agent_of(tx, trigger))
    except queue.NotQueued:
        return "its agent's queue is full"
    return ""


def _tell_of_refusal(tx: Transaction, trigger: Trigger, why: str) -> None:
    """Tell the channel once an hour. GitHub does not send a refused delivery again by itself."""
    text = (
        f"The trigger `{trigger.name}` is refusing deliveries, because {why}. "
        "Those do not run unless their sender delivers them again."
    )
    key = f"trigger-refused-{trigger.id}-{tx.now // _HOUR:.0f}"
    if not outbox.first_part(tx, key):
        outbox.say(tx, Place(trigger.channel), managing.agent_of(tx, trigger).name, text, once=key)
        audit.record(tx, RELAY, "trigger refused", trigger.channel, detail=f"{trigger.name}: {why}")


def _start(tx: Transaction, policy: Policy, trigger: Trigger, delivery: Delivery) -> Command:
    binding, thread = managing.agent_of(tx, trigger), outbox.unopened_thread()
    threads.give_fresh_session(tx, binding, thread)  # What a stranger has sent must not stay in the main conversation.
    is_narrowed_here = not (trigger.may_write or read_only.is_in(trigger.instruction))
    event = f" on {notices.code(delivery.event)}" if delivery.event else ""
    heading = f"The trigger `{trigger.name}` has fired{event}, for {notices.person(trigger.author)}"
    about = f"Its sender says: {notices.short_code(delivery.subject, 200)}" if delivery.subject.strip() else ""
    new = queue.NewCommand(
        origin=Origin.TRIGGER,
        binding=binding,
        author=trigger.author,
        source_key=f"{Origin.TRIGGER}-{trigger.id}-{delivery.key}",
        text=f"{read_only.OPTION} {trigger.instruction}" if is_narrowed_here else trigger.instruction,
        mentions=names.mentioned_in(trigger.instruction),
        quoted=delivery.context,
        thread=thread,
        opening=notices.paragraphs(f"{heading}:\n{notices.block(trigger.instruction, 1_200)}", about),
        audit_detail=f"trigger {trigger.name}",
    )
    command = queue.enqueue(tx, policy, new)
    tx.add(TriggeredRun(command_id=command.id, trigger_id=trigger.id, delivery=delivery.key, received_at=tx.now))
    return command


def cancel_without_access(tx: Transaction, policy: Policy, command: Command) -> None:
    """Check the author again, since the run may have waited for a long time."""
    if (
        command.origin is Origin.TRIGGER
        and access.role_of(tx, policy, command.binding, command.author) is not Role.OWNER
    ):
        queue.cancel(tx, command, RELAY, "the trigger's author is no longer an owner")
