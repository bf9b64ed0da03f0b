"""Works out which of a channel's agents a control is for."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import select

from relay.config import addresses
from relay.errors import UsageError
from relay.hub.bindings import addressing, bindings
from relay.hub.control_kit import ArgKind, ChannelCall, Control, Scope, find_command, split_first_word
from relay.hub.core import access, notices
from relay.store.tables import Binding, Command, Role


@dataclass(frozen=True, slots=True)
class Targets:
    agents: list[Binding]
    args: str  # These are the control's arguments without the agents' names.
    is_named: bool = False


def resolve(call: ChannelCall, control: Control, agents: Sequence[Binding]) -> Targets:
    """Return the agents that are meant, by name, by command or by thread. Raise if the person must say which."""
    if control.scope is Scope.CHANNEL_ONLY:
        return Targets([best_known(call, agents)], call.args)
    is_from_a_form = call.action and call.action.shows_its_agent and control.args.kind is ArgKind.TEXT
    named, args = ([], call.args) if is_from_a_form else _split_off_names(call.args, control, agents)
    if control.args.kind is ArgKind.PROMPT and args:
        addressed = addressing.of_prompt(call.tx, _asker(call, control), agents, call.args, call.thread, mentioned=True)
        return Targets(addressed, args, is_named=True)
    if named:
        return Targets(named, args, is_named=True)
    if control.scope is Scope.CHANNEL or control.args.kind is ArgKind.PROMPT:
        return Targets([best_known(call, agents)], args)
    if control.args.is_all(args):
        return Targets([each for each in agents if access.role_of(call.tx, call.policy, each, call.actor)], args)
    choices = _by_command_or_thread(call, control, agents)
    return Targets([_the_only_choice(call, control, choices, args)] if len(choices) > 1 else choices, args)


def _asker(call: ChannelCall, control: Control) -> addressing.Asker:
    is_from_the_shortcut = call.invocation and call.invocation.about
    how = "Choose **Ask the agent** on that message again, and write" if is_from_the_shortcut else "Write"
    if control.word != "ask":  # Without the control, the text would be an ordinary prompt.
        how = f"After {notices.hint(control.word)}, write"
    return addressing.Asker(call.policy, call.actor, how)


def _the_only_choice(call: ChannelCall, control: Control, choices: Sequence[Binding], args: str) -> Binding:
    """Return the one agent that the person can mean, or one that will refuse them. Otherwise ask which they mean."""
    roles = {each.id: access.role_of(call.tx, call.policy, each, call.actor) for each in choices}
    permitted = [each for each in choices if access.at_least(roles[each.id], control.role)]
    knows_only_one = sum(map(bool, roles.values())) == 1
    # A control such as `approve` could be a reply to another agent's request, so its agent is never guessed.
    if not permitted or (knows_only_one and not control.concerns):
        return best_known(call, choices)
    rest, note = _as_a_hint(control, args)
    ways = addressing.listed(permitted, "or", before=f"/{control.word} ", after=rest)
    raise UsageError(f"Nothing was done: which agent? Write {ways}.{note}")


def _as_a_hint(control: Control, args: str) -> tuple[str, str]:
    """Return the arguments as a hint can show them, and a note on what the person must fill in."""
    if control.args.kind is ArgKind.PERSON:
        mention = addresses.mention_at(args, 0)
        rest = args[mention.end :].rstrip() if mention else ""
        note = " In place of PERSON, type @ and pick them from the list."
        return "PERSON" + (rest if addressing.can_be_repeated(rest) else ""), note
    return (args, "") if addressing.can_be_repeated(args) else ("TEXT", " Put your own text in place of TEXT.")


def best_known(call: ChannelCall, agents: Sequence[Binding]) -> Binding:
    """Return the agent for which the person has the highest role. It answers when any agent could."""

    def rank(binding: Binding) -> int:
        role = access.role_of(call.tx, call.policy, binding, call.actor)
        return sum(access.at_least(role, each) for each in (Role.MEMBER, Role.OPERATOR, Role.OWNER))

    return max(agents, key=rank)


def _split_off_names(args: str, control: Control, agents: Sequence[Binding]) -> tuple[list[Binding], str]:
    """Return the agents named in the arguments, and what is left. The `@` is optional where that is unambiguous."""
    kind, has_several = control.args.kind, len(agents) > 1
    named, rest = addressing.split_opening(agents, args)
    if named or not args or kind is ArgKind.PROMPT:
        return named, rest
    first, rest = split_first_word(args)
    first_may_be_a_name = has_several or kind is ArgKind.NOTHING or control.args.names_a_command
    if kind is not ArgKind.TEXT and first_may_be_a_name and (binding := bindings.by_name(agents, first)):
        return [binding], rest
    before, _, last = args.rpartition(" @")
    if kind not in (ArgKind.TEXT, ArgKind.PERSON) and before and (binding := bindings.by_name(agents, last)):
        return [binding], before.strip()
    must_be_a_name = kind is ArgKind.NOTHING or (addressing.opening_name(first) and kind is not ArgKind.PERSON)
    if has_several and must_be_a_name:
        raise addressing.unknown(agents, first.removeprefix("@"))
    return [], args


def _by_command_or_thread(call: ChannelCall, control: Control, agents: Sequence[Binding]) -> list[Binding]:
    """Return the agents that could be meant by a control that names none."""
    if control.args.names_a_command and (command := find_command(call.tx, call.args)):
        return _agents_of([command] if command.channel == call.channel else [], call, agents)
    if call.action and call.action.shows_its_agent:
        command = call.action.command(call.tx, call.channel)
        return _agents_of([command] if command else [], call, agents)
    of_thread = select(Command).filter_by(channel=call.channel, thread=call.thread)
    in_thread = call.tx.exec(of_thread).all() if call.thread else []
    concerned = control.concerns(call) if control.concerns else None
    if concerned and in_thread:  # In a thread, only the commands of that thread's agents count.
        thread_agents = {addressing.successor_or_self(agents, each.binding).id for each in in_thread}
        concerned = [
            each for each in concerned if addressing.successor_or_self(agents, each.binding).id in thread_agents
        ]
        if not concerned and control.needs_a_command:
            concerned = in_thread[-1:]
    if concerned or (concerned is not None and control.needs_a_command):
        return _agents_of(concerned, call, agents)
    return _agents_of(in_thread, call, agents) if in_thread else list(agents)


def _agents_of(commands: Sequence[Command], call: ChannelCall, agents: Sequence[Binding]) -> list[Binding]:
    """Return the commands' agents, preferring those of the call's thread. With no command, any agent can say so."""
    if not commands:
        return [best_known(call, agents)]
    nearest = [each for each in commands if each.thread == call.thread] or commands
    meant = [addressing.successor_or_self(agents, each.binding) for each in nearest]
    return list({each.id: each for each in meant}.values())
