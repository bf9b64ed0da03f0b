"""`budget` shows, sets and removes a channel's budgets."""

import re

from relay.config import addresses
from relay.errors import UsageError
from relay.hub.bindings import bindings
from relay.hub.control_kit import ArgKind, ControlCall, Scope, control, optional
from relay.hub.core import notices
from relay.hub.features.budgets import limits, managing
from relay.store.tables import Period, Role, Unit

_HOW_TO_SET = (
    "The owner sets one like this: `/budget 500k tokens`. That is for a day, unless `a week`, `a month` or `a turn` "
    "follows. With `dollars` it counts cost. Add an agent's @name or a person's mention to count only theirs. "
    "`/budget off` removes it."
)
_PERIOD = re.compile(r"(?:\b(?:a|per|each|every) |/ ?)?\b(day|daily|week|month|turn)(?:ly)?\b")
_UNIT = re.compile(r"(?<![a-z])(?:(tokens?)|dollars?|usd)\b|\$")


@control(
    "budget",
    Role.MEMBER,
    "show the limits on tokens and cost, or set one",
    args=optional(ArgKind.TEXT, "AMOUNT|off"),
    scope=Scope.CHANNEL,
    rare=True,
)
def budget(call: ControlCall) -> str:
    if not call.args:
        lines = [
            f"- {managing.describe(call.tx, call.policy, each)}" for each in limits.in_channel(call.tx, call.channel)
        ]
        return notices.paragraphs("\n".join(lines) or "There is no budget here.", _HOW_TO_SET)
    return call.for_everyone(call.binding.name, _change(call))


def _change(call: ControlCall) -> str:
    scope, text = _split_scope(call)
    periods, units = _PERIOD.findall(text), {Unit.TOKENS if each else Unit.DOLLARS for each in _UNIT.findall(text)}
    rest = " ".join(word for word in _UNIT.sub(" ", _PERIOD.sub(" ", text)).split() if word not in ("for", "set"))
    if len(periods) > 1 or len(units) > 1:
        raise UsageError(f"Nothing was done: set one budget at a time. {_HOW_TO_SET}")
    period = Period(periods[0].replace("daily", "day")) if periods else None
    unit = next(iter(units), None)
    if rest in ("off", "none", "remove"):
        return managing.remove(call.tx, call.policy, call.actor, scope, period, unit)
    if not unit:
        raise UsageError(f"No budget was set: say whether that is tokens or dollars. {_HOW_TO_SET}")
    amount = managing.read_amount(rest)
    return managing.set_budget(
        call.tx, call.policy, call.actor, scope, period=period or Period.DAY, unit=unit, amount=amount
    )


def _split_scope(call: ControlCall) -> tuple[managing.Scope, str]:
    """Return whose budget is meant, and the rest of the arguments in small letters."""
    people = [mention.id for mention in addresses.mentions_in(call.args) if mention.sign == "@"]
    text = addresses.replace_mentions(call.args, lambda mention: " " if mention.sign == "@" else "#")
    attached = bindings.attached_in(call.tx, call.channel)
    agents = [call.binding.name] if call.is_named else []
    words = []
    for word in text.lower().removesuffix(".").split():
        if named := bindings.by_name(attached, word.removeprefix("@")):
            agents.append(named.name)
        elif word == "me":
            people.append(call.actor)
        elif word.startswith("@"):
            raise UsageError(
                f"Nothing was done: no agent here is {notices.short_code(word, 40)}. "
                "For a person, type @ and pick them from the list."
            )
        else:
            words.append(word)
    if len(set(people)) > 1 or len(set(agents)) > 1:
        raise UsageError("Nothing was done: a budget is for at most one agent and one person. Set one for each.")
    scope = managing.Scope(channel=call.channel, agent=next(iter(agents), ""), person=next(iter(people), ""))
    return scope, " ".join(words)
