"""Pausing a session for a failure that its next command would share, and telling those who wait."""

from collections.abc import Sequence

from sqlmodel import select

from platforms.base import Place
from relay.hub import outbox
from relay.hub.core import audit, notices
from relay.hub.core.access import RELAY
from relay.hub.queue import terminal_wait
from relay.hub.queue.commands import WRITTEN_ORDER
from relay.store.database import Topic, Transaction
from relay.store.tables import Command, Session, State
from runtimes.base import ACCOUNT_CAUSES, Cause, Problem, Terminal

_FIRST_PROBE_SECONDS = 2
# Probing a usage limit or a login is a request to the model's provider. Probing the rest is local.
_LONGEST_PROBE_SECONDS = {Cause.BUSY: 3, Cause.LOGIN: 60, Cause.USAGE_LIMIT: 300}
_LONGEST_LOCAL_PROBE_SECONDS = 30
_SECONDS_AFTER_A_TURN = (10, 60, 300, 900, 1800)


def pause(tx: Transaction, session: Session, problem: Problem, *, can_fork: bool = False) -> None:
    # A probe that could not reach the provider has learned nothing about the account.
    if session.pause_cause in ACCOUNT_CAUSES and problem.cause in (Cause.PROVIDER, Cause.PROGRAM):
        problem = Problem(session.pause_cause, session.pause_reason)
    if session.pause_cause is not problem.cause:
        session.pause_cause, session.paused_at, session.probes = problem.cause, tx.now, 0
        audit.record(tx, RELAY, "session paused", None, detail=problem.cause)
    session.pause_reason, terminal = problem.message, problem.terminal or Terminal()
    session.terminal, session.terminal_state, session.can_fork = terminal.id, terminal.state, can_fork
    longest = _LONGEST_PROBE_SECONDS.get(problem.cause, _LONGEST_LOCAL_PROBE_SECONDS)
    session.probe_at = tx.now + min(_FIRST_PROBE_SECONDS * 2 ** min(session.probes, 10), longest)
    session.probes += 1


def pause_after_a_turn(tx: Transaction, session: Session, problem: Problem) -> float:
    """Pause for a real turn's failure, and return the seconds until the first probe.

    A probe is a tiny request, which can pass a limit that a real turn cannot. So each such failure waits longer.
    """
    pause(tx, session, problem)
    earlier = session.failed_turns if session.failure_cause is problem.cause else 0
    session.failed_turns, session.failure_cause = earlier + 1, problem.cause
    seconds = _SECONDS_AFTER_A_TURN[min(earlier, len(_SECONDS_AFTER_A_TURN) - 1)]
    session.probe_at = tx.now + seconds
    return seconds


def clear(tx: Transaction, session: Session) -> None:
    if session.pause_cause:
        audit.record(tx, RELAY, "session resumed", None, detail=session.pause_cause)
        if session.terminal or session.can_fork:
            for command in waiting_for(tx, session):
                outbox.remove_buttons(tx, command)
        session.pause_cause, session.pause_reason, session.paused_at = None, "", None
        session.terminal, session.terminal_state, session.can_fork = "", "", False
        tx.wake(Topic.QUEUE, session.bridge)


def waiting_for(tx: Transaction, session: Session) -> Sequence[Command]:
    query = select(Command).where(Command.state == State.QUEUED, Command.session_id == session.id)
    return tx.exec(query.order_by(*WRITTEN_ORDER)).all()


def told_key(session: Session, whom: str) -> str:
    """Makes a notice happen once in each pause."""
    return f"pause-{session.id}-{session.paused_at}-{whom}"


def tell_waiting(tx: Transaction, session: Session) -> None:
    assert session.pause_cause and session.paused_at is not None
    problem = Problem(session.pause_cause, session.pause_reason)
    for command in waiting_for(tx, session):
        if problem.cause is Cause.BUSY:
            # The id of a thread that `ask` opens changes when its first post is sent.
            thread = command.thread if command.origin == "message" else str(command.id)
            terminal_wait.show(tx, command, told_key(session, thread))
            continue
        outbox.reply(tx, command, notices.paused(problem), once=told_key(session, command.channel))
        if command.wanted_at > session.paused_at:  # the channel's notice may be hours back
            once = told_key(session, command.author)
            notice = notices.paused(problem)
            outbox.whisper(tx, Place(command.channel), command.author, notice, once=once, in_public=notice)
