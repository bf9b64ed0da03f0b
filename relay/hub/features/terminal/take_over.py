"""`takeover` and `fork` are the two ways past a terminal that has the session which a message waits for."""

from relay.errors import RelayError, UsageError
from relay.hub import outbox
from relay.hub.bindings import bindings, sessions, status
from relay.hub.control_kit import ArgKind, ControlCall, ask_bridge, control, optional
from relay.hub.core import audit, threads
from relay.hub.core.access import RELAY
from relay.hub.core.buttons import ForTerminal
from relay.hub.core.notices import person
from relay.hub.queue import pauses, terminal_wait
from relay.hub.queue.bridge_calls import FinishedCall
from relay.protocol.tasks import Fork, TakeOver
from relay.store.database import Topic, Transaction
from relay.store.queries import permissions
from relay.store.tables import Binding, Command, Role, Session


@control(
    "takeover",
    Role.OWNER,
    "end the terminal that a message is waiting for",
    args=optional(ArgKind.WORDS, "anyway"),
    button=ForTerminal,
    rare=True,
)
def take_over(call: ControlCall) -> str:
    if call.args.lower() not in ("", "anyway"):
        raise UsageError("Nothing was done: `/takeover` takes nothing after it, or `anyway`.")
    session = _held_session(call)
    if not session.terminal:
        raise RelayError(
            "Nothing was done: this program cannot be taken over. Use `/fork`, or quit it on the agent's machine."
        )
    # `anyway` counts only after the warning that the terminal is busy.
    waiting = _waiting(call.tx, call.binding, session)
    insists = bool(call.args and waiting and outbox.first_part(call.tx, _warning_key(waiting[0])))
    return _ask(call, session, TakeOver(session.terminal, even_if_busy=insists))


@control(
    "fork", Role.OWNER, "go on in a copy of the session while a terminal is using it", button=ForTerminal, rare=True
)
def fork(call: ControlCall) -> str:
    return _ask(call, _held_session(call), Fork())


def _held_session(call: ControlCall) -> Session:
    """Return the session that a message waits for and a terminal has, or raise."""
    paused = status.paused_sessions(call.tx, call.binding, call.own_thread)
    held = [each for each in paused if each.terminal or each.can_fork]
    if not held:
        raise RelayError("Nothing was done: no message is waiting for a terminal.")
    meant = [each for each in held if call.action in (None, ForTerminal(each.id, each.terminal))]
    if not meant:
        raise RelayError("Nothing was done: that button was for an earlier terminal.")
    if terminal_wait.is_being_freed(call.tx, meant[0]):
        raise RelayError("Nothing was done: a take-over or a fork is already under way.")
    return meant[0]


def _ask(call: ControlCall, session: Session, task: TakeOver | Fork) -> str:
    """Ask the bridge. A control from outside any thread is answered under the first message that waits."""
    waiting = _waiting(call.tx, call.binding, session)
    thread = waiting[0].thread if waiting and not call.thread else call.thread
    return ask_bridge(call, task, session_id=session.id, thread=thread)


def _waiting(tx: Transaction, binding: Binding, session: Session) -> list[Command]:
    return [each for each in pauses.waiting_for(tx, session) if each.binding is binding]


def _warning_key(waiting: Command) -> str:
    """Return the key of the warning's post. A warning counts only for one waiting message and one terminal."""
    return f"anyway-{waiting.id}-{waiting.session.terminal}"


def after_take_over(finished: FinishedCall[TakeOver]) -> str:
    tx, session, author = finished.tx, finished.session, finished.call.author
    if finished.result.outcome == "busy":
        if author != RELAY:
            _warn_that_it_is_busy(finished)
        return ""
    session.probe_at = 0
    tx.wake(Topic.QUEUE, session.bridge)
    if finished.result.outcome == "ended":
        return "The terminal had already ended, so waiting messages go on."
    audit.record(tx, author, "took over", finished.binding.channel)
    why = "It was idle, and the owner has asked for that" if author == RELAY else f"{person(author)} took over"
    return f"The terminal has been ended. {why}. On the agent's machine, `relay open` takes the session back."


def _warn_that_it_is_busy(finished: FinishedCall[TakeOver]) -> None:
    if waiting := _waiting(finished.tx, finished.binding, finished.session):
        doing = "waiting for an answer there" if finished.result.text == "waiting" else "busy"
        text = f"Nothing was ended: the terminal is {doing}. Ending it now may leave a change half made."
        button = terminal_wait.button("End it anyway", "takeover anyway", finished.session)
        outbox.reply(finished.tx, waiting[0], text, [button], once=_warning_key(waiting[0]))


def after_fork(finished: FinishedCall[Fork]) -> str:
    tx, binding, original = finished.tx, finished.binding, finished.session
    waiting = _waiting(tx, binding, original)
    if not waiting:
        return "No message waits any more, so the session stays as it was."
    runtime, info = finished.found_session()
    copy = sessions.session_for(tx, runtime, info, original.bridge)
    copy.is_fork = True
    for command in waiting:
        pauses.end_terminal_notice(tx, command)
        command.session = copy
        command.fence = None  # The copy counts its claims afresh.
    if own_thread := threads.with_own_session(tx, binding, waiting[0].thread):
        if own_thread.session_id == original.id:
            own_thread.session_id = copy.id
            permissions.end_allowances(tx, binding.id, original.id)
    elif binding.session is original:
        sessions.point_at(tx, binding, copy)
    audit.record(tx, finished.call.author, "forked", binding.channel)
    tx.wake(Topic.QUEUE, copy.bridge)
    way_back = (
        "The list from `/sessions`" if binding.thread_only else f"`{bindings.control_for(tx, binding, 'switch')} back`"
    )
    return (
        f"**Forked** by {person(finished.call.author)}. Chat goes on in a copy, and the terminal keeps the original: "
        "neither sees the other's later turns, though both work in one directory. "
        f"{way_back} returns to it."
    )
