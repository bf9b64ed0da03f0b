"""Adds, describes, pauses and removes triggers. Chat and the CLI both come here."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from sqlmodel import col, select

from platforms.base import Place
from relay.errors import RelayError, UsageError
from relay.hub import outbox, queue
from relay.hub.bindings import bindings
from relay.hub.core import access, audit, notices, read_only
from relay.hub.core.access import RELAY, NotAllowed, Policy
from relay.hub.features.triggers import deliveries
from relay.store.database import Transaction
from relay.store.tables import EXTERNAL, Binding, Command, Role, Trigger, TriggeredRun

Action = Literal["pause", "resume", "remove"]
ACTIONS: tuple[Action, ...] = get_args(Action)
MOST_IN_A_CHANNEL = 20
_MOST_CHARS = 4_000
_MOST_FILTERS = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class NewTrigger:
    name: str
    instruction: str
    events: Sequence[str] = ()
    conditions: Sequence[str] = ()
    may_write: bool = False


def _new_secret() -> str:
    return secrets.token_hex(24)


def add(tx: Transaction, policy: Policy, binding: Binding, author: str, new: NewTrigger) -> Trigger:
    check_is_owner(tx, policy, binding, author)
    _check(tx, binding, new)
    events = [deliveries.event_name(name) for each in new.events for name in each.split(",") if name.strip()]
    trigger = Trigger(
        id=secrets.token_hex(8),
        channel=binding.channel,
        name=new.name.lower(),
        binding_id=binding.id,
        author=author,
        instruction=new.instruction.strip(),
        secret=_new_secret(),
        events=events,
        conditions=list(new.conditions),
        may_write=new.may_write,
        created_at=tx.now,
    )
    tx.add(trigger)
    tx.flush()
    audit.record(tx, author, "trigger added", binding.channel, detail=trigger.name)
    return trigger


def _refusal(reason: str) -> UsageError:
    return UsageError(f"No trigger was made: {reason}")


def _check(tx: Transaction, binding: Binding, new: NewTrigger) -> None:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,31}", new.name.lower()):
        raise _refusal("give it a name of up to 32 letters, digits and dashes, such as `ci`.")
    if not new.instruction.strip() or len(new.instruction) > _MOST_CHARS:
        raise _refusal(f"it needs an instruction of up to {_MOST_CHARS:,} characters.")
    if new.may_write and read_only.is_in(new.instruction):
        raise _refusal("it cannot have both `--write` and `--read-only`.")
    filters = [*new.events, *new.conditions]
    if len(filters) > _MOST_FILTERS or any(len(each) > 200 or not each.isprintable() for each in filters):
        raise _refusal(f"it may have {_MOST_FILTERS} filters, each of one line with up to 200 characters.")
    if not all(re.fullmatch(r"[\w-]+(\.[\w-]+)*=[^=].*", each) for each in new.conditions):
        raise _refusal("write a condition as FIELD=VALUE, such as `workflow_run.conclusion=failure`.")
    if binding.session.runtime == EXTERNAL and not new.may_write:
        raise _refusal("the relay cannot make an external agent read-only. Add `--write` if you trust it with this.")
    existing = in_channel(tx, binding.channel)
    if any(each.name == new.name.lower() for each in existing):
        raise _refusal("this channel has one of that name. Choose another name, or remove that one first.")
    if len(existing) >= MOST_IN_A_CHANNEL:
        raise _refusal(f"a channel may have {MOST_IN_A_CHANNEL}. Remove one first.")


def check_is_owner(tx: Transaction, policy: Policy, binding: Binding, person: str) -> None:
    if access.role_of(tx, policy, binding, person) is not Role.OWNER:
        raise NotAllowed(notices.needs_role(binding, f"make or change a trigger of {binding.name}", Role.OWNER))


def in_channel(tx: Transaction, channel: str | None) -> Sequence[Trigger]:
    """Return the channel's triggers, or with None those of every channel."""
    query = select(Trigger).order_by(Trigger.channel, Trigger.name)
    return tx.exec(query.where(Trigger.channel == channel) if channel else query).all()


def find(tx: Transaction, channel: str, name: str) -> Trigger:
    triggers = in_channel(tx, channel)
    if found := next((each for each in triggers if each.name == name.lower()), None):
        return found
    names = ", ".join(notices.code(each.name) for each in triggers)
    raise UsageError(
        f"Nothing was done: this channel has {f'only these triggers: {names}' if names else 'no triggers'}."
    )


def agent_of(tx: Transaction, trigger: Trigger) -> Binding:
    return bindings.itself_or_successor(tx, trigger.binding) or trigger.binding


def why_it_cannot_run(tx: Transaction, policy: Policy, trigger: Trigger) -> str:
    binding = agent_of(tx, trigger)
    if binding.detached_at is not None:
        return f"{binding.name} has been detached"
    if access.role_of(tx, policy, binding, trigger.author) is not Role.OWNER:
        return f"{notices.person(trigger.author)}, who made it, is no longer an owner of {binding.name}"
    return ""


def waiting_runs(tx: Transaction, trigger: Trigger) -> Sequence[Command]:
    waiting = select(Command).join(TriggeredRun).where(Command.channel == trigger.channel)
    return tx.exec(waiting.where(col(Command.state).in_(queue.WAITING), TriggeredRun.trigger_id == trigger.id)).all()


def act(tx: Transaction, policy: Policy, trigger: Trigger, action: Action, actor: str) -> str:
    """Pause, resume or remove a trigger, and return what to tell the person."""
    check_is_owner(tx, policy, agent_of(tx, trigger), actor)
    title, person = f"The trigger `{trigger.name}`", notices.person(actor)
    if action == "resume" and (why := why_it_cannot_run(tx, policy, trigger)):
        raise RelayError(f"Nothing was done: {why}. Remove the trigger, and make a new one.")
    audit.record(tx, actor, f"trigger {action}d", trigger.channel, detail=trigger.name)
    match action:
        case "pause":
            trigger.why_paused = f"{person} paused it"
            return f"{title} is paused, by {person}. `/trigger resume {trigger.name}` starts it again."
        case "resume":
            trigger.why_paused = ""
            return f"{title} is on, as {person} asked."
        case "remove":
            for command in waiting_runs(tx, trigger):
                queue.cancel(tx, command, actor, "its trigger was removed")
            tx.delete(trigger)
            return f"{title} has been removed, by {person}."


def rotate(tx: Transaction, trigger: Trigger, actor: str) -> None:
    trigger.secret = _new_secret()
    audit.record(tx, actor, "trigger's secret replaced", trigger.channel, detail=trigger.name)


def pause_and_tell(tx: Transaction, trigger: Trigger, why: str) -> None:
    trigger.why_paused = why
    binding = agent_of(tx, trigger)
    audit.record(tx, RELAY, "trigger paused", trigger.channel, detail=trigger.name)
    text = (
        f"The trigger `{trigger.name}` is paused, because {why}. "
        f"`/trigger resume {trigger.name}` starts it again, and `/trigger remove {trigger.name}` removes it."
    )
    outbox.say(tx, Place(trigger.channel), binding.name, text, ping=binding.owner)


def pause_all_after_restore(tx: Transaction) -> None:
    """A trigger in a backup may have been removed since, or its secret replaced."""
    for trigger in in_channel(tx, None):
        if not trigger.why_paused:
            pause_and_tell(tx, trigger, "the relay was restored from a backup, which may have an earlier secret")


def describe(tx: Transaction, trigger: Trigger) -> str:
    """Describe the trigger in a sentence or two, without its secret."""
    events = " or ".join(map(notices.code, trigger.events)) or "any event"
    conditions = " and ".join(map(notices.code, trigger.conditions))
    return (
        f"`{trigger.name}`: on {events}{f' with {conditions}' if conditions else ''}, {agent_of(tx, trigger).name} "
        f"runs {notices.short_code(trigger.instruction, 200)} for {notices.person(trigger.author)}, in a fresh session "
        f"that {'can write' if trigger.may_write else 'is read-only'}."
        + (f" It is paused, because {trigger.why_paused}." if trigger.why_paused else "")
    )
