"""Which of a channel's agents a control is for."""

from collections.abc import Sequence

from sqlmodel import col, select

from relay.errors import UsageError
from relay.hub import queue
from relay.hub.bindings import addressing, bindings
from relay.hub.controls.commands import cut_turn_meant, stoppable
from relay.hub.controls.registry import CONTROLS, Call, find_command
from relay.hub.core import access
from relay.hub.features.teams import chains
from relay.hub.queue import approvals
from relay.store.tables import Binding, Command, Request, Role, State

_REPEATED_CHARS = 200
_ANSWERS = ("approve", "decline", "answer", "choose")


def _by_argument(call: Call, here: Sequence[Binding], word: str) -> tuple[list[Binding], str]:
    """The `@` may be left out wherever the name cannot be taken for an argument."""
    if word == "decide":  # which is for all of them, and may be about one
        return [], call.args
    named, rest = addressing.split_opening(here, call.args)
    if named or not call.args or word == "ask":
        return named, rest
    first, rest = [*call.args.split(None, 1), ""][:2]
    usual = CONTROLS[word].args
    is_text = "TEXT" in usual or "REASON" in usual
    if not is_text and (here[1:] or usual in ("", "[ID]")) and (binding := bindings.by_name(here, first)):
        return [binding], rest
    before, _, last = call.args.rpartition(" @")
    if not is_text and "PERSON" not in usual and before and (binding := bindings.by_name(here, last)):
        return [binding], before.strip()
    if here[1:] and (not usual or (addressing.opening_name(first) and "PERSON" not in usual)):
        raise addressing.unknown(here, first.removeprefix("@"))
    return [], call.args


def _concerned(call: Call, word: str) -> Sequence[Command] | None:
    """The commands that it could act on. None if it is not about commands."""
    tx, channel = call.tx, call.binding.channel
    if "ID" in CONTROLS[word].args and (command := find_command(tx, call.args)):
        return [command] * (command.channel == channel)
    if word in _ANSWERS and call.token:
        return (
            [request.command] if (request := tx.get(Request, call.token)) and request.command.channel == channel else []
        )
    if word in _ANSWERS:
        return [each.command for each in approvals.open_in(tx, channel)]
    if call.token and (session := call.token.partition(" ")[0]).isdecimal() and len(session) < 16:
        of_session = select(Command).where(Command.session_id == int(session), Command.channel == channel)
        return tx.exec(of_session.order_by(col(Command.id).desc()).limit(1)).all()
    if word == "cancel" and not call.args:
        if cut := cut_turn_meant(call):
            return [cut]
        return [each for each in queue.commands_in(tx, channel, queue.CANCELLABLE) if each.author == call.actor][-1:]
    if word == "interrupt":
        found = [each for each in queue.commands_in(tx, channel, (*queue.WAITING, State.RUNNING)) if stoppable(each)]
        found = [each for each in found if each.thread == call.thread] or found
        found = [each for each in found if each.state in queue.ACTIVE] or found
        return found[:1] if len({chains.root_id_of(tx, each) for each in found}) == 1 else found
    return (queue.commands_in(tx, channel, queue.ACTIVE) or None) if word == "steer" else None


def _most_at_home_in(call: Call, here: Sequence[Binding]) -> Binding:
    def rank(binding: Binding) -> int:
        return sum(access.at_least(access.role_of(call.tx, call.policy, binding, call.actor), each) for each in Role)

    return max(here, key=rank)


def resolve(call: Call, here: Sequence[Binding], word: str) -> tuple[list[Binding], str, bool]:
    """Its bindings, what is left of its arguments, and whether it named them. `call.binding` is any of `here`."""
    if word not in CONTROLS:
        return [_most_at_home_in(call, here)], call.args, False
    named, args = _by_argument(call, here, word)
    if word == "ask" and args:
        return addressing.of_prompt(call.tx, here, call.args, call.thread, mentioned=True), args, True
    if named or CONTROLS[word].whole_channel or word == "ask":
        return named or [_most_at_home_in(call, here)], args, bool(named)
    if (word, args.lower()) == ("cancel", "all"):
        return [each for each in here if access.role_of(call.tx, call.policy, each, call.actor)], args, False
    of_thread = select(Command).where(Command.channel == call.binding.channel, Command.thread == call.thread)
    in_thread, commands = call.tx.exec(of_thread).all() if call.thread else [], _concerned(call, word)
    if commands and in_thread and not (call.token or find_command(call.tx, call.args)):  # only that thread's agents
        at_home = {addressing.successor_or_self(here, each.binding).id for each in in_thread}
        commands = [each for each in commands if addressing.successor_or_self(here, each.binding).id in at_home]
        commands = commands or (None if word == "steer" else in_thread[-1:])
    if commands is None:
        commands = in_thread
    elif not commands:  # any can say that there is nothing to do
        return [_most_at_home_in(call, here)], args, False
    commands = [each for each in commands if each.thread == call.thread] or commands
    meant = {(one := addressing.successor_or_self(here, each.binding)).id: one for each in commands}
    if len(choices := list(meant.values()) or list(here)) > 1:
        rest = args if len(args) <= _REPEATED_CHARS and "\n" not in args else "…"
        raise UsageError(f"Nothing was done: which agent? Write {addressing.listed(choices, 'or', f'/{word} ', rest)}.")
    return choices, args, False
