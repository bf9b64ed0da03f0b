"""The controls that change who can reach an agent."""

from relay.config import addresses
from relay.errors import UsageError
from relay.hub.admin import grants
from relay.hub.controls.registry import Call, control
from relay.hub.core import notices
from relay.store.tables import Role


def _person(call: Call, written: str) -> str:
    return addresses.parse_person(written, addresses.platform_of(call.binding.channel))


@control("grant PERSON [member|operator]", Role.OWNER, "let someone prompt the agent", announced=True, rare=True)
def grant(call: Call) -> str:
    written, *rest = call.args.split()
    if (role := " ".join(rest).lower() or Role.MEMBER) not in (Role.MEMBER, Role.OPERATOR):
        raise UsageError("Nothing was done: mention one person, and then write member or operator.")
    grants.grant(call.tx, call.actor, call.binding, person := _person(call, written), Role(role))
    return (
        f"{notices.person(person)} can now reach {call.binding.name} as {role}, by a grant from "
        f"{notices.person(call.actor)}. The agent may: {call.binding.session.permissions}."
    )


@control("revoke PERSON", Role.OWNER, "take someone's access away", announced=True, rare=True)
def revoke(call: Call) -> str:
    grants.revoke(call.tx, call.actor, call.binding, person := _person(call, call.args))
    return f"{notices.person(call.actor)} has revoked the grant of {notices.person(person)}."
