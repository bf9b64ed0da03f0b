"""The controls that concern commands. Members may use them on their own, operators on anyone's."""

from sqlmodel import select

from relay.common.text import count, duration
from relay.errors import RelayError
from relay.hub import outbox, queue
from relay.hub.bindings import bindings, status
from relay.hub.controls.registry import Call, control, find_command, refuse_if_external
from relay.hub.core import access, notices
from relay.hub.core.access import NotAllowed
from relay.hub.features.teams import chains
from relay.hub.queue import cut_turns
from relay.store.tables import Binding, Command, Origin, Role, State

_MOST_LISTED = 20


def check_own(call: Call, command: Command, verb: str) -> Command:
    if not access.may_steer(call.role, call.actor, command):
        raise NotAllowed(notices.needs_role(call.binding, f"{verb} another person's message", Role.OPERATOR))
    return command


def everyone_meant(call: Call) -> list[Binding]:
    return [call.binding] if call.named else bindings.present(call.tx, call.binding.channel)


def _named(call: Call, verb: str) -> Command:
    command = find_command(call.tx, call.args)
    if not command or not (command.channel == call.binding.channel and queue.is_under(call.binding, command)):
        raise RelayError(f"{call.binding.name} has no command with that id. `/queue` lists the ids.")
    check_own(call, command, verb)
    if call.token not in (None, str(command.retries)):
        raise RelayError(f"That button was for an earlier attempt at #{command.id}, so nothing was done.")
    return command


def enqueue(call: Call, origin: Origin, text: str, shown: str) -> Command:
    """`shown` opens its thread, unless it came in a message."""
    if origin.is_agent_command:
        refuse_if_external(call.binding, origin)
    if origin is Origin.COMPACT and call.binding.per_thread and not call.own_thread:
        raise RelayError("Nothing was done: each thread has its own session. Write that in the thread.")
    new = queue.NewCommand(
        origin=origin,
        binding=call.binding,
        author=call.actor,
        source_key=call.key,
        thread=call.thread,
        message_id=call.message.id if call.message else None,
        opening="" if call.message else notices.asked(call.actor, shown),
        text=text,
        mentions=call.mentions,
        written_at=call.message.written_at if call.message else None,
        gate=call.gate,
    )
    return queue.enqueue(call.tx, call.policy, new)


@control("ask TEXT", Role.MEMBER, "prompt the agent without a mention")
def ask(call: Call) -> str:
    return f"Queued as #{enqueue(call, Origin.ASK, call.args, call.args).id}."


@control("queue", Role.MEMBER, "list the unfinished commands", after_detach=True, whole_channel=True)
def show_queue(call: Call) -> str:
    meant = everyone_meant(call)
    commands = call.in_reach(each for one in meant for each in queue.commands_of(call.tx, one, queue.UNFINISHED))
    lines = [
        f"- #{each.id}{f' {each.name}' * (len(meant) > 1)} {each.state}, {duration(each.elapsed)}, "
        f"{notices.person(each.author)}: {notices.code(each.text)}"
        for each in (status.of_command(call.tx, command) for command in commands[:_MOST_LISTED])
    ]
    if len(commands) > _MOST_LISTED:
        lines.append(f"- and {len(commands) - _MOST_LISTED} more")
    return "\n".join(lines) or "The queue is empty."


def only_one(commands: list[Command], word: str) -> Command | None:
    if commands[1:]:
        numbers = ", ".join(f"#{each.id}" for each in commands)
        how = "give its id" if word == "interrupt" else "write that in its thread"
        raise RelayError(f"Nothing was done: several turns are running ({numbers}). To {word} one, {how}.")
    return commands[0] if commands else None


def stoppable(command: Command) -> bool:
    """A person's message that is held or paused is `cancel`'s. What an agent started would go on by itself."""
    is_stuck = command.state is State.HELD or command.binding.paused_by or command.session.pause_cause
    return command.state in queue.ACTIVE or command.origin.is_automatic or not is_stuck


def _current(call: Call) -> list[Command]:
    """The running commands, or the one that is next. In a thread, its own chain comes first."""
    waiting = list(filter(stoppable, queue.commands_of(call.tx, call.binding, [State.QUEUED, State.HELD])))
    active = queue.active_of(call.tx, call.binding)
    if call.args:
        return active or call.in_reach(waiting)[:1]
    chain = [each for each in (*active, *waiting) if each.thread == call.thread and each.origin.is_automatic]
    here = [each for each in active if each.thread == call.thread]
    return here or chain[:1] or call.in_reach(active) or call.in_reach(waiting)[:1]


@control("interrupt [ID]", Role.MEMBER, "stop the running turn and its chain; queued messages go on", after_detach=True)
def interrupt(call: Call) -> str:
    current = _current(call)
    command = (
        _named(call, "interrupt")
        if call.args
        else only_one(current if call.binding.per_thread else current[:1], "interrupt")
    )
    if not command:
        return "Nothing is running."
    if all(each is not command for each in current):
        raise RelayError("That command is not running, so nothing was done.")
    check_own(call, command, "interrupt")
    if command.state is State.RUNNING:
        queue.interrupt(call.tx, command, call.actor)
    else:
        queue.withdraw(call.tx, command, call.actor, "interrupted before it started")
    chains.stop_the_rest(call.tx, command, call.actor)
    waiting = queue.count_of(call.tx, call.binding, [State.QUEUED])
    if command.state is State.CANCELLED:
        outbox.reply(call.tx, command, notices.interrupted(call.actor, "It had not started.", waiting))
    return f"Stopping #{command.id}. {notices.others_go_on(waiting)}"


def cut_turn_meant(call: Call) -> Command | None:
    """In the thread of the person's own cut turn, a bare `skip` answers its notice."""
    own = select(Command).filter_by(channel=call.binding.channel, thread=call.thread, author=call.actor)
    return next((each for each in call.tx.exec(own).all() if cut_turns.holds_others(call.tx, each)), None)


def _to_cancel(call: Call) -> list[Command]:
    if not call.args and (cut := cut_turn_meant(call)):
        return [cut]
    if call.args.lower() not in ("", "all"):
        command = _named(call, "cancel")
        if command.state not in queue.CANCELLABLE and not cut_turns.holds_others(call.tx, command):
            hint = " `/interrupt` stops it." if command.state is State.RUNNING else ""
            raise RelayError(f"#{command.id} is {command.state}, so it cannot be cancelled.{hint}")
        return [command]
    waiting = call.in_reach(queue.commands_of(call.tx, call.binding, queue.CANCELLABLE))
    if call.args:
        waiting += call.in_reach(each for each in cut_turns.holding_in(call.tx, call.binding) if each not in waiting)
        return [command for command in waiting if access.may_steer(call.role, call.actor, command)]
    return [command for command in waiting if command.author == call.actor][-1:]


@control("cancel [ID|all]", Role.MEMBER, "drop a waiting message; with no id, your latest", after_detach=True)
def cancel(call: Call) -> str:
    commands = _to_cancel(call)
    for command in commands:
        queue.skip(call.tx, command, call.actor)
    if len(commands) == 1:
        return f"{'Cancelled' if commands[0].state is State.CANCELLED else 'Skipped'} #{commands[0].id}."
    return (
        f"Cancelled {count(len(commands), 'message')}."
        if commands
        else "You have nothing waiting; `/queue` lists the ids."
    )


@control("retry ID", Role.MEMBER, "run a held, uncertain, failed or interrupted command")
def retry(call: Call) -> str:
    command = _named(call, "retry")
    if command.binding_id != call.binding.id:
        raise RelayError(f"#{command.id} was for an agent that has been detached. Send the message again.")
    if command.expired:
        raise RelayError(f"#{command.id} is so old that its text has been deleted. Send the message again.")
    if command.state not in queue.RETRIABLE:
        raise RelayError(f"#{command.id} is {command.state}, so it cannot be retried.")
    if command.state is not State.HELD:
        queue.check_not_full(call.tx, call.binding)
    queue.retry(call.tx, command, call.actor)
    return f"#{command.id} is queued again."
