"""Decides who may do what. Access is denied by default: being in a channel grants nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlmodel import col, select

from relay.config.addresses import platform_of
from relay.config.settings import Brakes, Profile
from relay.errors import RelayError
from relay.store.database import Transaction
from relay.store.queries import access as queries
from relay.store.tables import Binding, Command, Grant, Role

# These two actors are not people in chat. A person's id always has a colon, so nobody can claim either name.
LOCAL_OPERATOR = "local operator"
RELAY = "relay"

_RANKS = [None, Role.READER, Role.MEMBER, Role.OPERATOR, Role.OWNER]
_NOT_A_READER = col(Grant.role) != Role.READER


@dataclass(slots=True)
class Policy:
    """The settings that the hub's rules depend on. Times are in seconds. A reload changes them in place."""

    admins: frozenset[str]
    stale_after: float
    decline_after: float = 8 * 3600
    ping_after: float = 60
    remind_after: float = 600
    offline_after: float = 45
    brakes: Brakes = field(default_factory=Brakes)
    profiles: Mapping[str, Profile] = field(default_factory=dict)
    runtimes_with_cost: frozenset[str] = frozenset()  # These report what a turn has cost.

    @property
    def lease_seconds(self) -> float:
        return self.offline_after * 4 / 3


class NotAllowed(RelayError):
    """The person's role is too low for what they asked."""


def role_of(tx: Transaction, policy: Policy, binding: Binding, person: str) -> Role | None:
    """Return the person's role for this agent, or None if they have no access."""
    if person in (binding.owner, LOCAL_OPERATOR) or person in policy.admins:
        return Role.OWNER
    return queries.granted_role(tx, binding.id, person)


def at_least(role: Role | None, needed: Role) -> bool:
    return _RANKS.index(role) >= _RANKS.index(needed)


def may_operate(tx: Transaction, policy: Policy, binding: Binding, person: str) -> bool:
    """Return whether the person is one of the agent's operators, or its owner."""
    return at_least(role_of(tx, policy, binding, person), Role.OPERATOR)


def may_act_on(role: Role, person: str, command: Command) -> bool:
    """Return whether the person may stop, cancel, retry or add to the command."""
    return person == command.author or at_least(role, Role.OPERATOR)


def has_any_role(tx: Transaction, policy: Policy, person: str) -> bool:
    """Return whether the person may use any agent at all. Anyone else is a stranger."""
    attached = select(Binding.id).filter_by(detached_at=None)
    granted = select(Grant.binding_id).filter_by(person=person, is_unconfirmed=False).where(_NOT_A_READER)
    theirs = attached.where((col(Binding.owner) == person) | col(Binding.id).in_(granted))
    return person in policy.admins or tx.exec(theirs.limit(1)).first() is not None


def who_can_decide(tx: Transaction, policy: Policy, command: Command, needed: Role = Role.MEMBER) -> str | None:
    """Return a person in the command's chat to ping, who has this role. Its author comes first, and then the owner."""
    binding = command.binding
    for person in (command.author, *who_can_reach(tx, policy, binding)):
        is_in_this_chat = platform_of(person) == platform_of(command.channel)
        if is_in_this_chat and at_least(role_of(tx, policy, binding, person), needed):
            return person
    return None


def has_grants(tx: Transaction, binding: Binding) -> bool:
    return tx.exec(select(Grant.person).filter_by(binding_id=binding.id)).first() is not None


def who_can_reach(tx: Transaction, policy: Policy, binding: Binding) -> dict[str, str]:
    """Return the role of everyone who may prompt the agent, with its owner first."""
    grants = tx.exec(select(Grant).filter_by(binding_id=binding.id, is_unconfirmed=False).where(_NOT_A_READER))
    admins = sorted(admin for admin in policy.admins if platform_of(admin) == platform_of(binding.channel))
    people = {grant.person: str(grant.role) for grant in grants} | dict.fromkeys(admins, "admin")
    people.pop(binding.owner, None)
    return {binding.owner: "owner"} | people
