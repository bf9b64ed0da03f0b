"""`trigger` makes, lists and manages a channel's triggers. It never shows a secret."""

import shlex

from relay.errors import UsageError
from relay.hub.control_kit import (
    ArgKind,
    ControlCall,
    Scope,
    control,
    optional,
    options,
    split_first_word,
)
from relay.hub.core import notices
from relay.hub.features.triggers import managing
from relay.store.tables import Role, Trigger

_HOW_TO_ADD = (
    "To make one, give it a name and an instruction, like this: `/trigger add ci find out why this build failed`."
)


@control(
    "trigger",
    Role.OWNER,
    "run a task when a webhook is called, or list the triggers",
    args=optional(ArgKind.TEXT, "add NAME TEXT"),
    scope=Scope.CHANNEL,
    after_detach=True,
    rare=True,
)
def trigger(call: ControlCall) -> str:
    word, rest = split_first_word(call.args)
    if call.args.lower() in ("", "list"):
        return _list(call)
    if word.lower() == "show":
        return _how_to_see(managing.find(call.tx, call.channel, rest))
    if action := next((each for each in managing.ACTIONS if each == word.lower()), None):
        answer = managing.act(call.tx, call.policy, managing.find(call.tx, call.channel, rest), action, call.actor)
    elif word.lower() == "add":
        answer = _add(call, rest)
    else:
        raise UsageError(f"Nothing was done. `/trigger` lists the triggers. {_HOW_TO_ADD}")
    return call.for_everyone(call.binding.name, answer)


def _add(call: ControlCall, written: str) -> str:
    name, rest = split_first_word(written)
    given = options.split_options(rest, ["write", "read-only"], ["event", "where"])
    options.check_none_at_the_end(given.rest, ["write", "event", "where"])
    if given.flags == {"write", "read-only"}:
        raise UsageError("No trigger was made: it cannot have both `--write` and `--read-only`.")
    new = managing.NewTrigger(
        name=name,
        instruction=given.rest,
        events=given.values["event"],
        conditions=given.values["where"],
        may_write="write" in given.flags,
    )
    added = managing.add(call.tx, call.policy, call.one_agent(), call.actor, new)
    return notices.paragraphs(f"There is a new trigger, {managing.describe(call.tx, added)}", _how_to_see(added))


def _how_to_see(trigger: Trigger) -> str:
    return (
        "Its secret must stay out of chat. To see that and its address, run this on the relay's machine: "
        f"`relay trigger show {shlex.quote(trigger.channel)} {trigger.name}`"
    )


def _list(call: ControlCall) -> str:
    triggers = managing.in_channel(call.tx, call.channel)
    meant = [each for each in triggers if not call.is_named or managing.agent_of(call.tx, each) is call.binding]
    if not meant:
        return f"There are no triggers here. {_HOW_TO_ADD}"
    ways = "To manage one, write `/trigger pause NAME`, `/trigger resume NAME` or `/trigger remove NAME`."
    return notices.paragraphs("\n".join(f"- {managing.describe(call.tx, each)}" for each in meant), ways)
