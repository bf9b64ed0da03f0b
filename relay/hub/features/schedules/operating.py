"""Schedules for a person who is not in chat: at the CLI, or in the page's settings. The channel is still told."""

from dataclasses import dataclass

from platforms.base import Place
from relay.hub import outbox
from relay.hub.bindings import bindings
from relay.hub.core.access import Policy
from relay.hub.features.schedules import actions, managing, reading
from relay.store.database import Transaction


@dataclass(frozen=True, slots=True)
class Listed:
    id: int
    channel: str
    agent: str
    author: str
    text: str
    when: str
    options: list[str]
    state: str
    next_at: float | None  # This is None while it is paused.


def listed(tx: Transaction, channel: str | None) -> list[Listed]:
    return [
        Listed(
            id=each.id,
            channel=each.channel,
            agent=managing.agent_of(tx, each).name,
            author=each.author,
            text=each.text,
            when=managing.when_in_words(each),
            options=managing.options_of(each),
            state=managing.state_of(tx, each),
            next_at=each.next_at,
        )
        for each in managing.in_channel(tx, channel)
    ]


def add(
    tx: Transaction, policy: Policy, actor: str, channel: str, *, agent: str, new: managing.NewSchedule, zone: str = ""
) -> str:
    """Add a schedule, and return its confirmation. An unknown zone gives way to the machine's."""
    binding = bindings.require(tx, channel, agent)
    schedule = managing.add(tx, policy, binding, actor, new, reading.known_zone(zone) or reading.machines_zone())
    confirmation = managing.confirmation(tx, schedule)
    outbox.say(tx, Place(channel), binding.name, confirmation)
    return confirmation


def act(tx: Transaction, policy: Policy, actor: str, number: int, action: actions.Action, channel: str | None) -> str:
    schedule = managing.find(tx, number, channel)
    place, agent = Place(schedule.channel), managing.agent_of(tx, schedule).name
    answer = actions.act(tx, policy, schedule, action, actor)
    if action != "run":  # A run opens a thread, which says the same.
        outbox.say(tx, place, agent, answer)
    return answer
