"""One assignment, from opening its session to reporting its outcome."""

import asyncio
from dataclasses import replace
from pathlib import Path

import structlog
from tenacity import (
    retry,
    retry_if_exception,
    stop_after_attempt,
    wait_fixed,
)

from relay.bridge.execution import prepare, recovery
from relay.bridge.execution.attempt import Attempt
from relay.bridge.execution.turn import Timing, Turn
from relay.bridge.sessions import create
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
    OpenSession,
    Problem,
    SharedSession,
)

log = structlog.get_logger()


def _agent_died(error: BaseException) -> bool:
    return isinstance(error, AgentLost) or (isinstance(error, Blocked) and error.problem.cause is Cause.PROGRAM)


async def run_attempt(attempt: Attempt, sessions: SessionPool, timing: Timing) -> None:
    structlog.contextvars.bind_contextvars(command=attempt.assignment.command)
    for reference in filter(None, (attempt.spec.reference, attempt.spec.like)):
        hide_session(reference)
    try:
        outcome = await _run_or_recover(attempt, sessions, timing)
    except Blocked as blocked:
        runtime = sessions.runtimes.get(attempt.spec.runtime)
        outcome = Paused(blocked.problem, bool(blocked.problem.terminal) and isinstance(runtime, AtTheDesk))
    except AgentLost as lost:
        outcome = Paused(Problem(Cause.PROGRAM, f"The agent keeps stopping: {lost}. Check that it runs at the desk."))
    except Exception:
        log.exception("the bridge failed")
        attempt.note = "The relay itself failed; its log has the details."
        outcome = Cut("Nothing.") if attempt.prompt_sent else Paused(Problem(Cause.OTHER, attempt.note))
    if outcome:
        await attempt.report(outcome, attempt.activity)
        if attempt.assignment.task != "probe":
            why = outcome.problem.cause if isinstance(outcome, Paused) else getattr(outcome, "status", outcome.kind)
            log.info(f"{attempt.assignment.task} ended", outcome=str(why))


async def _run_or_recover(attempt: Attempt, sessions: SessionPool, timing: Timing) -> Outcome | None:
    try:
        return await (
            recovery.settle(attempt, sessions, timing)
            if attempt.prompt_sent
            else _open_and_run(attempt, sessions, timing)
        )
    finally:
        task = asyncio.current_task()
        await attempt.leave_directory(unfinished=attempt.prompt_sent and bool(task and task.cancelling()))


@retry(retry=retry_if_exception(_agent_died), stop=stop_after_attempt(3), wait=wait_fixed(0.2), reraise=True)
async def _open_and_run(attempt: Attempt, sessions: SessionPool, timing: Timing) -> Outcome | None:
    """Raises only while nothing has been sent, so it is safe to repeat."""
    if not attempt.spec.reference:
        await attempt.report(made := await create.create(sessions, attempt.spec))
        attempt.spec = replace(attempt.spec, reference=made.reference, directory=made.directory)
    elif attempt.assignment.paused_for in ACCOUNT_CAUSES:
        await sessions.verify(attempt.spec)  # opening a session checks it, but this comes first
        await sessions.runtime(attempt.spec).probe(attempt.spec.reference)
        return Returned()
    try:
        while True:
            async with sessions.use(
                attempt.lease.session, attempt.spec, with_token=attempt.assignment.order.wants_token
            ) as session:
                await session.ready()
                if attempt.assignment.task == "probe":
                    return Returned()
                attempt.spec = replace(attempt.spec, directory=str(Path(session.info.directory).resolve()))
                attempt.outlives_the_relay = isinstance(session, SharedSession)
                if session.info.read_only or await attempt.take_directory():
                    with worktrees.using(Path(attempt.spec.directory)):
                        return await _run(attempt, sessions, timing, session)
            # Outside `use`, so that the session is handed back meanwhile, and checked again afterwards.
            if not await attempt.wait_for_directory():
                return Returned()
    except (AgentLost, Blocked) as error:
        if not attempt.prompt_sent:
            raise
        log.warning("the agent was lost during a turn", error=str(error))
        attempt.note = attempt.note or "The agent's process was lost during this turn."
        return await recovery.settle(attempt, sessions, timing)


async def _run(attempt: Attempt, sessions: SessionPool, timing: Timing, session: OpenSession) -> Outcome | None:
    catalogue = await prepare.catalogue_for(attempt, sessions)
    token_digest = sessions.token_digest(attempt.lease.session)
    if (prompt := await attempt.start(attempt.spec.directory, session.info.permissions, token_digest)) is None:
        return None
    prepared = prepare.beyond_the_bridge(attempt, sessions) or await prepare.prepare(
        attempt, session, catalogue, prompt
    )
    return prepared if isinstance(prepared, Finished) else await Turn(attempt, session, timing).run(prepared)
