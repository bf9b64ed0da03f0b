"""Answers `sessions` and `pick` in a direct conversation, which need to know what the terminals are doing."""

import time
from dataclasses import replace
from typing import Literal

from relay.bridge.sessions import choosing
from relay.bridge.sessions.pool import SessionPool
from relay.bridge.terminals.tracker import TerminalTracker
from relay.protocol.messages import BridgeCall, CallResult, Found
from relay.protocol.tasks import ContinueSession, ListAllSessions
from relay.protocol.terminals import RunningTurn
from runtimes.base import AtTheDesk, abilities_of

_MOST_URGENT_FIRST = ("waiting", "busy", "idle", "")


def _terminal_state(tracker: TerminalTracker, session: Found) -> Literal["waiting", "busy", "idle", ""]:
    # A listed id may lack the directory that a whole reference has after its `@`.
    whole_reference = f"{session.reference}@{session.directory}"
    terminal = tracker.find(session.runtime, session.reference) or tracker.find(session.runtime, whole_reference)
    return terminal.state if terminal else ""


async def list_all(
    call: BridgeCall, task: ListAllSessions, sessions: SessionPool, tracker: TerminalTracker
) -> CallResult:
    found = await choosing.allowed_sessions(sessions, task.attached_directories)
    allowed = [replace(each, terminal=_terminal_state(tracker, each)) for each in found]
    allowed.sort(key=lambda each: _MOST_URGENT_FIRST.index(each.terminal))  # Equals stay in order, the newest first.
    return replace(choosing.listing(call.id, allowed[: task.limit]), left_out=len(allowed[task.limit :]))


async def continue_session(
    call: BridgeCall, task: ContinueSession, sessions: SessionPool, tracker: TerminalTracker
) -> CallResult:
    result = await choosing.validated(call, sessions, task.runtime, task.reference)
    (found,) = result.found
    runtime = sessions.runtime_named(task.runtime)
    terminal = tracker.find(task.runtime, found.reference)
    if terminal and terminal.state != "idle" and isinstance(runtime, AtTheDesk) and abilities_of(runtime).can_watch:
        read_at = time.time()
        found = replace(found, running_turn=RunningTurn.among(await runtime.recent(found.reference, 1), read_at))
    return replace(result, found=(found,))
