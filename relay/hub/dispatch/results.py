"""Ends an attempt at a command: stores its outcome, and posts that in its thread."""

import math

from sqlmodel import col, select

from relay.config.addresses import platform_of
from relay.hub import features, outbox, queue
from relay.hub.core import access, audit, buttons, notices, transcript
from relay.hub.core.access import RELAY, Policy
from relay.hub.dispatch import leases
from relay.hub.queue import cut_turns, pauses, terminal_wait
from relay.protocol.messages import Outcome, Paused, Returned
from relay.store.database import Transaction
from relay.store.queries import commands as queries
from relay.store.tables import EXTERNAL, Command, Session, State
from runtimes.base import ACCOUNT_CAUSES, Cause, Cut, Finished, NeverReceived, Problem

_MOST_UNRECEIVED = 5  # An agent that dies at this prompt every time must not hold up the queue.


def settle(
    tx: Transaction, policy: Policy, session: Session, command: Command | None, event: Outcome, note: str
) -> None:
    """Apply the outcome that ends a lease. `note` is what the bridge itself did or saw."""
    if isinstance(event, Paused | Returned):
        _settle_unsent(tx, policy, session, command, event)
    elif not command or command.state is not State.RUNNING:
        return
    elif isinstance(event, Finished):
        finish(tx, policy, command, event, note)
    elif command.interrupted_by:
        finish(tx, policy, command, Finished("interrupted"), note)
        if doubt := _doubt_about_steering(tx, command):
            outbox.reply(tx, command, doubt)
    elif not isinstance(event, NeverReceived):
        _leave_to_a_person(tx, command, event, note)
    elif command.holder not in ("", session.lease_holder):
        _leave_to_a_person(tx, command, Cut("It began under another bridge, whose history may differ."), note)
    else:
        _run_again(tx, command, note)


def _settle_unsent(
    tx: Transaction, policy: Policy, session: Session, command: Command | None, event: Paused | Returned
) -> None:
    """Put back a command whose prompt was not sent, and begin or end the session's pause."""
    if command and command.state in queue.ACTIVE:
        queue.requeue(tx, command, RELAY, event.problem.message if isinstance(event, Paused) else "")
    if isinstance(event, Returned):
        pauses.clear(tx, session)
        return
    pauses.pause(tx, session, event.problem, can_fork=event.can_fork)
    pauses.tell_waiting(tx, policy, session)
    for waiting in pauses.waiting_for(tx, session):
        terminal_wait.take_over_if_idle(tx, policy, waiting)


def finish(tx: Transaction, policy: Policy, command: Command, result: Finished, note: str) -> None:
    """End a command whose turn is known to have completed, failed or been interrupted."""
    was_long = tx.now - (command.started_at or tx.now) >= policy.ping_after
    ping = command.author if was_long else None
    others_wait = ""
    if result.status != "completed":
        others_wait = cut_turns.notice_of(cut_turns.record(tx, command, result.steps), command)
    if others_wait:
        ping = access.who_can_decide(tx, policy, command)
    for check in features.CHECK_RESULT:
        result = check(tx, command, result)
    if result.status == "completed":
        _complete(tx, command, result.answer, ping)
    elif result.status == "failed":
        problem = result.problem or Problem(Cause.OTHER, "The agent gave no reason.")
        _fail(tx, command, problem, answer=result.answer, ping=ping, others_wait=others_wait)
    else:
        if result.problem:
            note = f"{result.problem.message} {note}".strip()
        _end_as_interrupted(tx, command, result.answer, note, ping=ping, others_wait=others_wait)


def _complete(tx: Transaction, command: Command, answer: str, ping: str | None) -> None:
    queries.set_result(tx, command, answer, None)
    queue.end(tx, command, State.COMPLETED, RELAY)
    if command.session.failed_turns:
        command.session.failed_turns = 0
    if any(keeps_quiet(tx, command) for keeps_quiet in features.KEEPS_QUIET):
        return
    if answer.strip():
        outbox.reply(tx, command, answer, is_answer=True, ping=ping)
    else:
        outbox.reply(tx, command, notices.EMPTY_ANSWER, ping=ping)
    transcript.note_answer(tx, command, tx.now)


def _end_as_interrupted(
    tx: Transaction, command: Command, answer: str, note: str, *, ping: str | None, others_wait: str
) -> None:
    person = command.interrupted_by
    queries.set_result(tx, command, answer, None)
    queue.end(tx, command, State.INTERRUPTED, person or RELAY)
    if others_wait:
        text = notices.paragraphs(notices.interrupted(person, note, None), others_wait)
        outbox.reply(tx, command, text, buttons.run_or_skip("Retry", command), ping=ping)
    else:
        text = notices.interrupted(person, note, queue.count_of(tx, command.binding, [State.QUEUED]))
        if command.binding.detached_at is None:
            text += f" {notices.run_again(command)}"
        outbox.reply(tx, command, text, [] if person else [buttons.for_command("Retry", "retry", command)])


def _fail(
    tx: Transaction, command: Command, problem: Problem, *, answer: str, ping: str | None = None, others_wait: str = ""
) -> None:
    """End a command as failed. `others_wait` is the notice that its author's other messages wait, if they do."""
    reason, once = problem.message, None
    way_on = buttons.for_command("Retry", "retry", command)
    if problem.cause is Cause.CONTEXT and _overflowed_before(tx, command):
        reason = notices.OVERFLOWED
        way_on = buttons.make("New session", "new", buttons.ForSession(command.session_id))
    elif problem.cause in ACCOUNT_CAUSES and command.state is State.RUNNING:
        seconds = pauses.pause_after_a_turn(tx, command.session, problem)
        reason = f"{notices.paused(problem)} {notices.next_try(seconds)}"
        once = pauses.told_key(command.session, command.channel)
    offered = [way_on, buttons.for_command("Skip", "cancel", command)] if others_wait else [way_on]
    if problem.cause is Cause.INPUT and not others_wait:
        offered = []
    queries.set_result(tx, command, answer, problem.cause)
    queue.end(tx, command, State.FAILED, RELAY, problem.cause)
    text = notices.paragraphs(notices.failed(reason, answer), others_wait)
    outbox.reply(tx, command, text, offered, once=once, ping=ping)


def _overflowed_before(tx: Transaction, command: Command) -> bool:
    """Return whether the turn before this one overflowed too. A runtime gets one turn to compact its way out."""
    ended = select(Command.cause).where(
        Command.session_id == command.session_id, col(Command.state).in_((State.COMPLETED, State.FAILED))
    )
    latest_cause = tx.exec(ended.order_by(col(Command.fence).desc()).limit(1)).first()
    return Cause.CONTEXT in (command.cause, latest_cause)


def _run_again(tx: Transaction, command: Command, note: str) -> None:
    """Queue a command again that the agent's history shows it never received."""
    command.unreceived += 1
    if command.unreceived < _MOST_UNRECEIVED:
        queue.requeue(tx, command, RELAY, "the agent never received it")
        if not command.retries:
            command.started_at = None  # It then follows edits of its message again.
        return
    reason = (
        f"In {_MOST_UNRECEIVED} tries the agent never received the message. {note} Check that it runs in a terminal."
    )
    _fail(tx, command, Problem(Cause.PROGRAM, reason), answer=command.answer)


def _doubt_about_steering(tx: Transaction, command: Command) -> str:
    was_steered = any(entry.action == "steered" for entry in audit.latest(tx, command_id=command.id))
    return notices.STEERING_UNCERTAIN if was_steered else ""


def _leave_to_a_person(tx: Transaction, command: Command, cut: Cut, note: str) -> None:
    """End a command as uncertain. It runs again only if a person asks for that."""
    others_wait = cut_turns.notice_of(cut_turns.record(tx, command, cut.steps), command, cut.known)
    queue.end(tx, command, State.UNCERTAIN, RELAY)
    text = notices.paragraphs(
        notices.uncertain(cut.known, note),
        _doubt_about_steering(tx, command),
        others_wait or notices.choose("Retry", command),
    )
    is_author_in_chat = platform_of(command.author) == platform_of(command.channel)
    person = command.author if is_author_in_chat else command.binding.owner
    outbox.reply(tx, command, text, buttons.run_or_skip("Retry", command), ping=person if others_wait else None)


def give_up(tx: Transaction, session: Session, why: str) -> None:
    """End a lease whose holder will never report."""
    command = leases.active_command(tx, session)
    if command and command.state is State.RUNNING:
        # An external worker keeps its own order, so its other commands are not held back.
        steps = () if session.runtime == EXTERNAL else None
        _leave_to_a_person(tx, command, Cut("The turn had begun.", steps=steps), why)
    elif command:
        queue.requeue(tx, command, RELAY, why)
    leases.end(tx, session)


def give_up_on(tx: Transaction, bridge: str, why: str) -> None:
    """End all the leases of a bridge that can never report again."""
    leased = select(Session).where(Session.bridge == bridge, col(Session.lease_holder).is_not(None))
    for session in tx.exec(leased).all():
        give_up(tx, session, why)


def end_lapsed(tx: Transaction) -> float:
    """End the expired leases of external workers. Return the seconds until the next one expires."""
    seconds = math.inf
    leased = select(Session).where(Session.runtime == EXTERNAL, col(Session.lease_holder).is_not(None))
    for session in tx.exec(leased).all():
        if session.lease_expires_at <= tx.now:
            give_up(tx, session, "Its worker fell silent, and its lease lapsed.")
        else:
            seconds = min(seconds, session.lease_expires_at - tx.now)
    return seconds
