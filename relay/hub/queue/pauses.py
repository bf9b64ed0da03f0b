"""Pauses a session after a failure that its next command would share, and tells those who wait.

While a session is paused, its bridge probes it now and then to see whether the cause has cleared.
"""

from collections.abc import Sequence

from sqlmodel import select

from platforms.base import Place
from relay.hub import outbox
from relay.hub.core import audit, notices
from relay.hub.core.access import RELAY, Policy
from relay.hub.queue import terminal_wait
from relay.hub.queue.commands import WRITTEN_ORDER
from relay.store.database import Topic, Transaction
from relay.store.tables import Command, Origin, Session, State
from runtimes.base import ACCOUNT_CAUSES, Cause, Problem, Terminal

_FIRST_PROBE_SECONDS = 2
# Probing a usage limit or a login is a request to the model's provider. Probing the rest is local.
_LONGEST_PROBE_SECONDS = {Cause.BUSY: 3, Cause.LOGIN: 60, Cause.USAGE_LIMIT: 300}
_LONGEST_LOCAL_PROBE_SECONDS = 30
_SECONDS_AFTER_A_TURN = (10, 60, 300, 900, 1800)


def pause(tx: Transaction, session: Session, problem: Problem, *, can_fork: bool = False) -> None:
    """Pause the session, or keep it paused after a probe. Each probe waits longer than the one before."""
    # A probe that could not reach the provider has learned nothing about the account.
    if session.pause_cause in ACCOUNT_CAUSES and problem.cause in (Cause.PROVIDER, Cause.PROGRAM):
        problem = Problem(session.pause_cause, session.pause_reason)
    if session.pause_cause is not problem.cause:
        session.pause_cause, session.paused_at, session.probes = problem.cause, tx.now, 0
        audit.record(tx, RELAY, "session paused", None, detail=problem.cause)
    session.pause_reason = problem.message
    terminal = problem.terminal or Terminal()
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


def probe_for_a_new_command(session: Session) -> None:
    """Probe a paused session at once, since whoever wrote to it may just have mended the cause.

    This stops once a probe has passed and the turn after it has failed, because each such try uses up a message.
    """
    if session.probe_at and session.failed_turns < 2:
        session.probe_at = 0


def clear(tx: Transaction, session: Session) -> None:
    """End the session's pause, if it has one."""
    if session.pause_cause:
        audit.record(tx, RELAY, "session resumed", None, detail=session.pause_cause)
        if session.terminal or session.can_fork:
            for command in waiting_for(tx, session):
                end_terminal_notice(tx, command)
        session.pause_cause, session.pause_reason, session.paused_at = None, "", None
        session.terminal, session.terminal_state, session.can_fork = "", "", False
        tx.wake(Topic.QUEUE, session.bridge)


def clear_after_a_check(tx: Transaction, session: Session) -> None:
    """End the pause of a session that has passed the check for attaching it.

    That check passes while a terminal has the session. So if messages wait for one, a probe decides instead.
    """
    if session.pause_cause is Cause.BUSY and waiting_for(tx, session):
        session.probe_at = 0
        tx.wake(Topic.QUEUE, session.bridge)
    else:
        clear(tx, session)


def waiting_for(tx: Transaction, session: Session) -> Sequence[Command]:
    """Return the session's queued commands, in the order in which they run."""
    query = select(Command).where(Command.state == State.QUEUED, Command.session_id == session.id)
    return tx.exec(query.order_by(*WRITTEN_ORDER)).all()


def told_key(session: Session, whom: str) -> str:
    """Return a post key that lets a channel, a thread or a person be told once in each pause."""
    return f"pause-{session.id}-{session.paused_at}-{whom}"


def _terminal_notice_key(command: Command) -> str:
    # The id of a thread that `ask` opens changes when its first post is sent.
    thread = command.thread if command.origin is Origin.MESSAGE else str(command.id)
    return told_key(command.session, thread)


def end_terminal_notice(tx: Transaction, command: Command) -> None:
    """Take back the notice that the command waits for a terminal, and what that notice offered."""
    outbox.rewrite(tx, _terminal_notice_key(command), "This message waited for a terminal, and no longer does.")
    outbox.remove_buttons(tx, command)


def tell_waiting(tx: Transaction, policy: Policy, session: Session) -> None:
    """Tell the authors of the session's queued commands why they wait."""
    assert session.pause_cause and session.paused_at is not None
    problem = Problem(session.pause_cause, session.pause_reason)
    was_pinged = False  # The owner is pinged once, however many messages wait for the terminal.
    for command in waiting_for(tx, session):
        if problem.cause is Cause.BUSY:
            notice = terminal_wait.show(tx, policy, command, _terminal_notice_key(command), may_ping=not was_pinged)
            was_pinged = was_pinged or bool(notice and notice.ping)
            continue
        outbox.reply(tx, command, notices.paused(problem), once=told_key(session, command.channel))
        if command.wanted_at > session.paused_at:  # The channel's notice may be hours old.
            once = told_key(session, command.author)
            text = notices.paused(problem)
            outbox.whisper(tx, Place(command.channel), command.author, text, once=once, in_public=text)
