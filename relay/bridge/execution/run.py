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
from relay.bridge.execution.attempt import Duty
from relay.bridge.execution.turn import Timing, Turn
from relay.bridge.sessions import create
from relay.bridge.sessions.pool import OpenSessions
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


async def carry_out(duty: Duty, sessions: OpenSessions, timing: Timing) -> None:
    structlog.contextvars.bind_contextvars(command=duty.assignment.command)
    for reference in filter(None, (duty.spec.reference, duty.spec.like)):
        hide_session(reference)
    try:
        outcome = await _guarded(duty, sessions, timing)
    except Blocked as blocked:
        runtime = sessions.runtimes.get(duty.spec.runtime)
        outcome = Paused(blocked.problem, bool(blocked.problem.terminal) and isinstance(runtime, AtTheDesk))
    except AgentLost as lost:
        outcome = Paused(Problem(Cause.PROGRAM, f"The agent keeps stopping: {lost}. Check that it runs at the desk."))
    except Exception:
        log.exception("the bridge failed")
        duty.note = "The relay itself failed; its log has the details."
        outcome = Cut("Nothing.") if duty.sent else Paused(Problem(Cause.OTHER, duty.note))
    if outcome:
        await duty.report(outcome, duty.activity)
        if duty.assignment.task != "probe":
            why = outcome.problem.cause if isinstance(outcome, Paused) else getattr(outcome, "status", outcome.kind)
            log.info(f"{duty.assignment.task} ended", outcome=str(why))


async def _guarded(duty: Duty, sessions: OpenSessions, timing: Timing) -> Outcome | None:
    try:
        return await (recovery.settle(duty, sessions, timing) if duty.sent else _attempt(duty, sessions, timing))
    finally:
        task = asyncio.current_task()
        await duty.leave_directory(unfinished=duty.sent and bool(task and task.cancelling()))


@retry(retry=retry_if_exception(_agent_died), stop=stop_after_attempt(3), wait=wait_fixed(0.2), reraise=True)
async def _attempt(duty: Duty, sessions: OpenSessions, timing: Timing) -> Outcome | None:
    """Raises only while nothing has been sent, so it is safe to repeat."""
    if not duty.spec.reference:
        await duty.report(made := await create.create(sessions, duty.spec))
        duty.spec = replace(duty.spec, reference=made.reference, directory=made.directory)
    elif duty.assignment.paused_for in ACCOUNT_CAUSES:
        await sessions.vouch(duty.spec)  # opening a session checks it, but this comes first
        await sessions.runtime(duty.spec).probe(duty.spec.reference)
        return Returned()
    try:
        while True:
            async with sessions.use(
                duty.lease.session, duty.spec, with_token=duty.assignment.order.wants_token
            ) as session:
                await session.ready()
                if duty.assignment.task == "probe":
                    return Returned()
                duty.spec = replace(duty.spec, directory=str(Path(session.info.directory).resolve()))
                duty.outlives_the_relay = isinstance(session, SharedSession)
                if session.info.read_only or await duty.take_directory():
                    with worktrees.using(Path(duty.spec.directory)):
                        return await _run(duty, sessions, timing, session)
            # Outside `use`, so that the session is handed back meanwhile, and checked again afterwards.
            if not await duty.wait_for_directory():
                return Returned()
    except (AgentLost, Blocked) as error:
        if not duty.sent:
            raise
        log.warning("the agent was lost during a turn", error=str(error))
        duty.note = duty.note or "The agent's process was lost during this turn."
        return await recovery.settle(duty, sessions, timing)


async def _run(duty: Duty, sessions: OpenSessions, timing: Timing, session: OpenSession) -> Outcome | None:
    catalogue = await prepare.catalogue_for(duty, sessions)
    token_digest = sessions.token_digest(duty.lease.session)
    if (prompt := await duty.start(duty.spec.directory, session.info.permissions, token_digest)) is None:
        return None
    prepared = prepare.beyond_the_bridge(duty, sessions) or await prepare.prepare(duty, session, catalogue, prompt)
    return prepared if isinstance(prepared, Finished) else await Turn(duty, session, timing).run(prepared)
