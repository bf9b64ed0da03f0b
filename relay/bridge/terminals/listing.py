"""Answers `sessions` and `pick` in a direct conversation, which need to know what the terminals are doing."""

import contextlib
import time
from dataclasses import replace

from relay.bridge.sessions import choosing, discovery
from relay.bridge.sessions.pool import SessionPool
from relay.bridge.terminals.tracker import TerminalTracker
from relay.protocol.messages import BridgeCall, CallResult, Found
from relay.protocol.tasks import ContinueSession, ListAllSessions
from relay.protocol.terminals import RunningTurn
from runtimes.base import AtTheDesk, Blocked, abilities_of

_MOST_URGENT_FIRST = ("waiting", "busy", "idle", "")


async def list_all(
    call: BridgeCall, task: ListAllSessions, sessions: SessionPool, tracker: TerminalTracker
) -> CallResult:
    allowed = []
    for session in (await discovery.list_sessions(sessions.runtimes)).sessions:
        attached = session.directory if session.directory in task.attached_directories else ""
        with contextlib.suppress(Blocked):
            sessions.workspace.check(session.directory, attached)
            # A listed id may lack the directory that a whole reference has after its `@`.
            terminal = tracker.find(session.runtime, session.id) or tracker.find(
                session.runtime, f"{session.id}@{session.directory}"
            )
            found = Found(
                runtime=session.runtime,
                reference=session.id,
                directory=session.directory,
                title=session.first_prompt,
                updated_at=session.updated_at,
                terminal=terminal.state if terminal else "",
            )
            allowed.append(found)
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
