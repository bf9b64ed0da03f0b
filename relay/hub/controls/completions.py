"""Works out what a person could write after a control's word. It offers only what their role lets them use."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sqlmodel import col, select

from platforms.base import ControlUsage, Place, Suggestion
from relay.common.redact import redact
from relay.common.text import excerpt
from relay.hub import queue
from relay.hub.bindings import bindings
from relay.hub.control_kit import ArgKind, ChannelCall, Control, Scope, split_first_word
from relay.hub.controls import registry
from relay.hub.core import access
from relay.hub.core.access import Policy
from relay.hub.features.models import catalogues
from relay.hub.queue import cut_turns
from relay.store.database import Transaction
from relay.store.tables import Binding, Command, Role, State
from runtimes.base import PermissionMode

_FROM_THE_AGENT = ("model", "effort")
_MOST_AGENTS_ASKED = 3  # Asking may start an agent's program. Beyond this many, the person must name one first.
_RECENT_COMMANDS = 100
_ALTERNATIVES = re.compile(r"\[?([a-z-]+(?:\|[a-z-]+)+)\]?")


@dataclass(frozen=True, slots=True)
class Completions:
    """The ways to complete the arguments, before they are narrowed down to what has been typed."""

    ready: list[Suggestion] = field(default_factory=list)
    # These sessions must be asked for their lists. Each comes with the text that goes before its choices.
    to_ask: list[tuple[str, catalogues.Source]] = field(default_factory=list)


def _fixed_choices(control: Control) -> list[str]:
    """Return the choices of a setting. A lone word, as in `approve [session]`, is too easy to pick by mistake."""
    if control.word == "mode":
        return [*map(str, PermissionMode), "default"]
    alternatives = _ALTERNATIVES.fullmatch(control.args.help)
    return alternatives[1].split("|") if alternatives else []


def _can_be_completed(control: Control) -> bool:
    if control.args.kind is ArgKind.NOTHING:
        return control.scope is not Scope.CHANNEL_ONLY
    return control.word in ("help", *_FROM_THE_AGENT) or control.args.names_a_command or bool(_fixed_choices(control))


def usages() -> list[ControlUsage]:
    """Describe the controls for a platform's menu, and mark those whose arguments can be completed."""
    words = {word for word, each in registry.AGENT_CONTROLS.items() if _can_be_completed(each)}
    return [replace(each, suggests=each.word in words) for each in registry.usages()]


def find(tx: Transaction, policy: Policy, place: Place, person: str, word: str, typed: str) -> Completions:
    """Return the ways to complete the control's arguments for this person."""
    control = registry.AGENT_CONTROLS.get(word)
    if not (control and _can_be_completed(control)):
        return Completions()
    call = ChannelCall(tx=tx, policy=policy, channel=place.channel, actor=person, word=word)
    agents = bindings.reachable_from(tx, place.channel, place.thread)
    theirs = [each for each in agents if _may_use(call, control, each)]
    if not theirs:
        return Completions()
    if word == "help":
        return Completions(_control_words(call, theirs))
    if control.args.names_a_command:
        return Completions(_command_ids(call, control, has_several_agents=len(agents) > 1))
    if control.args.kind is ArgKind.NOTHING:
        return Completions(_names(theirs))
    first, _ = split_first_word(typed)
    if named := bindings.by_name(theirs, first) if len(agents) > 1 or first.startswith("@") else None:
        theirs = [named]
    needs_a_name = bool(named or len(agents) > 1) and control.scope is not Scope.CHANNEL_ONLY
    openings = {f"@{each.name} " if needs_a_name else "": each for each in theirs}
    if word not in _FROM_THE_AGENT:
        return Completions([as_written(opening + each) for opening in openings for each in _fixed_choices(control)])
    if len(theirs) > _MOST_AGENTS_ASKED:
        return Completions(_names(theirs))
    sources = {opening: catalogues.source_for(tx, each, place.thread) for opening, each in openings.items()}
    return Completions(to_ask=[(opening, source) for opening, source in sources.items() if source])


def as_written(arguments: str) -> Suggestion:
    return Suggestion(arguments, arguments)


def _names(agents: Sequence[Binding]) -> list[Suggestion]:
    return [as_written(f"@{each.name}") for each in agents]


def _may_use(call: ChannelCall, control: Control, binding: Binding) -> bool:
    needed = Role.OWNER if control.word == "mode" else control.role  # A member can only look at the mode.
    is_reachable = binding.detached_at is None or control.after_detach
    return is_reachable and access.at_least(access.role_of(call.tx, call.policy, binding, call.actor), needed)


def _control_words(call: ChannelCall, agents: Sequence[Binding]) -> list[Suggestion]:
    roles = {access.role_of(call.tx, call.policy, each, call.actor) for each in agents}
    summaries = {word: each.summary for word, each in registry.CHANNEL_CONTROLS.items() if each.audience.includes(call)}
    for word, control in registry.AGENT_CONTROLS.items():
        if any(access.at_least(role, control.role) for role in roles):
            summaries.setdefault(word, control.summary)
    return [Suggestion(f"{word}: {summary}", word) for word, summary in sorted(summaries.items())]


def _applies_to(tx: Transaction, word: str, command: Command) -> bool:
    """Return whether the control could do something with the command in its present state."""
    match word:
        case "interrupt":
            return command.state in queue.ACTIVE
        case "cancel":
            return command.state in queue.CANCELLABLE or cut_turns.holds_others(tx, command)
        case "retry":
            return command.state in queue.RETRIABLE and not command.expired
    return command.started_at is not None and not command.expired


def _command_ids(call: ChannelCall, control: Control, *, has_several_agents: bool) -> list[Suggestion]:
    """Return the commands that the person may use the control on, newest first."""
    tx = call.tx
    latest = select(Command).filter_by(channel=call.channel).order_by(col(Command.id).desc()).limit(_RECENT_COMMANDS)
    commands = {each.id: each for each in (*tx.exec(latest), *queue.commands_in(tx, call.channel, queue.UNFINISHED))}
    agents = {each.binding_id: each.binding for each in commands.values()}
    roles = {
        binding.id: access.role_of(tx, call.policy, binding, call.actor)
        for binding in agents.values()
        if _may_use(call, control, binding)
    }
    found = []
    for _, command in sorted(commands.items(), reverse=True):
        role = roles.get(command.binding_id)
        if not (role and access.may_act_on(role, call.actor, command) and command.origin.is_run_by_the_relay):
            continue
        if _applies_to(tx, control.word, command):
            agent = f" {command.binding.name}," if has_several_agents else ""
            state = "starting" if command.state is State.CLAIMED else command.state
            words = excerpt(redact(command.text[:1000]), 50) or "(no text)"
            found.append(Suggestion(f"#{command.id}{agent} {state}: {words}", str(command.id)))
    if len(found) > 1 and control.args.kind is ArgKind.COMMAND_OR_ALL:
        found.append(as_written("all"))
    return found
