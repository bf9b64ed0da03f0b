"""Runs one assignment: opens its session, runs or recovers its turn, and reports the outcome."""

import asyncio
from dataclasses import replace
from pathlib import Path

import structlog
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_fixed

from relay.bridge.checkpoints.store import CheckpointStore
from relay.bridge.execution import changes, prepare, recovery
from relay.bridge.execution.attempt import Attempt
from relay.bridge.execution.kept_turns import Facts, KeptTurn
from relay.bridge.execution.turn import Timing, Turn
from relay.bridge.sessions import create, modes
from relay.bridge.sessions.pool import SessionPool
from relay.bridge.workspace import worktrees
from relay.common.redact import hide_session
from relay.protocol.messages import Outcome, Paused, Returned
from runtimes.base import (
    ACCOUNT_CAUSES,
    AgentLost,
    AtTheDesk,
    Blocked,
    Cause,
    Cut,
    Finished,
    NeverReceived,
    OpenSession,
    Problem,
    SharedSession,
    TakesOver,
)
from runtimes.keeper.rejoining import KeepsAgents

log = structlog.get_logger()


async def run_attempt(attempt: Attempt, sessions: SessionPool, checkpoints: CheckpointStore, timing: Timing) -> None:
    """Run an attempt and report its outcome. Every failure becomes an outcome, so that the thread always gets one."""
    structlog.contextvars.bind_contextvars(command=attempt.assignment.command)
    for reference in (attempt.spec.reference, attempt.spec.like):
        if reference:
            hide_session(reference)
    try:
        outcome = await _run_or_recover(attempt, sessions, checkpoints, timing)
    except Blocked as blocked:
        runtime = sessions.runtimes.get(attempt.spec.runtime)
        problem = blocked.problem
        if problem.terminal and not isinstance(runtime, TakesOver):  # An id would make the hub offer Take over.
            problem = replace(problem, terminal=replace(problem.terminal, id=""))
        outcome = Paused(problem, can_fork=bool(problem.terminal) and isinstance(runtime, AtTheDesk))
    except AgentLost as lost:
        outcome = Paused(Problem(Cause.PROGRAM, f"The agent keeps stopping: {lost}. Check that it runs in a terminal."))
    except Exception:  # This is a bug in the relay. Left unreported, the hub would assign the same work forever.
        log.exception("the bridge failed")
        attempt.note = "The relay itself failed; its log has the details."
        outcome = Cut("Nothing.") if attempt.prompt_sent else Paused(Problem(Cause.OTHER, attempt.note))
    if outcome:
        await attempt.report(outcome, attempt.activity)
        if attempt.assignment.task != "probe":
            log.info(f"{attempt.assignment.task} ended", outcome=_name_for_log(outcome))
    if attempt.kept:
        attempt.kept.remove()


def _name_for_log(outcome: Outcome) -> str:
    if isinstance(outcome, Paused):
        return str(outcome.problem.cause)
    return outcome.status if isinstance(outcome, Finished) else outcome.kind


async def _run_or_recover(
    attempt: Attempt, sessions: SessionPool, checkpoints: CheckpointStore, timing: Timing
) -> Outcome | None:
    try:
        if attempt.prompt_sent:
            outcome: Outcome | None = await recovery.after_restart(attempt, sessions, checkpoints, timing)
        else:
            outcome = await _open_and_run(attempt, sessions, checkpoints, timing)
        if attempt.prompt_sent and not isinstance(outcome, NeverReceived):
            await changes.after_turn(attempt, checkpoints)
        return outcome
    finally:
        checkpoints.abandon(attempt.assignment.tag)
        task = asyncio.current_task()
        is_shutting_down = bool(task and task.cancelling())
        await attempt.leave_directory(unfinished=attempt.prompt_sent and is_shutting_down)


def _agent_died(error: BaseException) -> bool:
    return isinstance(error, AgentLost) or (isinstance(error, Blocked) and error.problem.cause is Cause.PROGRAM)


@retry(retry=retry_if_exception(_agent_died), stop=stop_after_attempt(3), wait=wait_fixed(0.2), reraise=True)
async def _open_and_run(
    attempt: Attempt, sessions: SessionPool, checkpoints: CheckpointStore, timing: Timing
) -> Outcome | None:
    """Create the session if it is new, and run the turn or the probe. Return None if the hub has ended the lease.

    Retrying this is safe, because it raises `AgentLost` and `Blocked` only while no prompt has been sent.
    """
    if not attempt.spec.reference:
        created = await create.create(sessions, attempt.spec)
        await attempt.report(created)
        attempt.spec = replace(attempt.spec, reference=created.reference, directory=created.directory)
    elif attempt.assignment.paused_for in ACCOUNT_CAUSES:
        await sessions.verify(attempt.spec)  # Opening a session would check it, but this probe opens none.
        await sessions.runtime(attempt.spec).probe(attempt.spec.reference)
        return Returned()
    try:
        return await _run_when_directory_is_free(attempt, sessions, checkpoints, timing)
    except modes.ModeRefused as refusal:
        return await _fail_unsent(attempt, refusal)
    except (AgentLost, Blocked) as error:
        if not attempt.prompt_sent:
            raise
        log.warning("the agent was lost during a turn", error=str(error))
        attempt.note = attempt.note or recovery.PROCESS_LOST
        return await recovery.from_history(attempt, sessions, timing)


async def _fail_unsent(attempt: Attempt, refusal: modes.ModeRefused) -> Finished | None:
    """Fail a command whose mode cannot be enforced. A pause would also hold back the messages that need no mode."""
    assert attempt.assignment.order.mode
    if await attempt.start(attempt.spec.directory, permissions=None, token_digest=None) is None:
        return None
    return Finished("failed", problem=Problem(Cause.OTHER, modes.explain(refusal, attempt.assignment.order.mode)))


async def _run_when_directory_is_free(
    attempt: Attempt, sessions: SessionPool, checkpoints: CheckpointStore, timing: Timing
) -> Outcome | None:
    with_token, mode = attempt.assignment.order.wants_token, attempt.assignment.order.mode
    while True:
        async with sessions.use(attempt.lease.session, attempt.spec, with_token=with_token, mode=mode) as session:
            if mode:
                modes.check_in_force(session, mode)
            await session.ready()
            if attempt.assignment.task == "probe":
                return Returned()
            directory = Path(session.info.directory).resolve()
            attempt.spec = replace(attempt.spec, directory=str(directory))
            attempt.is_in_a_terminal = isinstance(session, SharedSession)
            attempt.kept = None if attempt.is_in_a_terminal else _kept_turn(attempt, sessions)
            if session.info.read_only or await attempt.take_directory():
                with worktrees.using(directory):
                    if not (session.info.read_only or attempt.assignment.order.compact):
                        await changes.before_turn(attempt, checkpoints)
                    return await _run_turn(attempt, sessions, session, timing)
        # The wait is outside `use`, so that the session can be released meanwhile, and is checked again afterwards.
        if not await attempt.wait_for_directory():
            return Returned()


def _kept_turn(attempt: Attempt, sessions: SessionPool) -> KeptTurn | None:
    if not (sessions.keepers and isinstance(sessions.runtime(attempt.spec), KeepsAgents)):
        return None
    session_id, mode = attempt.lease.session, attempt.assignment.order.mode
    facts = Facts(session=session_id, spec=attempt.spec, mode=mode, token_digest=sessions.token_digest(session_id))
    return KeptTurn(sessions.keepers, attempt.assignment.tag, facts)


async def _run_turn(attempt: Attempt, sessions: SessionPool, session: OpenSession, timing: Timing) -> Outcome | None:
    catalogue = await prepare.catalogue_for(attempt, sessions)
    token_digest = sessions.token_digest(attempt.lease.session)
    prompt = await attempt.start(attempt.spec.directory, session.info.permissions, token_digest)
    if prompt is None:
        return None
    prepared = await prepare.prepare(attempt, sessions, session, catalogue, prompt)
    if isinstance(prepared, Finished):
        return prepared
    if attempt.kept:
        attempt.kept.save()
        sessions.hold_for_turn(attempt.lease.session, attempt.kept.log)
    return await Turn(attempt, session, timing).run(prepared)
