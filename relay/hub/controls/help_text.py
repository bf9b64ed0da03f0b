"""Writes the answers of `help`, for someone who has read nothing else."""

import difflib
from collections.abc import Mapping
from dataclasses import replace

from relay.hub.bindings import addressing, bindings
from relay.hub.control_kit import ChannelControl, Control, ControlCall
from relay.hub.core import access, notices
from relay.store.tables import Role

# A control that is not listed here goes into the last group.
GROUPS = {
    "See what is happening": "status queue log recap usage pin",
    "Add to, stop or retry a task": "steer interrupt cancel retry pause resume mute unmute",
    "Answer the agent": "approve decline answer choose allowed",
    "Get files": "diff get",
    "Settings": "mode model effort skill compact verbose context guard token",
    "Sessions": "new sessions switch pick watch takeover fork start detach",
    "People and other agents": "grant revoke default handoffs role decide decisions undecide",
    "More": "",
}
_IN_THE_OPENING = ("ask", "help", "access")
_MOST_WITH_SUMMARIES = 16  # A longer list would not fit a phone's screen, so it has only the words.
_WHO = {Role.MEMBER: "anyone with access", Role.OPERATOR: "operators and the owner", Role.OWNER: "the owner"}
EXAMPLES = {
    "ask": "--read-only why is the build slow?",
    "steer": "leave the tests alone",
    "interrupt": "12",
    "cancel": "all",
    "retry": "12",
    "decline": "use the staging database",
    "answer": "keep the old name",
    "choose": "2",
    "get": "src/app.py",
    "mode": "read-only",
    "verbose": "quiet",
    "switch": "back",
    "pick": "2",
    "start": "codex ~/src/shop",
    "role": "review each change for security",
    "decide": "we support Python 3.11 and later",
    "undecide": "3",
}

AnyControl = Control | ChannelControl


def _usable(
    call: ControlCall, of_agents: Mapping[str, Control], of_channel: Mapping[str, ChannelControl]
) -> dict[str, AnyControl]:
    """Return the controls that this person may use here."""
    usable: dict[str, AnyControl] = {
        word: each for word, each in of_agents.items() if access.at_least(call.role, each.role)
    }
    without_args = replace(call, args="")
    return usable | {word: each for word, each in of_channel.items() if each.audience.includes(without_args)}


def _usage(control: AnyControl) -> str:
    return f"{control.word} {control.args.help}".strip()


def _how_to_ask(call: ControlCall) -> str:
    if call.is_direct:
        text = "**To give the agent a task, just write it,** for example: fix the failing test."
    else:
        text = "**To give the agent a task, write it like this:** `/ask fix the failing test`."
    text += " The answer comes in a thread. Reply there to go on, or reply `stop` to stop it."
    agents = bindings.attached_in(call.tx, call.channel)
    if len(agents) > 1:
        text += f" To choose an agent, begin with {addressing.listed(agents, 'or')}."
    return text


def overview(call: ControlCall, of_agents: Mapping[str, Control], of_channel: Mapping[str, ChannelControl]) -> str:
    """Return how to ask something, and then the controls that this person may use, in groups."""
    left = {word: each for word, each in _usable(call, of_agents, of_channel).items() if word not in _IN_THE_OPENING}
    has_summaries = len(left) <= _MOST_WITH_SUMMARIES
    groups = []
    for heading, words in GROUPS.items():
        controls = [left.pop(word) for word in words.split() or list(left) if word in left]
        if controls and has_summaries:
            groups.append("\n".join([f"**{heading}**", *(f"- `{_usage(each)}`: {each.summary}" for each in controls)]))
        elif controls:
            groups.append(f"**{heading}:** {', '.join(f'`{each.word}`' for each in controls)}")
    return notices.paragraphs(
        _how_to_ask(call),
        f"As {call.role}, you can also use these controls. Write one like this: `/status`.",
        *groups,
        "`/help WORD` explains one of them.",
    )


def about(
    call: ControlCall, word: str, of_agents: Mapping[str, Control], of_channel: Mapping[str, ChannelControl]
) -> str:
    """Explain one control, and say whether this person may use it."""
    usable = _usable(call, of_agents, of_channel)
    control = usable.get(word) or of_agents.get(word) or of_channel.get(word)
    if not control:
        similar = difflib.get_close_matches(word, usable, n=1)
        guess = f" Did you mean `/help {similar[0]}`?" if similar else ""
        return f"There is no control named {notices.short_code(word, 40)}.{guess} `/help` lists yours."
    lines = [f"`/{_usage(control)}`: {control.summary}."]
    if "[" in control.args.help:
        lines.append("What is in square brackets can be left out.")
    if word in EXAMPLES:
        lines.append(f"For example: `/{word} {EXAMPLES[word]}`.")
    if isinstance(control, ChannelControl):
        lines.append("" if word in usable else control.audience.refusal)
    elif word in usable:
        lines.append(f"It is for {_WHO[control.role]}.")
    else:
        lines.append(notices.needs_role(call.binding, "use it", control.role))
    return " ".join(filter(None, lines))
