"""Promise 2: after a crash the agent's own history decides, and no prompt is sent to find out."""

import asyncio
import contextlib

from relay.bridge.execution.attempt import Attempt
from relay.bridge.execution.turn import Timing, Turn
from relay.bridge.sessions.pool import SessionPool
from relay.common import tasks
from relay.protocol.messages import Following, SessionSpec
from runtimes.base import AgentLost, Blocked, Cause, Cut, Finding, Finished, MayBeRunning, NeverReceived, SharedSession

_MOST_FAILURES = 5
_LOOK_AGAIN_SECONDS = (0.2, 0.5, 1, 1, 2)  # an agent whose relay has died takes a moment to exit


async def settle(attempt: Attempt, sessions: SessionPool, timing: Timing) -> Finished | Cut | NeverReceived:
    if attempt.assignment.order.compact:  # which no history has under a tag
        known = "The agent was compacting its context. `/status` shows how full that is after the next turn."
        return Cut(known, steps=())
    failures = waits = 0
    while True:
        try:
            finding = await _look(attempt, sessions, timing)
        except (AgentLost, Blocked) as error:
            failures += 1
            if failures == _MOST_FAILURES:
                return Cut(f"The agent's history could not be read: {error}")
            await asyncio.sleep(0.2 * failures)
            continue
        if not isinstance(finding, MayBeRunning):
            await attempt.end_what_it_left()
            return finding
        if waits == len(_LOOK_AGAIN_SECONDS):
            await attempt.report(Following())
        if waits >= len(_LOOK_AGAIN_SECONDS) and attempt.interrupt.is_set():
            attempt.note = (
                "The relay has stopped waiting, but another process has the session and may still be at work."
            )
            return Cut("Another process has the session.")
        wait = _LOOK_AGAIN_SECONDS[min(waits, len(_LOOK_AGAIN_SECONDS) - 1)]
        await (asyncio.sleep(wait) if attempt.interrupt.is_set() else tasks.wait_for(attempt.interrupt, wait))
        waits += 1


async def may_be_running(sessions: SessionPool, runtime: str, reference: str, tag: str) -> bool:
    """Of a turn that a relay left in a process which is not its own."""
    with contextlib.suppress(Blocked, AgentLost):
        finding = await sessions.runtime(SessionSpec(runtime, "", reference)).peek(reference, tag)
        return isinstance(finding, MayBeRunning)
    return False


async def _look(attempt: Attempt, sessions: SessionPool, timing: Timing) -> Finding:
    assert attempt.spec.reference, "a command starts only once its session has a reference"
    try:
        async with sessions.use(attempt.lease.session, attempt.spec) as session:
            attempt.secrets.begin(session.info.directory)
            finding = await session.look_up(attempt.assignment.tag)
            ignored_its_interrupt = attempt.interrupt.is_set() and attempt.steering.done()
            if isinstance(finding, MayBeRunning) and isinstance(session, SharedSession) and not ignored_its_interrupt:
                attempt.outlives_the_relay = True
                if not session.info.read_only:
                    await attempt.take_directory(has_begun=True)
                return await Turn(attempt, session, timing).run(None)
            return finding
    except Blocked as blocked:
        # Without opening the session, its history can still show an end.
        with contextlib.suppress(Blocked):
            spec = attempt.spec if sessions.workspace.trusts_attached else await sessions.verify(attempt.spec)
            attempt.secrets.begin(spec.directory)
            finding = await sessions.runtime(attempt.spec).peek(attempt.spec.reference, attempt.assignment.tag)
            if not isinstance(finding, MayBeRunning):
                return finding
        if blocked.problem.cause is Cause.BUSY:
            return MayBeRunning()
        raise
