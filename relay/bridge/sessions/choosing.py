"""Answers the hub's questions about which session to bind. Only sessions inside the bridge's roots are offered."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from relay.bridge.sessions import create, discovery
from relay.bridge.sessions.pool import SessionPool
from relay.common.redact import hide_session, redact
from relay.errors import RelayError
from relay.protocol.messages import BridgeCall, CallResult, Found, SessionSpec
from relay.protocol.tasks import CheckSession, CreateSession, ListSessions, Switch
from runtimes.base import Blocked, KeepsRestrictions

_MAX_TITLE_CHARS = 500


async def validated(call: BridgeCall, sessions: SessionPool, name: str, reference: str) -> CallResult:
    """Check that a session of the runtime `name` can be bound, and return a result that describes it.

    The restrictions of its terminal are recorded first, so that the permissions in the result include them.
    """
    runtime = sessions.runtime_named(name)
    remark = ""
    if isinstance(runtime, KeepsRestrictions):
        sessions.check_reference(reference, call.attached_directory)
        remark = await runtime.note_terminal(reference, is_attaching=False)
    info = await sessions.validate(name, reference, call.attached_directory)
    session = Found(name, info.reference, info.directory, permissions=info.permissions)
    return CallResult(call.id, "done", f"{info.warning} {remark}".strip(), found=(session,))


async def switch(call: BridgeCall, task: Switch, sessions: SessionPool) -> CallResult:
    """Check the session that a binding is to switch to.

    The old session's terminal may have started the new one unseen, as Claude Code's `/clear` does. So a new session
    of the same runtime in the same directory inherits the old one's restrictions.
    """
    old = call.session
    runtime = sessions.runtime_named(task.runtime)
    if old and old.runtime == task.runtime and old.reference and isinstance(runtime, KeepsRestrictions):
        # Only the directory is needed here. The permissions are read below, once they include what is inherited.
        new = await sessions.validate(task.runtime, task.reference, call.attached_directory)
        if new.directory == old.directory:
            runtime.pass_restrictions(old.reference, task.reference)
    return await validated(call, sessions, task.runtime, task.reference)


async def list_sessions(call: BridgeCall, task: ListSessions, sessions: SessionPool) -> CallResult:
    allowed = await allowed_sessions(sessions, attached=[call.attached_directory], runtime=task.runtime)
    return listing(call.id, allowed[: task.limit])


async def check_session(call: BridgeCall, task: CheckSession, sessions: SessionPool) -> CallResult:
    if match := _match_id(await allowed_sessions(sessions, runtime=task.runtime), task.reference):
        return await validated(call, sessions, match.runtime, match.reference)
    if not task.runtime:
        raise RelayError("The bridge lists no such session inside its `allowed_roots`. With --runtime it says why.")
    # The runtime may know a session that it does not list. If not, its error says what is wrong.
    return await validated(call, sessions, task.runtime, task.reference)


async def create_session(call: BridgeCall, task: CreateSession, sessions: SessionPool) -> CallResult:
    spec = SessionSpec(task.runtime, task.directory, reference=None, access=task.access, worktree=task.worktree)
    created = await create.create(sessions, spec)
    return replace(await validated(call, sessions, task.runtime, created.reference), text=created.remark)


async def allowed_sessions(sessions: SessionPool, attached: Sequence[str] = (), runtime: str = "") -> list[Found]:
    """Return the sessions in directories that the bridge allows, newest first.

    `attached` has the directories where agents were attached. With `runtime`, only that one is asked.
    """
    runtimes = {name: each for name, each in sessions.runtimes.items() if not runtime or name == runtime}
    allowed = []
    for session in (await discovery.list_sessions(runtimes)).sessions:
        with contextlib.suppress(Blocked):
            sessions.workspace.check(session.directory, session.directory if session.directory in attached else "")
            allowed.append(
                Found(
                    runtime=session.runtime,
                    reference=session.id,
                    directory=session.directory,
                    title=session.first_prompt,
                    updated_at=session.updated_at,
                )
            )
    return allowed


def _match_id(candidates: Sequence[Found], prefix: str) -> Found | None:
    """Return the session with exactly this id, or else the only one whose id begins with it."""
    matches = [each for each in candidates if each.reference == prefix]
    if not matches:
        matches = [each for each in candidates if each.reference.lower().startswith(prefix.lower())]
    if len(matches) > 1:
        raise RelayError(f"{len(matches)} sessions begin with that. Give more of the id.")
    return matches[0] if matches else None


def listing(call_id: int, listed: Sequence[Found]) -> CallResult:
    """Return the sessions as a result, with their titles masked."""
    # One session's title may quote another's id, so every id is registered before any title is masked.
    for session in listed:
        hide_session(session.reference)
    masked = [replace(session, title=redact(session.title)[:_MAX_TITLE_CHARS]) for session in listed]
    return CallResult(call_id, "done", found=tuple(masked))
