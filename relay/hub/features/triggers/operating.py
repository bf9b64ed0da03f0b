"""Triggers for the operator at the CLI, which is the only place that shows a secret. The channel is still told."""

from dataclasses import dataclass

from platforms.base import Place
from relay.common.urls import HOOKS_PREFIX
from relay.hub import outbox
from relay.hub.bindings import bindings
from relay.hub.core.access import LOCAL_OPERATOR, Policy
from relay.hub.features.triggers import managing
from relay.store.database import Transaction
from relay.store.tables import Trigger


@dataclass(frozen=True, slots=True)
class Listed:
    channel: str
    name: str
    description: str
    is_paused: bool


@dataclass(frozen=True, slots=True)
class Webhook:
    description: str
    path: str
    secret: str


def listed(tx: Transaction, channel: str | None) -> list[Listed]:
    triggers = managing.in_channel(tx, channel)
    return [Listed(each.channel, each.name, managing.describe(tx, each), bool(each.why_paused)) for each in triggers]


def _webhook_of(tx: Transaction, trigger: Trigger) -> Webhook:
    return Webhook(managing.describe(tx, trigger), HOOKS_PREFIX + trigger.id, trigger.secret)


def add(tx: Transaction, policy: Policy, channel: str, agent: str | None, new: managing.NewTrigger) -> Webhook:
    binding = bindings.require(tx, channel, agent)
    webhook = _webhook_of(tx, managing.add(tx, policy, binding, LOCAL_OPERATOR, new))
    outbox.say(tx, Place(channel), binding.name, f"There is a new trigger, {webhook.description}")
    return webhook


def show(tx: Transaction, channel: str, name: str, *, rotate: bool = False) -> Webhook:
    trigger = managing.find(tx, channel, name)
    if rotate:
        managing.rotate(tx, trigger, LOCAL_OPERATOR)
    return _webhook_of(tx, trigger)


def act(tx: Transaction, policy: Policy, channel: str, name: str, action: managing.Action) -> str:
    trigger = managing.find(tx, channel, name)
    agent = managing.agent_of(tx, trigger).name
    answer = managing.act(tx, policy, trigger, action, LOCAL_OPERATOR)
    outbox.say(tx, Place(channel), agent, answer)
    return answer
