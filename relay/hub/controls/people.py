"""The controls that change who can reach an agent."""

from relay.config import addresses
from relay.errors import UsageError
from relay.hub.admin import grants
from relay.hub.control_kit import ArgKind, ControlCall, control, required, split_first_word
from relay.hub.core import notices
from relay.store.tables import Role


@control(
    "grant",
    Role.OWNER,
    "let someone use the agent",
    args=required(ArgKind.PERSON, "PERSON [member|operator]"),
    announced=True,
    rare=True,
)
def grant(call: ControlCall) -> str:
    written_person, written_role = split_first_word(call.args.rstrip(".,"))
    role = written_role.lower() or Role.MEMBER
    if role not in (Role.MEMBER, Role.OPERATOR):
        raise UsageError("Nothing was done: mention one person, and then write member or operator.")
    person = addresses.parse_person(written_person, addresses.platform_of(call.channel))
    grants.grant(call.tx, call.actor, call.binding, person, Role(role))
    return (
        f"{notices.person(person)} can now reach {call.binding.name} as {role}, by a grant from "
        f"{notices.person(call.actor)}. The agent may: {call.binding.session.permissions}."
    )


@control(
    "revoke",
    Role.OWNER,
    "take someone's access away",
    args=required(ArgKind.PERSON, "PERSON"),
    announced=True,
    rare=True,
)
def revoke(call: ControlCall) -> str:
    person = addresses.parse_person(call.args.rstrip(".,"), addresses.platform_of(call.channel))
    grants.revoke(call.tx, call.actor, call.binding, person)
    return f"{notices.person(call.actor)} has revoked the grant of {notices.person(person)}."
