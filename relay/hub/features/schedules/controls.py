"""`schedule` makes, lists and manages a channel's schedules."""

from platforms.base import KnowsTimeZones
from relay.config.addresses import platform_of
from relay.config.room_notation import ROOM
from relay.errors import RelayError, UsageError
from relay.hub.control_kit import (
    ArgKind,
    ControlCall,
    Scope,
    control,
    optional,
    options,
    parse_command_id,
    split_first_word,
)
from relay.hub.core import notices
from relay.hub.features.schedules import actions, managing, reading, worker
from relay.store.tables import Role

_FLAGS = ("fresh", "quiet", "read-only")
_ACTIONS_BY_WORD: dict[str, actions.Action] = {action: action for action in actions.ACTIONS}
_ACTIONS_BY_WORD |= {"delete": "remove", "cancel": "remove", "stop": "pause"}
_HOW_TO_ADD = 'To make one, put the time in quotation marks, like this: `/schedule "weekdays 9am" run the tests`.'


@control(
    "schedule",
    Role.OPERATOR,
    "run a task at set times, or list the schedules",
    args=optional(ArgKind.TEXT, '"WHEN" TEXT'),
    scope=Scope.CHANNEL,
    after_detach=True,
    rare=True,
)
def schedule(call: ControlCall) -> str:
    word, rest = split_first_word(call.args)
    if call.args.lower() in ("", "list"):
        return _list(call)
    if action := _ACTIONS_BY_WORD.get(word.lower()):
        found = managing.find(call.tx, parse_command_id(rest.removesuffix(".")), call.channel)
        return call.for_everyone(call.binding.name, actions.act(call.tx, call.policy, found, action, call.actor))
    return _add(call, rest if word.lower() == "add" else call.args)


def _add(call: ControlCall, written: str) -> str:
    before = options.split_options(written, _FLAGS, ["profile"])
    if not (parts := options.split_quoted(before.rest)):
        raise UsageError(f"Nothing was scheduled. {_HOW_TO_ADD}")
    if call.message and call.message.files:
        raise RelayError("Nothing was scheduled: a schedule cannot keep files. Name a file in the project instead.")
    after = options.split_options(parts[1], _FLAGS, ["profile"])
    options.check_none_at_the_end(after.rest, [*_FLAGS, "profile"])
    flags = before.flags | after.flags
    new = managing.NewSchedule(
        when=parts[0],
        text=after.rest,
        is_fresh="fresh" in flags,
        is_quiet="quiet" in flags,
        is_read_only="read-only" in flags,
        profile=["", *before.values["profile"], *after.values["profile"]][-1],
    )
    # No transaction may wait for the network, so the worker asks the platform and then confirms the schedule.
    platform = platform_of(call.actor)
    can_ask = platform == ROOM or isinstance(call.tx.platforms.get(platform), KnowsTimeZones)
    zone = "" if can_ask else reading.machines_zone()
    added = managing.add(call.tx, call.policy, call.one_agent(), call.actor, new, zone)
    added.thread = call.thread
    if not added.zone:
        return call.unless_in_a_message("Under way. The answer will be posted here.")
    remark = "" if reading.split_zone(new.when)[1] else worker.RELAYS_ZONE
    return call.for_everyone(call.binding.name, notices.paragraphs(managing.confirmation(call.tx, added), remark))


def _list(call: ControlCall) -> str:
    lines = []
    for each in managing.in_channel(call.tx, call.channel):
        binding = managing.agent_of(call.tx, each)
        if not call.is_named or binding is call.binding:
            details = "; ".join([managing.when_in_words(each), *managing.options_of(each)])
            heading = f"{managing.title(each)}, by {binding.name} for {notices.person(each.author)}"
            lines.append(f"- {heading}: {details}. {managing.state_of(call.tx, each)}")
    if not lines:
        return f"There are no schedules here. {_HOW_TO_ADD}"
    ways = (
        "To manage one, write `/schedule pause NUMBER`, `/schedule resume NUMBER`, `/schedule run NUMBER` "
        "or `/schedule remove NUMBER`."
    )
    return notices.paragraphs("\n".join(lines), ways)
