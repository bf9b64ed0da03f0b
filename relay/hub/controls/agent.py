"""The controls that concern a binding as a whole."""

from dataclasses import replace
from pathlib import PurePath

from sqlmodel import select

from relay.common.text import count, duration, tokens
from relay.errors import RelayError
from relay.hub import queue
from relay.hub.bindings import lifecycle, sessions, status
from relay.hub.controls.commands import everyone_meant
from relay.hub.controls.registry import CONTROLS, Call, control
from relay.hub.core import notices, threads, turn_log
from relay.protocol.messages import LOCAL_BRIDGE
from relay.store.database import Topic
from relay.store.tables import Role, State, Thread


@control("status", Role.MEMBER, "show what the agents are doing", after_detach=True, whole_channel=True)
def show_status(call: Call) -> str:
    return notices.paragraphs(*(_status_of(replace(call, binding=each)) for each in everyone_meant(call)))


def _status_of(call: Call) -> str:
    now = status.of_binding(call.tx, call.binding, online=True, thread=call.own_thread)
    runtime = f" ({now.runtime})" * (now.runtime != now.name)
    where = f" in {notices.code(PurePath(now.directory).name)}" * bool(now.directory)
    lines = [f"{now.name}{runtime}{where}{f' on `{now.bridge}`' * (now.bridge != LOCAL_BRIDGE)}: {now.state}"]
    if now.role:
        lines.append(f"Role: {notices.short_code(now.role, 100)}")
    if now.traits:
        lines.append(", ".join(now.traits).capitalize())
    if call.session.is_fork:
        lines.append("In a fork; `/sessions` lists the original")
    if call.binding.watching_since:
        lines.append("Watching the desk")
    if now.reason and now.state in ("Paused", "Offline", "Waiting"):
        lines.append(f"Why: {now.reason}")
    for running in (status.of_command(call.tx, each) for each in call.in_reach(queue.active_of(call.tx, call.binding))):
        lines.append(f"Running #{running.id} for {duration(running.elapsed)}: {notices.code(running.text)}")
    if chosen := [
        f"{word} {notices.code(name)}"
        for word in ("model", "effort")
        if (name := getattr(call.own_thread or call.binding, word))
    ]:
        lines.append(f"Chosen in chat: {', '.join(chosen)}")
    if (turn := turn_log.latest_in(call.tx, call.binding, call.session)) and turn.context_used and turn.context_size:
        share = turn.context_used / turn.context_size
        lines.append(f"Context: {share:.0%} full, {tokens(turn.context_used)} of {tokens(turn.context_size)} tokens")
    lines.append(f"Queue: {now.queued} waiting" + (f", {now.undecided} for a person to decide" * bool(now.undecided)))
    return "\n".join([lines[0], *(f"- {line}" for line in lines[1:])])


@control("pause", Role.OPERATOR, "start no more turns; messages still queue", announced=True)
def pause(call: Call) -> str:
    if (paused := call.own_thread or call.binding).paused_by:
        raise RelayError(f"{call.binding.name} is already paused. `/resume` lets the queue go on.")
    paused.paused_by = call.actor
    return f"Paused by {notices.person(call.actor)}. A running turn finishes, and messages wait for `/resume`."


@control("resume", Role.OPERATOR, "end a pause, or check at once whether its cause has cleared", announced=True)
def resume(call: Call) -> str:
    binding = call.binding
    sessions, own = status.paused_sessions(call.tx, binding, call.own_thread), call.own_thread
    paused = own if own and own.paused_by else binding
    if not (paused.paused_by or sessions):
        raise RelayError(f"{binding.name} is not paused.")
    paused.paused_by = None
    for session in sessions:
        session.probe_at = 0
    call.tx.wake(Topic.QUEUE)
    if sessions:
        return f"Checking at once whether this has cleared: {sessions[0].pause_reason}"
    waiting = queue.count_of(call.tx, binding, [State.QUEUED])
    return f"Resumed by {notices.person(call.actor)}. {notices.others_go_on(waiting)}"


@control("new", Role.OWNER, "start a fresh session with the same directory, model and permissions", announced=True)
def new(call: Call) -> str:
    own = call.own_thread
    if call.token and call.token.isdecimal() and call.binding.per_thread:  # a click need not say in which thread
        of_session = select(Thread).filter_by(binding_id=call.binding.id, session_id=int(call.token[:15]))
        own = call.tx.exec(of_session).first()
    if call.token not in (None, str((own or call.binding).session_id)):
        raise RelayError("That session has already been replaced, so nothing was done.")
    earlier = len(call.in_reach(queue.commands_of(call.tx, call.binding, (State.QUEUED, *queue.ACTIVE))))
    if own:
        threads.start_afresh(call.tx, call.binding, own)
    else:
        sessions.start_new(call.tx, call.binding)
    return (
        f"Later messages go to a fresh session, at the request of {notices.person(call.actor)}. "
        "The old one can still be resumed in a terminal."
    ) + (f" It keeps {count(earlier, 'earlier message')}; `/queue` lists them." if earlier else "")


@control("detach", Role.OWNER, "end the binding; a running turn finishes, the queue is cancelled", announced=True)
def detach(call: Call) -> str:
    cancelled = lifecycle.detach(call.tx, call.actor, call.binding)
    parts = [
        f"Detached by {notices.person(call.actor)}.",
        "The running turn will finish and be answered." if queue.count_of(call.tx, call.binding, queue.ACTIVE) else "",
        f"Cancelled {count(cancelled, 'waiting message')}." if cancelled else "",
    ]
    return " ".join(filter(None, parts))


@control("help", Role.MEMBER, "list the controls", after_detach=True, whole_channel=True)
def show_help(call: Call) -> str:
    only = {Role.MEMBER: "", Role.OPERATOR: " (operators)", Role.OWNER: " (owner)"}
    lines = [
        f"- `{f'{each.word} {each.args}'.strip()}`: {each.summary}{only[each.role] * (each.word != 'start')}"
        for each in sorted(CONTROLS.values(), key=lambda each: (list(only).index(each.role), each.word))
    ]
    how = f"Write a control as `{call.prefix} WORD`, or as `/WORD` in a message to me. `@NAME` after it picks an agent."
    return "\n".join([how, *lines])
