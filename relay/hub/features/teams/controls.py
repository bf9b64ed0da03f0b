"""The controls for a channel with several agents, and for its decisions."""

from relay.errors import UsageError
from relay.hub.bindings import bindings, lifecycle
from relay.hub.control_kit import ON_OR_OFF, ArgKind, ControlCall, Scope, control, optional, required
from relay.hub.core import access, notices
from relay.hub.features.teams import decisions
from relay.store.tables import Role

_ROLE_CHARS = 500


@control(
    "handoffs", Role.OWNER, "set whether other agents may hand this one work", args=ON_OR_OFF, announced=True, rare=True
)
def hand_offs(call: ControlCall) -> str:
    binding = call.binding
    binding.takes_hand_offs = call.on_or_off(binding.takes_hand_offs)
    lifecycle.review_channel(call.tx, binding.channel)
    if binding.takes_hand_offs:
        return f"Other agents in this channel can now hand work to {binding.name}, for people who may prompt it."
    turn_on = f"{bindings.control_for(call.tx, binding, 'handoffs')} on"
    return f"{binding.name} takes no hand-offs. `{turn_on}` lets other agents here hand it work."


@control(
    "default",
    Role.OWNER,
    "set whether messages that name no agent go to this one",
    args=ON_OR_OFF,
    announced=True,
    rare=True,
)
def default(call: ControlCall) -> str:
    if not call.on_or_off(call.binding.is_default):
        call.binding.is_default = False
        turn_on = f"{bindings.control_for(call.tx, call.binding, 'default')} on"
        return f"{call.binding.name} is not the default agent. `{turn_on}` sends it the messages that name no agent."
    for other in bindings.attached_in(call.tx, call.channel):
        if other.is_default:
            call.check_role(Role.OWNER, f"take that from {other.name}", other)
    lifecycle.make_default(call.tx, call.binding)
    return f"Messages that name no agent go to {call.binding.name}."


@control(
    "role",
    Role.OWNER,
    "tell the agent and its peers what its job is",
    args=optional(ArgKind.TEXT, "TEXT|none"),
    rare=True,
)
def role(call: ControlCall) -> str:
    if call.args:
        call.binding.role = "" if call.args.lower() == "none" else checked_role(call.args)
    return f"Its role: {notices.code(call.binding.role)}" if call.binding.role else "It has no role."


def checked_role(written: str) -> str:
    """Return the description of an agent's role on one line, or raise if it is too long."""
    description = " ".join(written.split())
    if len(description) > _ROLE_CHARS:
        raise UsageError(f"A role may have {_ROLE_CHARS} characters, and that has {len(description):,}.")
    return description


@control(
    "guard",
    Role.OWNER,
    "set whether it takes turns with other writers in its directory",
    args=ON_OR_OFF,
    announced=True,
    rare=True,
)
def guard(call: ControlCall) -> str:
    call.binding.guarded = call.on_or_off(call.binding.guarded)
    if call.binding.guarded:
        return f"{call.binding.name} takes turns with others that can write in its directory."
    return f"{call.binding.name} does not take turns with other agents, so they may edit its files at once."


@control(
    "decide",
    Role.MEMBER,
    "record a decision for every agent here",
    args=required(ArgKind.TEXT, "TEXT"),
    scope=Scope.CHANNEL_ONLY,
    announced=True,
)
def decide(call: ControlCall) -> str:
    decision = decisions.record(call.tx, call.channel, call.actor, call.args)
    return f"Decision {decision.id}, by {notices.person(call.actor)}: {notices.code(decision.text)}"


@control(
    "decisions", Role.MEMBER, "list the decisions that every agent here must follow", scope=Scope.CHANNEL, rare=True
)
def list_decisions(call: ControlCall) -> str:
    lines = [
        f"- Decision {each.id}, by {decisions.source_of(each)}: {notices.short_code(each.text, 110)}"
        for each in decisions.active(call.tx, call.channel)
    ]
    return "\n".join(lines) or "No decision has been recorded. `/decide TEXT` records one."


@control(
    "undecide",
    Role.MEMBER,
    "revoke a decision",
    args=required(ArgKind.WORDS, "NUMBER"),
    scope=Scope.CHANNEL,
    announced=True,
    rare=True,
)
def undecide(call: ControlCall) -> str:
    standing = {str(each.id): each for each in decisions.active(call.tx, call.channel)}
    decision = standing.get(call.args.strip("#."))
    if not decision:
        raise UsageError("Nothing was done: no decision has that number. `/decisions` lists their numbers.")
    if decision.person != call.actor:
        _check_may_revoke(call, decision.person)
    decisions.revoke(call.tx, call.actor, decision.id)
    return f"{notices.person(call.actor)} has revoked decision {decision.id}."


def _check_may_revoke(call: ControlCall, decider: str) -> None:
    """Raise unless the person is an operator of every agent that the other person's decision applies to."""
    agents = bindings.attached_in(call.tx, call.channel)
    affected = [each for each in agents if access.role_of(call.tx, call.policy, each, decider)]
    for binding in affected or [call.binding]:
        call.check_role(Role.OPERATOR, "revoke another person's decision", binding)
