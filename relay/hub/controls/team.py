"""The controls for a channel with several agents, and for its decisions."""

from relay.errors import RelayError, UsageError
from relay.hub.admin import attaching
from relay.hub.bindings import bindings, lifecycle
from relay.hub.controls.registry import Call, control, refuse_if_external
from relay.hub.core import access, notices
from relay.hub.core.access import NotAllowed
from relay.hub.features.start import starting
from relay.hub.features.teams import decisions
from relay.store.tables import Role


@control("handoffs [on|off]", Role.OWNER, "set whether other agents may hand this one work", announced=True, rare=True)
def hand_offs(call: Call) -> str:
    binding = call.binding
    binding.takes_hand_offs = call.switched("handoffs", binding.takes_hand_offs)
    lifecycle.review_channel(call.tx, binding.channel)
    if binding.takes_hand_offs:
        return f"{binding.name} takes hand-offs from agents that work for someone who may prompt it."
    return f"{binding.name} takes no hand-offs."


@control(
    "default [on|off]", Role.OWNER, "set whether messages that name no agent go to this one", announced=True, rare=True
)
def default(call: Call) -> str:
    if not call.switched("default", call.binding.is_default):
        call.binding.is_default = False
        return f"{call.binding.name} is not the default agent."
    for other in bindings.attached_in(call.tx, call.binding.channel):
        if other.is_default and access.role_of(call.tx, call.policy, other, call.actor) is not Role.OWNER:
            raise NotAllowed(notices.needs_role(other, f"take that from {other.name}", Role.OWNER))
    lifecycle.make_default(call.tx, call.binding)
    return f"Messages that name no agent go to {call.binding.name}."


@control("role [TEXT|none]", Role.OWNER, "tell the agent and its peers what its job is", rare=True)
def role(call: Call) -> str:
    if call.args:
        call.binding.role = "" if call.args.lower() == "none" else attaching.checked_role(call.args)
    return f"Its role: {notices.code(call.binding.role)}" if call.binding.role else "It has no role."


@control(
    "guard [on|off]",
    Role.OWNER,
    "set whether it takes turns with other writers in its directory",
    announced=True,
    rare=True,
)
def guard(call: Call) -> str:
    call.binding.guarded = call.switched("guard", call.binding.guarded)
    if call.binding.guarded:
        return f"{call.binding.name} takes turns with others that can write in its directory."
    return f"{call.binding.name} is exempt from the workspace guard: it neither waits nor makes others wait."


@control("token [on|off]", Role.OWNER, "set whether the agent gets an API token of its own", announced=True, rare=True)
def token(call: Call) -> str:
    refuse_if_external(binding := call.binding, "token")
    binding.gets_token = call.switched("token", binding.gets_token)
    lifecycle.review_channel(call.tx, binding.channel)
    if binding.gets_token:
        return (
            f"In its turns, {binding.name} can read this channel, post in it and start jobs, for whoever prompted it."
        )
    return f"{binding.name} has no API token."


@control("decide TEXT", Role.MEMBER, "record a decision for every agent here", announced=True, whole_channel=True)
def decide(call: Call) -> str:
    decided = decisions.record(call.tx, call.binding.channel, call.actor, call.args)
    return f"Decision {decided.id}, by {notices.person(call.actor)}: {notices.code(decided.text)}"


@control("decisions", Role.MEMBER, "list the decisions that stand", rare=True, whole_channel=True)
def list_decisions(call: Call) -> str:
    lines = [
        f"- Decision {each.id}, by {decisions.source_of(each)}: {notices.short_code(each.text, 110)}"
        for each in decisions.active(call.tx, call.binding.channel)
    ]
    return "\n".join(lines) or "No decision stands. `/decide TEXT` records one."


@control("undecide NUMBER", Role.MEMBER, "revoke a decision", announced=True, rare=True, whole_channel=True)
def undecide(call: Call) -> str:
    standing = {str(each.id): each for each in decisions.active(call.tx, call.binding.channel)}
    if not (decided := standing.get(call.args.strip("#."))):
        raise UsageError("Nothing was done: no such decision stands. `/decisions` lists their numbers.")
    here = bindings.attached_in(call.tx, call.binding.channel) if decided.person != call.actor else []
    for bound in [each for each in here if access.role_of(call.tx, call.policy, each, decided.person)] or (
        here and [call.binding]
    ):
        if not access.at_least(access.role_of(call.tx, call.policy, bound, call.actor), Role.OPERATOR):
            raise NotAllowed(notices.needs_role(bound, "revoke another person's decision", Role.OPERATOR))
    decisions.revoke(call.tx, call.actor, decided.id)
    return f"{notices.person(call.actor)} has revoked decision {decided.id}."


@control(starting.USAGE, Role.OWNER, "start an agent here, confined to a directory (admins)", whole_channel=True)
def start(call: Call) -> str:
    """Intake runs it first, since the channel may have no agent yet."""
    raise RelayError("Nothing was started. Mention the bot, or use the slash command.")
