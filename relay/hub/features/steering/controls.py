"""`steer` adds a person's words to the running turn. If the turn has ended, they run as a command of their own."""

from collections.abc import Sequence

from relay.errors import RelayError
from relay.hub import outbox, queue
from relay.hub.control_kit import (
    ArgKind,
    ChannelCall,
    ControlCall,
    ask_bridge,
    check_own,
    control,
    enqueue,
    only_one,
    required,
)
from relay.hub.core import access, audit, clocks, notices, read_only, transcript
from relay.hub.queue.bridge_calls import FinishedCall
from relay.protocol.tasks import Steer
from relay.store.tables import Command, Origin, Role, Said, Speaker


def _running_turns(call: ChannelCall) -> Sequence[Command]:
    return queue.commands_in(call.tx, call.channel, queue.ACTIVE)


@control(
    "steer",
    Role.MEMBER,
    "tell the agent something while it is working",
    args=required(ArgKind.TEXT, "TEXT"),
    concerns=_running_turns,
    needs_a_command=False,
)
def steer(call: ControlCall) -> str:
    if call.message and call.message.files:
        raise RelayError("Nothing was done: files cannot be added to a running turn. Send them as a message.")
    running = only_one(call, call.in_reach(queue.active_of(call.tx, call.binding)), "write that in its thread")
    if not (running and running.origin.can_be_steered):
        command = enqueue(call, Origin.STEER, call.args, shown=call.args)
        return f"No turn is running, so this runs by itself, as #{command.id}."
    check_own(call, running)
    if read_only.is_in(call.args) and not read_only.applies_to(call.tx, running):
        raise RelayError(f"Nothing was done: a running turn cannot be narrowed. Write `/ask {read_only.OPTION} TEXT`.")
    task = Steer(command=running.id, tag=running.tag, author=call.actor, text=call.args)
    return ask_bridge(call, task, thread=call.thread or running.thread)


def after_steer(finished: FinishedCall[Steer]) -> str:
    return _record(finished) if finished.result.outcome == "done" else _queue_instead(finished)


def _record(finished: FinishedCall[Steer]) -> str:
    """Note that the words have joined the turn, and return the post that says so."""
    tx, call, task, binding = finished.tx, finished.call, finished.task, finished.binding
    audit.record(tx, call.author, "steered", binding.channel, task.command)
    said = Said(
        channel=binding.channel,
        thread=call.thread or "",
        key=call.source_key,
        speaker=Speaker.PERSON,
        person=call.author,
        binding_id=binding.id,
        text=task.text,
        created_at=call.created_at,
    )
    transcript.add(tx, said)
    if call.message_id:
        return f"Added to #{task.command}."
    # Nobody else has seen a slash command, so the post quotes it.
    return f"{notices.person(call.author)} added this to #{task.command}:\n{notices.block(task.text)}"


def _queue_instead(finished: FinishedCall[Steer]) -> str:
    tx, call, binding = finished.tx, finished.call, finished.binding
    if binding.detached_at is not None or not access.role_of(tx, finished.policy, binding, call.author):
        return "The turn had ended, so that was not added to it."
    text = finished.task.text
    if read_only.applies_to(tx, tx.get_one(Command, finished.task.command)) and not read_only.is_in(text):
        text = f"{read_only.OPTION} {text}"  # It was meant for a read-only turn.
    new = queue.NewCommand(
        origin=Origin.STEER,
        binding=binding,
        author=call.author,
        source_key=call.source_key,
        thread=call.thread,
        message_id=call.message_id,
        text=text,
        mentions=call.mentions,
        written_at=clocks.now_in(tx, binding.channel) - (tx.now - call.created_at),
    )
    command = queue.enqueue(tx, finished.policy, new)
    outbox.reply(tx, command, notices.steered_too_late(command))
    return ""
