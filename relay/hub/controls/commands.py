"""The controls that concern commands. Members may use them on their own commands, and operators on anyone's."""

from collections.abc import Sequence

from sqlmodel import col, select

from relay.common.text import count, duration
from relay.errors import RelayError
from relay.hub import features, outbox, queue
from relay.hub.bindings import status
from relay.hub.control_kit import (
    AlreadyShown,
    ArgKind,
    ChannelCall,
    ControlCall,
    NeedsText,
    Scope,
    check_own,
    control,
    enqueue,
    find_command,
    only_one,
    optional,
    required,
)
from relay.hub.core import access, notices, private_threads
from relay.hub.core.buttons import ForAttempt
from relay.hub.features.teams import chains
from relay.hub.queue import cut_turns, presence
from relay.store.database import Transaction
from relay.store.tables import Command, Origin, Role, State

_MOST_LISTED = 20


def _named(call: ControlCall) -> Command:
    """Return the command whose id is the argument, or raise if the person may not act on it."""
    command = find_command(call.tx, call.args)
    if not command or not (command.channel == call.channel and queue.is_under(call.binding, command)):
        raise RelayError(f"{call.binding.name} has no command with that id. `/queue` lists the ids.")
    check_own(call, command)
    if call.action not in (None, ForAttempt(command.retries)):
        raise RelayError(f"That button was for an earlier attempt at #{command.id}, so nothing was done.")
    return command


@control(
    "ask",
    Role.MEMBER,
    "give the agent a task; with --read-only first, it changes nothing",
    args=required(ArgKind.PROMPT, "TEXT"),
)
def ask(call: ControlCall) -> str:
    if call.wants_a_form:
        form = call.form("Ask the agent", "What should it do with this message?", "Look into this.")
        raise NeedsText(form, "In a reply to that message, write `/ask TEXT`.")
    return AlreadyShown(f"Queued as #{enqueue(call, Origin.ASK, call.args, shown=call.args).id}.")


@control("compact", Role.OPERATOR, "have the agent summarise the conversation, to make room", rare=True)
def compact(call: ControlCall) -> str:
    if call.binding.per_thread and not call.own_thread:
        raise RelayError("Nothing was done: each thread has its own session. Write that in the thread.")
    command = enqueue(call, Origin.COMPACT, "/compact", shown="/compact")
    return call.unless_in_a_message(AlreadyShown(f"Queued as #{command.id}."))


@control(
    "queue",
    Role.MEMBER,
    "list the running and waiting messages, with their ids",
    scope=Scope.CHANNEL,
    after_detach=True,
)
def show_queue(call: ControlCall) -> str:
    agents = call.agents_meant()
    commands = call.in_reach(each for agent in agents for each in queue.commands_of(call.tx, agent, queue.UNFINISHED))
    lines = []
    for command in commands[:_MOST_LISTED]:
        now = status.of_command(call.tx, command)
        title = f"#{now.id} {now.name}" if len(agents) > 1 else f"#{now.id}"
        author, text = notices.person(now.author), private_threads.quote(call.tx, command, call.thread, now.text)
        lines.append(f"- {title} {now.state}, {duration(now.elapsed)}, {author}: {text}")
    if len(commands) > _MOST_LISTED:
        lines.append(f"- and {len(commands) - _MOST_LISTED} more")
    return "\n".join(lines) or "The queue is empty."


def _is_stoppable(command: Command) -> bool:
    """Return whether `interrupt` applies. A person's message that is held or paused is left to `cancel`."""
    is_stuck = command.state is State.HELD or command.binding.paused_by or command.session.pause_cause
    return command.state in queue.ACTIVE or command.origin.is_automatic or not is_stuck


def _could_interrupt(call: ChannelCall) -> Sequence[Command]:
    """Return the channel's commands that a bare `interrupt` could mean. A chain of hand-offs counts as one."""
    found = list(filter(_is_stoppable, queue.commands_in(call.tx, call.channel, (*queue.WAITING, State.RUNNING))))
    found = [each for each in found if each.thread == call.thread] or found
    found = [each for each in found if each.state in queue.ACTIVE] or found
    is_one_chain = len({chains.root_id_of(call.tx, each) for each in found}) == 1
    return found[:1] if is_one_chain else found


def _current(call: ControlCall) -> list[Command]:
    """Return the agent's running commands, or else its next one. In a thread, that thread's chain comes first."""
    waiting = list(filter(_is_stoppable, queue.commands_of(call.tx, call.binding, [State.QUEUED, State.HELD])))
    active = queue.active_of(call.tx, call.binding)
    if call.args:
        return active or call.in_reach(waiting)[:1]
    chain = [each for each in (*active, *waiting) if each.thread == call.thread and each.origin.is_automatic]
    in_thread = [each for each in active if each.thread == call.thread]
    return in_thread or chain[:1] or call.in_reach(active) or call.in_reach(waiting)[:1]


@control(
    "interrupt",
    Role.MEMBER,
    "stop what the agent is doing; queued messages go on",
    args=optional(ArgKind.COMMAND, "ID"),
    concerns=_could_interrupt,
    button=ForAttempt,
    shows_itself=True,
    after_detach=True,
)
def interrupt(call: ControlCall) -> str:
    current = _current(call)
    command = _named(call) if call.args else only_one(call, current, "give its id")
    if not command:
        return "Nothing is running."
    if command.id not in [each.id for each in current]:
        raise RelayError("That command is not running, so nothing was done.")
    check_own(call, command)
    if command.state is State.RUNNING:
        queue.interrupt(call.tx, command, call.actor)
    else:
        queue.withdraw(call.tx, command, call.actor, "interrupted before it started")
    chains.stop_the_rest(call.tx, command, call.actor)
    waiting = queue.count_of(call.tx, call.binding, [State.QUEUED])
    if command.state is State.CANCELLED:
        outbox.reply(call.tx, command, notices.interrupted(call.actor, "It had not started.", waiting))
    if call.message and call.thread == command.thread:
        return ""  # The turn's outcome follows in this very thread.
    answer = f"Stopping #{command.id}. {notices.others_go_on(waiting)}"
    is_told_late = command.state is State.RUNNING and presence.absent(call.tx, command.session)
    return answer if is_told_late else AlreadyShown(answer)


def _own_cut_turn(call: ChannelCall) -> Command | None:
    """Return the person's cut turn in this thread. There, a bare `skip` answers that turn's notice."""
    own = select(Command).filter_by(channel=call.channel, thread=call.thread, author=call.actor)
    return next((each for each in call.tx.exec(own).all() if cut_turns.holds_others(call.tx, each)), None)


def _could_cancel(call: ChannelCall) -> Sequence[Command] | None:
    """Return the command that a bare `cancel` means: the person's cut turn here, or their latest waiting message."""
    if call.args:
        return None
    if cut := _own_cut_turn(call):
        return [cut]
    waiting = queue.commands_in(call.tx, call.channel, queue.CANCELLABLE)
    return [each for each in waiting if each.author == call.actor][-1:]


def _to_cancel(call: ControlCall) -> list[Command]:
    if call.args.lower() not in ("", "all"):
        command = _named(call)
        if command.state not in queue.CANCELLABLE and not cut_turns.holds_others(call.tx, command):
            hint = " `/interrupt` stops it." if command.state is State.RUNNING else ""
            raise RelayError(f"#{command.id} is {command.state}, so it cannot be cancelled.{hint}")
        return [command]
    waiting = call.in_reach(queue.commands_of(call.tx, call.binding, queue.CANCELLABLE))
    if call.args:
        waiting += call.in_reach(each for each in cut_turns.holding_in(call.tx, call.binding) if each not in waiting)
        return [command for command in waiting if access.may_act_on(call.role, call.actor, command)]
    if cut := _own_cut_turn(call):
        return [cut]
    return [command for command in waiting if command.author == call.actor][-1:]


@control(
    "cancel",
    Role.MEMBER,
    "drop a waiting message; with no id, your latest",
    args=optional(ArgKind.COMMAND_OR_ALL, "ID|all"),
    concerns=_could_cancel,
    button=ForAttempt,
    after_detach=True,
)
def cancel(call: ControlCall) -> str:
    commands = _to_cancel(call)
    if not commands:
        hint = " `/interrupt` stops the running turn." if queue.active_of(call.tx, call.binding) else ""
        return f"You have nothing waiting; `/queue` lists the ids.{hint}"
    if len(commands) > 1:
        for command in commands:
            queue.skip(call.tx, command, call.actor)
        return f"Cancelled {count(len(commands), 'message')}."
    command = commands[0]
    was_queued = command.state is State.QUEUED
    queue.skip(call.tx, command, call.actor, _still_waiting(call, command) if was_queued else "")
    if was_queued and call.message and call.thread == command.thread:
        return ""  # The notice follows in this very thread.
    answer = f"{'Cancelled' if command.state is State.CANCELLED else 'Skipped'} #{command.id}."
    return AlreadyShown(answer) if call.message or call.action else answer


def _still_waiting(call: ControlCall, cancelled: Command) -> str:
    """Name the person's other messages that wait in the same thread, since they may think that all are gone."""
    waiting = queue.commands_in(call.tx, call.channel, queue.WAITING)
    own = [each for each in waiting if each.author == call.actor and each.id != cancelled.id]
    left = [each for each in own if each.thread == cancelled.thread]
    if not left:
        return ""
    ids = ", ".join(f"#{each.id}" for each in left)
    first, which = left[0], "it" if len(left) == 1 else "the first"
    return f"Still waiting in this thread: {ids}. To drop {which}, write `/cancel {first.id}`."


def latest_in(tx: Transaction, channel: str, thread: str | None, states: Sequence[State]) -> Command | None:
    """Return the thread's latest command in one of these states. With no thread, return the channel's."""
    query = select(Command).where(Command.channel == channel, col(Command.state).in_(states))
    query = query.where(Command.thread == thread) if thread else query
    return tx.exec(query.order_by(col(Command.id).desc()).limit(1)).first()


def _could_retry(call: ChannelCall) -> Sequence[Command] | None:
    """Return the command that a bare `retry` means. Some direct conversations have no threads."""
    if call.args:
        return None
    source = call.message or (call.invocation.place if call.invocation else None)
    thread = source.thread if source else None
    latest = latest_in(call.tx, call.channel, thread, queue.RETRIABLE) if thread or call.is_direct else None
    return [latest] if latest else []


def _to_retry(call: ControlCall) -> Command:
    if call.args:
        return _named(call)
    meant = [each for each in _could_retry(call) or [] if queue.is_under(call.binding, each)]
    if not meant:
        raise RelayError(
            "Nothing was done: nothing here failed, was stopped or is held. "
            "For a message in another thread, write `/retry` there, or `/retry ID`."
        )
    check_own(call, meant[0])
    return meant[0]


@control(
    "retry",
    Role.MEMBER,
    "run a message again that failed, was stopped or is held",
    args=optional(ArgKind.COMMAND, "ID"),
    concerns=_could_retry,
    button=ForAttempt,
)
def retry(call: ControlCall) -> str:
    command = _to_retry(call)
    if command.binding_id != call.binding.id:
        raise RelayError(f"#{command.id} was for an agent that has been detached. Send the message again.")
    if command.expired:
        raise RelayError(f"#{command.id} is so old that its text has been deleted. Send the message again.")
    if command.state not in queue.RETRIABLE:
        raise RelayError(f"#{command.id} is {command.state}, so it cannot be retried.")
    if command.state is not State.HELD:
        queue.check_not_full(call.tx, call.binding)
    for before_retry in features.BEFORE_RETRY:
        before_retry(call.tx, call.policy, command, call.actor)
    queue.retry(call.tx, command, call.actor)
    return f"#{command.id} is queued again."
