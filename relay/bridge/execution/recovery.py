"""Finds out how a turn ended when the relay or the agent crashed during it.

The agent's own history decides. No prompt is ever sent to find out, so no turn runs twice by itself.
"""

import asyncio

from relay.bridge.execution.attempt import Attempt
from relay.bridge.execution.turn import Timing, Turn
from relay.bridge.sessions.pool import SessionPool
from relay.common import tasks
from relay.protocol.messages import Following
from runtimes.base import AgentLost, Blocked, Cause, Cut, Finding, Finished, MayBeRunning, NeverReceived, SharedSession

_MAX_FAILURES = 5
# An agent whose relay has died takes a moment to exit. The thread is told of the wait only once these have passed,
# and the last one then repeats.
_RECHECK_SECONDS = (0.2, 0.5, 1, 1, 2)


async def recover(attempt: Attempt, sessions: SessionPool, timing: Timing) -> Finished | Cut | NeverReceived:
    """Return the outcome of a turn whose prompt may have been sent. Wait for as long as it may still be running."""
    if attempt.assignment.order.compact:  # No history records a compaction under a tag.
        known = "The agent was compacting its context. `/status` shows how full that is after the next turn."
        return Cut(known, steps=())
    failures = 0
    waits = 0
    while True:
        try:
            finding = await _look_up_turn(attempt, sessions, timing)
        except (AgentLost, Blocked) as error:
            failures += 1
            if failures == _MAX_FAILURES:
                return Cut(f"The agent's history could not be read: {error}")
            await asyncio.sleep(0.2 * failures)
            continue
        if not isinstance(finding, MayBeRunning):
            await attempt.drop_ticket_from_before_crash()
            return finding
        if waits == len(_RECHECK_SECONDS):
            await attempt.report(Following())
        if waits >= len(_RECHECK_SECONDS) and attempt.interrupt.is_set():
            attempt.note = (
                "The relay has stopped waiting, but another process has the session and may still be at work."
            )
            return Cut("Another process has the session.")
        seconds = _RECHECK_SECONDS[min(waits, len(_RECHECK_SECONDS) - 1)]
        if attempt.interrupt.is_set():
            await asyncio.sleep(seconds)
        else:
            await tasks.wait_for(attempt.interrupt, seconds)
        waits += 1


async def may_be_running(sessions: SessionPool, runtime: str, reference: str, tag: str) -> bool:
    """Return whether a turn that a stopped relay left in another program's process may still be running."""
    try:
        finding = await sessions.runtime_named(runtime).peek(reference, tag)
    except (Blocked, AgentLost):
        return False
    return isinstance(finding, MayBeRunning)


async def _look_up_turn(attempt: Attempt, sessions: SessionPool, timing: Timing) -> Finding:
    """Open the session and find the turn in its history. If it still runs in a shared session, follow it to its end."""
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
        if ending := await _peek_at_ending(attempt, sessions):
            return ending
        if blocked.problem.cause is Cause.BUSY:
            return MayBeRunning()
        raise


async def _peek_at_ending(attempt: Attempt, sessions: SessionPool) -> Finished | Cut | NeverReceived | None:
    """Read the turn's ending from the history of a session that cannot be opened. Return None if it shows none."""
    assert attempt.spec.reference, "a command starts only once its session has a reference"
    try:
        spec = attempt.spec if sessions.workspace.trusts_attached else await sessions.verify(attempt.spec)
        attempt.secrets.begin(spec.directory)
        finding = await sessions.runtime(attempt.spec).peek(attempt.spec.reference, attempt.assignment.tag)
    except Blocked:
        return None
    return None if isinstance(finding, MayBeRunning) else finding
