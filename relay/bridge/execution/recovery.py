"""Rejoins a turn after the relay has restarted, or finds out how it ended if its agent was lost.

The turn's log and the agent's own history decide. No prompt is ever sent to find out, so no turn runs twice by itself.
"""

import asyncio
import contextlib
from dataclasses import replace
from pathlib import Path

import structlog

from relay.bridge.checkpoints.store import CheckpointStore
from relay.bridge.execution.attempt import Attempt
from relay.bridge.execution.kept_turns import KeptTurn
from relay.bridge.execution.turn import Timing, Turn
from relay.bridge.sessions.pool import SessionPool
from relay.bridge.workspace import worktrees
from relay.common import tasks
from relay.protocol.messages import Following, Remark
from runtimes.base import (
    AgentLost,
    Blocked,
    Cause,
    Cut,
    Extras,
    Finding,
    Finished,
    MayBeRunning,
    NeverReceived,
    OpenSession,
    SharedSession,
)
from runtimes.keeper.keepers import turn_goes_on

log = structlog.get_logger()

_LOG_HAS_A_GAP = (
    "The relay was restarted during this turn, and could not keep all of the turn's output. "
    "The list of steps and the count of tokens may be incomplete."
)
_STOPPED = "The agent was ended during this turn, with `relay service stop --agents`."
PROCESS_LOST = "The agent's process was lost during this turn."
_MAX_FAILURES = 5
# An agent that has lost its client takes a moment to exit. The thread is told of the wait only once these have passed,
# and the last one then repeats.
_RECHECK_SECONDS = (0.2, 0.5, 1, 1, 2)


async def after_restart(
    attempt: Attempt, sessions: SessionPool, checkpoints: CheckpointStore, timing: Timing
) -> Finished | Cut | NeverReceived:
    """Return the outcome of a turn that an earlier run of the bridge began."""
    if folder := attempt.assignment.order.image_folder:
        attempt.image_folder = sessions.workspace.folder_in_roots(folder)
    kept = KeptTurn.find(sessions.keepers, attempt.assignment.tag) if sessions.keepers else None
    if kept and (kept.facts.session, kept.facts.spec.reference) == (attempt.lease.session, attempt.spec.reference):
        attempt.kept, attempt.spec = kept, kept.facts.spec
        # Chat may have chosen another mode since, but that is for later turns.
        attempt.assignment = replace(attempt.assignment, order=replace(attempt.assignment.order, mode=kept.facts.mode))
        try:
            if ending := await _follow_kept(attempt, kept, sessions, checkpoints, timing):
                return ending
        except (AgentLost, Blocked) as error:
            log.warning("the turn could not be followed to its end", error=str(error))
            attempt.note = attempt.note or (_STOPPED if kept.keepers.was_stopped(kept.tag) else PROCESS_LOST)
    return await from_history(attempt, sessions, timing, checkpoints)


async def _follow_kept(
    attempt: Attempt, kept: KeptTurn, sessions: SessionPool, checkpoints: CheckpointStore, timing: Timing
) -> Finished | Cut | None:
    """Replay the turn's log, and follow the turn to its end. Return None if it has no log that can be read."""
    if not (process := await kept.keepers.rejoin(kept.tag)):
        return None
    async with sessions.rejoin(process, kept.facts) as session:
        log.info("rejoined a turn")
        attempt.replayed = process.caught_up
        if process.has_gap:
            await attempt.report(Remark(_LOG_HAS_A_GAP))
        if process.was_still_running:
            _go_on_with_checkpoint(attempt, session, checkpoints)
        ending = await _follow(attempt, session, timing, can_write=bool(kept.facts.guard))
    await attempt.drop_ticket_from_before_crash()
    return ending


def _go_on_with_checkpoint(attempt: Attempt, session: OpenSession, checkpoints: CheckpointStore | None) -> None:
    """Note that the turn is still under way, so that its second checkpoint is known to be taken right at its end."""
    if checkpoints and not (session.info.read_only or attempt.assignment.order.compact):
        checkpoints.note_under_way(Path(session.info.directory).resolve(), attempt.assignment.tag)


async def _follow(attempt: Attempt, session: OpenSession, timing: Timing, *, can_write: bool) -> Finished | Cut:
    directory = Path(session.info.directory).resolve()
    attempt.spec = replace(attempt.spec, directory=str(directory))
    if can_write:
        await attempt.take_directory(has_begun=True)
    with worktrees.using(directory):
        return await Turn(attempt, session, timing).run(None)


async def end_unclaimed(sessions: SessionPool, tags: set[str], timing: Timing) -> None:
    """Interrupt turns that an earlier run left, and that the hub no longer wants. Nobody could answer or stop them."""
    keepers = sessions.keepers
    assert keepers
    interrupt = asyncio.Event()
    interrupt.set()
    for tag in tags:
        kept = KeptTurn.find(keepers, tag)
        if kept and turn_goes_on(kept.log) and (process := await keepers.rejoin(tag)):
            log.warning("interrupting a turn that the hub no longer knows", session=kept.facts.session)
            with contextlib.suppress(AgentLost, Blocked):
                async with sessions.rejoin(process, kept.facts, stays_open=False) as session:
                    try:
                        async with asyncio.timeout(timing.interrupt_grace):
                            await session.follow(lambda event: None, interrupt, Extras())
                    except TimeoutError:
                        await session.force_stop(timing.interrupt_grace)
        elif turn_goes_on(keepers.log_of(tag)):
            continue  # Its keeper is of another version, and ends by itself.
        keepers.forget(tag)


async def from_history(
    attempt: Attempt, sessions: SessionPool, timing: Timing, checkpoints: CheckpointStore | None = None
) -> Finished | Cut | NeverReceived:
    """Return the outcome of a turn whose prompt may have been sent. Wait for as long as it may still be running."""
    if attempt.assignment.order.compact:  # No history records a compaction under a tag.
        known = "The agent was compacting its context. `/status` shows how full that is after the next turn."
        return Cut(known, steps=())
    failures = 0
    waits = 0
    while True:
        try:
            finding = await _look_up_turn(attempt, sessions, timing, checkpoints)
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
            await attempt.withdraw_earlier_requests()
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


async def _look_up_turn(
    attempt: Attempt, sessions: SessionPool, timing: Timing, checkpoints: CheckpointStore | None
) -> Finding:
    """Open the session and find the turn in its history. If it runs in a shared session, follow it to its end."""
    if attempt.kept and turn_goes_on(attempt.kept.log):
        return MayBeRunning()  # Its keeper is of another version. What looks like an end in the history may be none.
    try:
        async with sessions.use(attempt.lease.session, attempt.spec) as session:
            attempt.secrets.begin(session.info.directory)
            finding = await session.look_up(attempt.assignment.tag)
            was_followed = attempt.steering.done()
            is_running = isinstance(finding, MayBeRunning) and not (attempt.interrupt.is_set() and was_followed)
            # A turn that has ended is rejoined too, for the steps that it took while the relay was away.
            ended_unseen = isinstance(finding, Finished) and not was_followed
            if not (isinstance(session, SharedSession) and (is_running or ended_unseen)):
                return finding
            attempt.is_in_a_terminal = True
            if is_running:
                _go_on_with_checkpoint(attempt, session, checkpoints)
            ending = await _follow(attempt, session, timing, can_write=is_running and not session.info.read_only)
            if isinstance(finding, Finished) and isinstance(ending, Finished):
                return replace(ending, steps=finding.steps)
            return ending
    except Blocked as blocked:
        if stored := await _peek_at_ending(attempt, sessions):
            return stored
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
