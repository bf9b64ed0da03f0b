"""The controls between chat and the desk: a terminal that has the session, watching it, and choosing another."""

from sqlmodel import col, select

from platforms.base import SendsPrivately
from relay.errors import RelayError, UsageError
from relay.hub import outbox
from relay.hub.bindings import status
from relay.hub.controls.registry import Call, control
from relay.hub.controls.work import send_errand
from relay.hub.core import capabilities
from relay.hub.dispatch import errands
from relay.hub.features.terminal import desk
from relay.hub.queue import terminal_wait
from relay.store.database import Topic
from relay.store.tables import Errand, Role, Session


def _held_session(call: Call) -> Session:
    held = [
        each
        for each in status.paused_sessions(call.tx, call.binding, call.own_thread)
        if each.terminal or each.can_fork
    ]
    if not held:
        raise RelayError("Nothing was done: no message is waiting for a terminal.")
    if not (meant := [each for each in held if call.token in (None, terminal_wait.token_of(each))]):
        raise RelayError("Nothing was done: that button was for an earlier terminal.")
    if call.tx.exec(
        select(Errand.id).where(Errand.session_id == meant[0].id, col(Errand.word).in_(("takeover", "fork")))
    ).first():
        raise RelayError("Nothing was done: a take-over or a fork is already under way.")
    return meant[0]


def _check_not_a_threads_own(call: Call) -> None:
    if call.own_thread:
        raise RelayError("Nothing was done: this thread has a session of its own. Use that control outside it.")


def _send(call: Call, word: str, session: Session, tag: str = "") -> str:
    thread = call.thread or next((each.thread for each in desk.waiting_in(call.tx, call.binding, session)), None)
    return send_errand(call, word, session.terminal, session_id=session.id, thread=thread, tag=tag)


@control("takeover [anyway]", Role.OWNER, "end the terminal that a message is waiting for", rare=True)
def take_over(call: Call) -> str:
    if call.args.lower() not in ("", errands.INSISTS):
        raise UsageError("Nothing was done: `/takeover` takes nothing after it, or `anyway`.")
    if not (session := _held_session(call)).terminal:
        raise RelayError("Nothing was done: this program cannot be taken over. Use `/fork`, or quit it at the desk.")
    warned = call.args and outbox.first_part(call.tx, desk.confirmation_key(call.tx, call.binding, session))
    return _send(call, "takeover", session, tag=errands.INSISTS * bool(warned))


@control("fork", Role.OWNER, "go on in a copy of a session that a terminal has", rare=True)
def fork(call: Call) -> str:
    return _send(call, "fork", _held_session(call))


@control("watch [on|off]", Role.OWNER, "set whether turns typed at the desk are posted here")
def watch(call: Call) -> str:
    _check_not_a_threads_own(call)
    if call.switched("watch", False):
        return send_errand(call, "watch")
    if call.args:
        call.binding.watching_since = None
        call.tx.wake(Topic.QUEUE)
    return f"Watching is {'on' if call.binding.watching_since else 'off'}."


@control("sessions", Role.OWNER, "list the recent sessions, privately")
def sessions(call: Call) -> str:
    if capabilities.lacks(call.tx, call.binding.channel, SendsPrivately):
        raise RelayError(
            "Nothing was listed: the list is private, and this chat cannot show anything to you alone. "
            "On the agent's machine, `relay sessions` lists them and `relay attach` attaches one."
        )
    return send_errand(call, "sessions") and "The list will follow, for you alone."


@control("switch NUMBER|back", Role.OWNER, "send later messages to a listed session, or to the one before")
def switch(call: Call) -> str:
    _check_not_a_threads_own(call)
    choices = {str(number): " ".join(each) for number, each in enumerate(call.binding.listed, 1)}
    if call.binding.before_id:
        before = call.tx.get_one(Session, call.binding.before_id)
        choices["back"] = f"{before.runtime} {before.reference}"
    if not (chosen := choices.get(call.args.lower().strip("#."))):
        raise UsageError(
            "Nothing was done: `/switch` takes a number from `/sessions`, or `back` if there was one before."
        )
    return send_errand(call, "switch", chosen)


@control("recap", Role.OPERATOR, "post the session's last turns, from its own history")
def recap(call: Call) -> str:
    return send_errand(call, "recap", tag=desk.FOR_THE_OWNER if call.role is Role.OWNER else "")
