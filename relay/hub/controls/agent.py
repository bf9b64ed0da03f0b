"""The controls that concern an agent as a whole."""

from dataclasses import replace
from pathlib import PurePath

from sqlmodel import select

from relay.common.text import count, duration, tokens
from relay.errors import RelayError
from relay.hub import queue
from relay.hub.bindings import branches, lifecycle, sessions, status
from relay.hub.control_kit import ControlCall, Scope, control
from relay.hub.core import access, notices, private_threads, threads, turn_log
from relay.hub.core.buttons import ForSession
from relay.protocol.messages import LOCAL_BRIDGE
from relay.store.database import Topic
from relay.store.tables import Role, State, Thread

_NEARLY_FULL = 0.8


@control("status", Role.MEMBER, "show what the agents are doing", scope=Scope.CHANNEL, after_detach=True)
def show_status(call: ControlCall) -> str:
    return notices.paragraphs(*(_status_of(replace(call, binding=each)) for each in call.agents_meant()))


def _status_of(call: ControlCall) -> str:
    now = status.of_binding(call.tx, call.binding, online=True, thread=call.own_thread)
    title = now.name
    if now.runtime != now.name:
        title += f" ({now.runtime})"
    if now.directory:
        title += f" in {notices.code(PurePath(now.directory).name)}"
    if now.bridge != LOCAL_BRIDGE:
        title += f" on `{now.bridge}`"
    lines = []
    if branch := branches.describe(call.tx, call.binding, call.session):
        lines.append(branch)
    if now.role:
        lines.append(f"Role: {notices.short_code(now.role, 100)}")
    if now.traits:
        lines.append(f"It {'; it '.join(now.traits)}")
    if call.session.is_fork:
        lines.append("It works in a copy of the session. The owner's `/sessions` lists the original")
    if call.binding.watching_since:
        lines.append("What is typed at its terminal is posted here too")
    if now.state in status.AT_THE_DESK.values():
        lines.append("The desk is its terminal, where someone has given it a task")
    if now.reason and now.state in ("Paused", "Offline", "Waiting", *status.AT_THE_DESK.values()):
        lines.append(f"Why: {now.reason}")
    elif now.reason and call.binding.detached_at is not None:
        lines.append(now.reason)
    if now.state == "Detached":
        lines.append("It takes no messages here. `relay attach`, on its machine, brings it back")
    lines += _lines_on_requests(call) + _lines_on_turns(call)
    undecided = f", and {now.undecided} to retry or skip. `/queue` lists them" if now.undecided else ""
    lines.append(f"Queue: {now.queued} waiting{undecided}")
    state = status.state_in_chat(call.tx, call.binding, now, call.own_thread)
    return "\n".join([f"{title}: {state}", *(f"- {line}" for line in lines)])


def _lines_on_requests(call: ControlCall) -> list[str]:
    """Say who can answer each open request, and where."""
    lines = []
    asking = {each.command_id: each.command for each in status.open_requests(call.tx, call.binding, call.own_thread)}
    for command in asking.values():
        if access.may_operate(call.tx, call.policy, command.binding, call.actor):
            who = "You"
        else:
            answerer = access.who_can_decide(call.tx, call.policy, command, Role.OPERATOR)
            who = notices.person(answerer) if answerer else "The agent's owner"
        lines.append(f"{who} can answer with the buttons in the thread of #{command.id}")
    return lines


def _lines_on_turns(call: ControlCall) -> list[str]:
    """Describe the running turns, the model that was chosen in chat, and how full the context is."""
    lines = []
    for command in call.in_reach(queue.active_of(call.tx, call.binding)):
        running = status.of_command(call.tx, command)
        what = f"Stopping #{running.id} after" if command.interrupted_by else f"Running #{running.id} for"
        text = private_threads.quote(call.tx, command, call.thread, running.text)
        lines.append(f"{what} {duration(running.elapsed)}: {text}")
    settings = call.own_thread or call.binding
    choices = {"model": settings.model, "effort": settings.effort}
    if chosen := [f"{setting} {notices.code(name)}" for setting, name in choices.items() if name]:
        lines.append(f"Chosen in chat: {', '.join(chosen)}")
    turn = turn_log.latest_in(call.tx, call.binding, call.session)
    if turn and turn.context_used and turn.context_size:
        share = turn.context_used / turn.context_size
        line = f"Context: {share:.0%} full, {tokens(turn.context_used)} of {tokens(turn.context_size)} tokens"
        if share >= _NEARLY_FULL:
            line += ". That is its memory of this conversation. An operator's `/compact` makes room"
        lines.append(line)
    return lines


@control("pause", Role.OPERATOR, "have the agent start nothing new; messages wait", announced=True)
def pause(call: ControlCall) -> str:
    thread_or_agent = call.own_thread or call.binding
    if thread_or_agent.paused_by:
        raise RelayError(f"{call.binding.name} is already paused. `/resume` lets the queue go on.")
    thread_or_agent.paused_by = call.actor
    return f"Paused by {notices.person(call.actor)}. A running turn finishes, and messages wait for `/resume`."


@control("resume", Role.OPERATOR, "end a pause, or check at once whether its cause has cleared", announced=True)
def resume(call: ControlCall) -> str:
    binding, own_thread = call.binding, call.own_thread
    paused_sessions = status.paused_sessions(call.tx, binding, own_thread)
    thread_or_agent = own_thread if own_thread and own_thread.paused_by else binding
    if not (thread_or_agent.paused_by or paused_sessions):
        raise RelayError(f"{binding.name} is not paused, so nothing was done. `/status` shows what it is doing.")
    thread_or_agent.paused_by = None
    call.tx.wake(Topic.QUEUE, binding.session.bridge)
    for session in paused_sessions:
        session.probe_at = 0
        call.tx.wake(Topic.QUEUE, session.bridge)
    if paused_sessions:
        return f"Checking at once whether this has cleared: {paused_sessions[0].pause_reason}"
    waiting = queue.count_of(call.tx, binding, [State.QUEUED])
    return f"Resumed by {notices.person(call.actor)}. {notices.others_go_on(waiting)}"


@control(
    "new",
    Role.OWNER,
    "start a fresh conversation, with the same directory, model and permissions",
    button=ForSession,
    announced=True,
)
def new(call: ControlCall) -> str:
    call.check_may_change_session()
    own_thread = call.own_thread
    if isinstance(call.action, ForSession) and (call.binding.per_thread or call.binding.has_fresh_threads):
        # A click need not say which thread it is in.
        of_session = select(Thread).filter_by(binding_id=call.binding.id, session_id=call.action.session_id)
        own_thread = call.tx.exec(of_session).first()
    if isinstance(call.action, ForSession) and call.action.session_id != (own_thread or call.binding).session_id:
        raise RelayError("That session has already been replaced, so nothing was done.")
    earlier = len(call.in_reach(queue.commands_of(call.tx, call.binding, (State.QUEUED, *queue.ACTIVE))))
    if own_thread:
        threads.start_afresh(call.tx, call.binding, own_thread)
    else:
        sessions.start_new(call.tx, call.binding)
    answer = (
        f"Later messages go to a fresh session, at the request of {notices.person(call.actor)}. "
        "The agent will not remember this conversation there. The old session can still be resumed in a terminal."
    )
    if earlier:
        answer += f" It keeps {count(earlier, 'earlier message')}; `/queue` lists them."
    return answer


@control("detach", Role.OWNER, "remove the agent from this channel, and cancel its queue", announced=True)
def detach(call: ControlCall) -> str:
    cancelled = lifecycle.detach(call.tx, call.actor, call.binding)
    answer = f"Detached by {notices.person(call.actor)}."
    if queue.count_of(call.tx, call.binding, queue.ACTIVE):
        answer += " The running turn will finish and be answered."
    if cancelled:
        answer += f" Cancelled {count(cancelled, 'waiting message')}."
    return f"{answer} To bring {call.binding.name} back, run `relay attach` on its machine."
