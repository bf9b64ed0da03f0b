"""Writes the answers of `help`, for someone who has read nothing else."""

import difflib
from collections.abc import Mapping
from dataclasses import replace

from relay.common import keyboards
from relay.common.redact import note_for
from relay.hub.bindings import addressing, bindings
from relay.hub.control_kit import ChannelControl, Control, ControlCall
from relay.hub.core import access, notices
from relay.store.tables import Role

# A control that is not listed here goes into the last group.
GROUPS = {
    "See what is happening": "status queue log recap usage pin",
    "Add to, stop or retry a task": "steer interrupt cancel retry pause resume mute unmute",
    "Answer the agent": "approve decline answer choose allowed",
    "Review, undo or ship changes": "diff get undo redo rewind commit push pr",
    "Settings": "mode model effort profile skill image compact verbose context guard token",
    "Work that starts by itself, and limits": "schedule trigger budget",
    "Sessions": "new sessions switch pick watch takeover fork start detach",
    "People and other agents": "grant revoke default handoffs role summary decide decisions undecide",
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
    "diff": "12",
    "undo": "12",
    "redo": "12",
    "rewind": "12",
    "commit": "Fix the login form",
    "mode": "read-only",
    "verbose": "quiet",
    "switch": "back",
    "pick": "2",
    "start": "codex ~/src/shop",
    "role": "review each change for security",
    "decide": "we support Python 3.11 and later",
    "undecide": "3",
    "guard": "off",
    "token": "on",
    "mute": "2h",
    "watch": "on",
    "default": "on",
    "handoffs": "on",
    "schedule": '"weekdays 9am" run the tests',
    "trigger": "add ci find out why this build failed",
    "budget": "500k tokens",
    "summary": "a web shop in Django",
    "image": "a pelican on a bicycle",
}
_EXPLANATIONS = {
    "schedule": (
        "WHEN is like `in 2h`, `tomorrow 9:00`, `weekdays 9am`, `every 30m` or a cron expression. Before the text, "
        "`--fresh` gives each run a new conversation, `--quiet` posts only if there is something to report, "
        "`--read-only` lets it change nothing, and `--profile NAME` chooses its model. "
        "Runs are at least five minutes apart, and a channel may have 20 schedules."
    ),
    "trigger": (
        "Before the text, `--event NAME` and `--where FIELD=VALUE` choose the deliveries that run it. "
        "Its turns are read-only unless you add `--write`."
    ),
    "budget": "By itself, it shows how much is used, and how to set a budget. Only the owner can set one.",
    "approve": "With `session`, which only the owner may add, the same request is allowed again for up to 24 hours.",
    "guard": "While it is on, two agents never change files in the same directory at once: one waits for the other.",
    "token": "With a token, the agent's own commands and tools can call the relay, for example to start a job.",
    "takeover": (
        "Messages wait while the agent's conversation is open in a terminal on its machine. This quits the agent "
        "there, so that chat can go on. If it is in the middle of a task there, you must add `anyway`."
    ),
    "fork": (
        "Messages wait while the agent's conversation is open in a terminal on its machine. This leaves that "
        "terminal alone. The copy remembers the conversation so far, and from then on the two are separate."
    ),
    "mute": "Replies there then reach the agent only if they mention the bot. `/unmute` ends that.",
    "grant": (
        "In place of PERSON, mention them with @. They become a member, who can give the agent tasks. "
        "Add `operator` to let them answer its requests too."
    ),
    "watch": "While it is on, everyone here can read what you ask the agent on its own machine, and its answers.",
    "default": "It matters where there are several agents: without a default, a new task must name its agent.",
    "handoffs": "While it is on, another agent here can give this one a task, by naming it in an answer.",
}
# These words are in the bot's messages, and are not controls.
_TERMS = {
    "member": (
        "A **member** can give the agent tasks, and stop or retry their own. "
        "When the agent asks for approval, an operator or the owner must answer."
    ),
    "operator": (
        "An **operator** is someone whom the agent's owner trusts with more than giving it tasks. They can also answer "
        "its requests, stop anyone's task, pause it and get its files. "
        "The owner makes one with `/grant PERSON operator`."
    ),
    "owner": (
        "The **owner** is the person in charge of the agent. They can do all that an operator can, "
        "and they decide who may use the agent and what it may do."
    ),
    "held": (
        "A **held** message does not run by itself yet, because it is old or because agents have reached a limit on "
        "their work. The notice under it says why. "
        "`/queue` shows its id, `/retry ID` runs it and `/cancel ID` drops it."
    ),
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
    usage = f"{control.word} {control.args.help}".strip()
    # An optional word such as [session] would be taken for a masked secret, by people and by the outbox.
    return control.word if note_for(usage) else usage


def _how_to_ask(call: ControlCall) -> str:
    agents = bindings.attached_in(call.tx, call.channel)
    task = "fix the failing test"
    if len(agents) > 1 and not (any(each.is_default for each in agents) or addressing.takes_top_level(agents)):
        task = f"@{call.binding.name} {task}"
    if call.is_direct:
        text = f"**To give the agent a task, just write it,** for example: {task}."
    else:
        text = f"**To give the agent a task, write it like this:** `/ask {task}`."
    text += " The answer comes in a thread. Reply there to go on, or reply `stop` to stop it."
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
        "`/help WORD` explains one of them, or a word such as operator.",
    )


def about(
    call: ControlCall, word: str, of_agents: Mapping[str, Control], of_channel: Mapping[str, ChannelControl]
) -> str:
    """Explain one control, and say whether this person may use it. Or explain one of the bot's own terms."""
    if term := _TERMS.get(keyboards.bare(word).rstrip("?").removesuffix("s")):
        return f"{term} The owner of {call.binding.name} is {notices.person(call.binding.owner)}."
    usable = _usable(call, of_agents, of_channel)
    control = usable.get(word) or of_agents.get(word) or of_channel.get(word)
    if not control:
        similar = difflib.get_close_matches(word, usable, n=1)
        guess = f" Did you mean `/help {similar[0]}`?" if similar else ""
        return f"There is no control named {notices.short_code(word, 40)}.{guess} `/help` lists yours."
    lines = [f"`/{_usage(control)}`: {control.summary}.", _EXPLANATIONS.get(word, "")]
    if "[" in _usage(control):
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
