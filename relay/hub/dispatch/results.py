"""How an attempt at a command ends, and what follows from it."""

import math

from sqlmodel import col, select

from platforms.base import Button
from relay.config.addresses import platform_of
from relay.hub import outbox, queue
from relay.hub.core import access, audit, notices, transcript
from relay.hub.core.access import RELAY, Policy
from relay.hub.dispatch import briefing, leases
from relay.hub.features.jobs import job_results
from relay.hub.features.teams import hand_offs
from relay.hub.queue import cut_turns, pauses, terminal_wait
from relay.protocol.messages import Outcome, Paused, Returned
from relay.store.database import Transaction
from relay.store.tables import EXTERNAL, Command, Session, State
from runtimes.base import ACCOUNT_CAUSES, Cause, Cut, Finished, NeverReceived, Problem

_MOST_UNRECEIVED = 5  # an agent that dies at this prompt every time must not hold up the queue


def settle(
    tx: Transaction, policy: Policy, session: Session, command: Command | None, event: Outcome, note: str
) -> None:
    if isinstance(event, Paused | Returned):
        if command and command.state in queue.ACTIVE:
            queue.move(tx, command, State.QUEUED, RELAY, event.problem.message if isinstance(event, Paused) else "")
        if isinstance(event, Paused):
            pauses.pause(tx, session, event.problem, can_fork=event.can_fork)
            pauses.tell_waiting(tx, session)
            for waiting in pauses.waiting_for(tx, session):
                terminal_wait.take_over_if_idle(tx, policy, waiting)
        else:
            pauses.clear(tx, session)
    elif command and command.state is State.RUNNING:
        if isinstance(event, Finished):
            finish(tx, policy, command, event, note)
        elif command.interrupted_by:
            finish(tx, policy, command, Finished("interrupted"), note)
            if doubt := _doubt_about_steering(tx, command):
                outbox.reply(tx, command, doubt)
        elif isinstance(event, NeverReceived) and command.holder not in ("", session.lease_holder):
            _leave_to_a_person(tx, command, Cut("It began under another bridge, whose history may differ."), note)
        elif isinstance(event, NeverReceived):
            _run_again(tx, policy, command, note)
        else:
            _leave_to_a_person(tx, command, event, note)


def give_up_on(tx: Transaction, bridge: str, why: str) -> None:
    """For a bridge that can never report again."""
    leased = select(Session).where(Session.bridge == bridge, col(Session.lease_holder).is_not(None))
    for session in tx.exec(leased).all():
        give_up(tx, session, why)


def give_up(tx: Transaction, session: Session, why: str) -> None:
    if (command := leases.active_command(tx, session)) and command.state is State.RUNNING:
        steps = () if session.runtime == EXTERNAL else None  # an external worker keeps its own order
        _leave_to_a_person(tx, command, Cut("The turn had begun.", steps=steps), why)
    elif command:
        queue.move(tx, command, State.QUEUED, RELAY, why)
    leases.end(tx, session)


def end_lapsed(tx: Transaction) -> float:
    """Of external bindings. Returns in how many seconds the next may lapse."""
    due = math.inf
    for session in tx.exec(
        select(Session).where(Session.runtime == EXTERNAL, col(Session.lease_holder).is_not(None))
    ).all():
        if session.lease_expires_at <= tx.now:
            give_up(tx, session, "Its worker fell silent, and its lease lapsed.")
        else:
            due = min(due, session.lease_expires_at - tx.now)
    return due


def _run_again(tx: Transaction, policy: Policy, command: Command, note: str) -> None:
    command.unreceived += 1
    if command.unreceived < _MOST_UNRECEIVED:
        queue.move(tx, command, State.QUEUED, RELAY, "the agent never received it")
        command.started_at = command.started_at if command.decisions else None
        return
    reason = (
        f"In {_MOST_UNRECEIVED} tries the agent never received the message. {note} Check that it runs in a terminal."
    )
    _fail(tx, policy, command, Problem(Cause.PROGRAM, reason))


def _doubt_about_steering(tx: Transaction, command: Command) -> str:
    was_steered = any(entry.action == "steered" for entry in audit.latest(tx, command_id=command.id))
    return notices.STEERING_UNCERTAIN if was_steered else ""


def _leave_to_a_person(tx: Transaction, command: Command, cut: Cut, note: str) -> None:
    held = cut_turns.notice_of(cut_turns.record(tx, command, cut.steps), command, cut.known)
    queue.move(tx, command, State.UNCERTAIN, RELAY)
    steering = _doubt_about_steering(tx, command)
    text = notices.paragraphs(notices.uncertain(cut.known, note), steering, held or notices.choose("Retry", command))
    person = command.author if platform_of(command.author) == platform_of(command.channel) else command.binding.owner
    outbox.reply(tx, command, text, notices.run_or_skip("Retry", command), ping=person if held else None)


def finish(tx: Transaction, policy: Policy, command: Command, result: Finished, note: str) -> None:
    ping = command.author if tx.now - (command.started_at or tx.now) >= policy.ping_after else None
    held = ""
    if result.status != "completed":
        held = cut_turns.notice_of(cut_turns.record(tx, command, result.steps), command)
        ping = access.who_can_decide(tx, policy, command) if held else ping
    result = job_results.judge(tx, command, result)
    if result.status == "failed":
        command.answer = result.answer
        _fail(tx, policy, command, result.problem or Problem(Cause.OTHER, "The agent gave no reason."), ping, held)
    elif result.status == "completed":
        _complete(tx, policy, command, result.answer, ping)
    else:
        by = command.interrupted_by
        queue.move(tx, command, State.INTERRUPTED, by or RELAY, answer=result.answer, cause=None)
        if held:
            notice = notices.paragraphs(notices.interrupted(by, note, None), held)
            outbox.reply(tx, command, notice, notices.run_or_skip("Retry", command), ping=ping)
        else:
            notice = notices.interrupted(by, note, queue.count_of(tx, command.binding, [State.QUEUED]))
            outbox.reply(tx, command, notice, [] if by else [notices.button("Retry", "retry", command)])


def _complete(tx: Transaction, policy: Policy, command: Command, answer: str, ping: str | None) -> None:
    queue.move(tx, command, State.COMPLETED, RELAY, answer=answer, cause=None)
    if command.session.failed_turns:
        command.session.failed_turns = 0
    answered = bool(answer.strip())
    outbox.reply(tx, command, answer if answered else notices.EMPTY_ANSWER, is_answer=answered, ping=ping)
    briefing.note_given(tx, command)
    transcript.note_answer(tx, command, tx.now)
    hand_offs.follow(tx, policy, command)


def _fail(
    tx: Transaction, policy: Policy, command: Command, problem: Problem, ping: str | None = None, held: str = ""
) -> None:
    """`held` says that its author's other messages wait, if they do."""
    reason, once = problem.message, None
    buttons = notices.run_or_skip("Retry", command) if held else [notices.button("Retry", "retry", command)]
    if problem.cause is Cause.CONTEXT and _overflowed_before(tx, command):
        reason, buttons = notices.OVERFLOWED, [Button("New session", "new", str(command.session_id)), *buttons[1:]]
    elif problem.cause in ACCOUNT_CAUSES and command.state is State.RUNNING:
        seconds = pauses.pause_after_a_turn(tx, command.session, problem)
        reason = f"{notices.paused(problem)} {notices.next_try(seconds)}"
        once = pauses.told_key(command.session, command.channel)
    command.cause = problem.cause
    queue.move(tx, command, State.FAILED, RELAY, problem.cause)
    text = notices.paragraphs(notices.failed(reason, command.answer), held)
    outbox.reply(tx, command, text, buttons, once=once, ping=ping)
    hand_offs.follow(tx, policy, command, problem.cause)


def _overflowed_before(tx: Transaction, command: Command) -> bool:
    """A runtime gets one turn to compact its way out."""
    ended = col(Command.state).in_((State.COMPLETED, State.FAILED))
    query = select(Command.cause).where(Command.session_id == command.session_id, ended)
    return Cause.CONTEXT in (command.cause, tx.exec(query.order_by(col(Command.fence).desc()).limit(1)).first())
