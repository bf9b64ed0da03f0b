"""Describes a room's agents: their branch, context, usage and settings.

A person is shown what the controls would tell them. So `usage` needs an operator, and a reader is shown nothing.
"""

from dataclasses import dataclass

from relay.errors import CallRefused
from relay.hub.bindings import bindings
from relay.hub.core import access, spending, turn_log
from relay.hub.core.access import Policy
from relay.hub.queue import presence
from relay.store.database import Transaction
from relay.store.queries import permissions
from relay.store.tables import EXTERNAL, Binding, KnownBranch, Period, Role


@dataclass(frozen=True, slots=True)
class Branch:
    name: str  # This is empty at a detached commit.
    commit: str
    is_current: bool  # Otherwise the agent's machine is away, and this was the branch when it was last seen.


@dataclass(frozen=True, slots=True)
class Context:
    used: int
    size: int | None


@dataclass(frozen=True, slots=True)
class Usage:
    last_hour: turn_log.Totals
    today: turn_log.Totals
    quota: str
    quota_age: float


@dataclass(frozen=True, slots=True)
class AgentSummary:
    """One agent, as one person may see it. A setting is empty unless somebody has chosen it."""

    name: str
    role: Role
    is_external: bool
    has_own_threads: bool
    model: str
    effort: str
    mode: str
    branch: Branch | None
    context: Context | None
    usage: Usage | None


def of_room(tx: Transaction, policy: Policy, person: str, channel: str) -> list[AgentSummary]:
    """Describe each of the room's agents that the person may prompt."""
    roles = [(each, access.role_of(tx, policy, each, person)) for each in bindings.attached_in(tx, channel)]
    return [_summary(tx, binding, role) for binding, role in roles if role]


def require_agent(tx: Transaction, policy: Policy, person: str, channel: str, name: str) -> tuple[Binding, Role]:
    """Return the room's agent of this name, and the person's role for it. Raise if they have none."""
    binding = bindings.by_name(bindings.attached_in(tx, channel), name)
    role = access.role_of(tx, policy, binding, person) if binding else None
    if not (binding and role):
        raise CallRefused("not_found", "This room has no such agent that you may use. It may have been detached.")
    return binding, role


def chosen_mode(tx: Transaction, binding: Binding) -> str:
    choice = permissions.choice_for(tx, binding.id, "")
    return choice.mode if choice else ""


def _summary(tx: Transaction, binding: Binding, role: Role) -> AgentSummary:
    turn = turn_log.latest_in(tx, binding, binding.session)
    usage = None
    if access.at_least(role, Role.OPERATOR):
        midnight, _ = spending.span_of(Period.DAY, tx.now)
        usage = Usage(
            last_hour=turn_log.totals(tx, binding, tx.now - 3600),
            today=turn_log.totals(tx, binding, midnight),
            quota=turn.quota if turn else "",
            quota_age=tx.now - turn.updated_at if turn else 0,
        )
    return AgentSummary(
        name=binding.name,
        role=role,
        is_external=binding.session.runtime == EXTERNAL,
        has_own_threads=bool(binding.per_thread),
        model=binding.model,
        effort=binding.effort,
        mode=chosen_mode(tx, binding),
        branch=_branch(tx, binding),
        context=Context(turn.context_used, turn.context_size) if turn and turn.context_used else None,
        usage=usage,
    )


def _branch(tx: Transaction, binding: Binding) -> Branch | None:
    session = binding.session
    has_no_worktree_yet = session.worktree and not session.reference  # Its directory is still the original one.
    known = tx.get(KnownBranch, (session.bridge, session.directory))
    if not known or not (known.name or known.detached_at) or has_no_worktree_yet:
        return None
    return Branch(known.name, known.detached_at, is_current=not presence.absent(tx, session))
