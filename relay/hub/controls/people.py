"""The controls that change who can reach an agent."""

from platforms.base import WritesControls
from relay.config import addresses
from relay.config.room_notation import ROOM
from relay.errors import UsageError
from relay.hub.admin import grants
from relay.hub.control_kit import ArgKind, ControlCall, control, required, split_first_word
from relay.hub.controls import announcing
from relay.hub.core import access, capabilities, notices
from relay.store.database import Transaction
from relay.store.tables import Binding, Role

WHAT_A_ROLE_MAY_DO = {
    Role.MEMBER: "A member can give it tasks, but cannot approve what it asks to do.",
    Role.OPERATOR: "An operator can give it tasks, approve what it asks to do, read its files and pause it.",
}
_AS_WHAT = {Role.MEMBER: "a member", Role.OPERATOR: "an operator"}


def how_to_prompt(tx: Transaction, binding: Binding) -> str:
    name = binding.name
    if capabilities.has(tx, binding.channel, WritesControls):  # There, a plain message may not reach the bot.
        return f"To give it a task, write {notices.hint(f'/ask @{name} TASK')}."
    return f"To give it a task, **begin your message with** {notices.hint(f'@{name}')}, even in a reply to this post."


def _person_in(call: ControlCall, written: str) -> str:
    platform = addresses.platform_of(call.channel)
    try:
        return addresses.parse_person(written, platform)
    except UsageError:
        if platform == ROOM:  # A room has no list of people to pick from.
            raise
        raise UsageError(
            f"Nothing was done: {notices.short_code(written, 40)} is only text, and not a mention. "
            "Type @, and pick the person from the list that opens. Their id works too. "
            f"{addresses.notations()[platform].person_help}"
        ) from None


@control(
    "grant",
    Role.OWNER,
    "let someone use the agent",
    args=required(ArgKind.PERSON, "PERSON [member|operator]"),
    rare=True,
)
def grant(call: ControlCall) -> str:
    written_person, written_role = split_first_word(call.args.rstrip(".,"))
    person = _person_in(call, written_person)
    role = written_role.lower() or Role.MEMBER
    if role == Role.READER:
        grants.grant(call.tx, call.actor, call.binding, person, Role.READER)
        return f"{notices.person(person)} can now read this room, and cannot prompt {call.binding.name}."
    if role not in (Role.MEMBER, Role.OPERATOR):
        raise UsageError("Nothing was done: mention one person, and then write member or operator.")
    before = access.role_of(call.tx, call.policy, call.binding, person)
    grants.grant(call.tx, call.actor, call.binding, person, Role(role))
    name, as_what, actor = call.binding.name, _AS_WHAT[Role(role)], notices.person(call.actor)
    if before and before in _AS_WHAT and before != role:
        change = f"is now {as_what} of {name}, and no longer {_AS_WHAT[before]}: {actor} changed their role."
    else:
        change = f"can now use {name}: {actor} added them as {as_what}."
    news = (
        f"{notices.person(person)} {change} "
        f"{WHAT_A_ROLE_MAY_DO[Role(role)]} The agent may: {call.binding.session.permissions}. "
        f"{how_to_prompt(call.tx, call.binding)}"
    )
    announcing.announce(call, news, ping=person)
    return call.unless_in_a_message(news)


@control(
    "revoke",
    Role.OWNER,
    "take someone's access away",
    args=required(ArgKind.PERSON, "PERSON"),
    announced=True,
    rare=True,
)
def revoke(call: ControlCall) -> str:
    person = _person_in(call, call.args.rstrip(".,"))
    grants.revoke(call.tx, call.actor, call.binding, person)
    return f"{notices.person(call.actor)} has revoked the grant of {notices.person(person)}."
