"""Answers the hub's questions about which session to bind. Only sessions inside the bridge's roots are offered."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from relay.bridge.sessions import create, discovery
from relay.bridge.sessions.pool import SessionPool
from relay.common.redact import hide_session, redact
from relay.errors import RelayError
from relay.protocol.messages import Errand, ErrandResult, Found, Inquiry
from runtimes.base import Blocked, KeepsRestrictions

_MAX_LISTED_IN_CHAT = 15
_MAX_LISTED_FOR_INQUIRY = 500
_MAX_TITLE_CHARS = 500


async def validated(call_id: int, sessions: SessionPool, name: str, reference: str, attached: str) -> ErrandResult:
    """Check that a session of the runtime `name` can be bound, and return a result that describes it.

    The restrictions of its terminal are recorded first, so that the permissions in the result include them.
    """
    runtime = sessions.runtime_named(name)
    remark = ""
    if isinstance(runtime, KeepsRestrictions):
        sessions.check_reference(reference, attached)
        remark = await runtime.note_terminal(reference, is_attaching=False)
    info = await sessions.validate(name, reference, attached)
    session = Found(name, info.reference, info.directory, permissions=info.permissions)
    return ErrandResult(call_id, "done", f"{info.warning} {remark}".strip(), found=(session,))


async def switch(errand: Errand, sessions: SessionPool) -> ErrandResult:
    """Check the session that a binding is to switch to.

    The old session's terminal may have started the new one unseen, as Claude Code's `/clear` does. So a new session
    of the same runtime in the same directory inherits the old one's restrictions.
    """
    name, _, reference = errand.text.partition(" ")
    old = errand.session
    runtime = sessions.runtime_named(name)
    if old.runtime == name and old.reference and isinstance(runtime, KeepsRestrictions):
        # Only the directory is needed here. The permissions are read below, once they include what is inherited.
        new = await sessions.validate(name, reference, errand.attached)
        if new.directory == old.directory:
            runtime.pass_restrictions(old.reference, reference)
    return await validated(errand.id, sessions, name, reference, errand.attached)


async def list_sessions(errand: Errand, sessions: SessionPool) -> ErrandResult:
    """List the newest sessions that a binding could switch to."""
    allowed = await _allowed_sessions(sessions, attached=errand.attached)
    return _listing(errand.id, allowed[:_MAX_LISTED_IN_CHAT])


async def inquire(inquiry: Inquiry, sessions: SessionPool) -> ErrandResult:
    """Create a session, list the sessions, or check the one whose id begins as given, whichever the inquiry asks."""
    if spec := inquiry.to_create:
        created = await create.create(sessions, replace(spec, access=spec.access or "read-only"))
        result = await validated(inquiry.id, sessions, spec.runtime, created.reference, attached="")
        return replace(result, text=created.remark)
    allowed = await _allowed_sessions(sessions, runtime=inquiry.runtime)
    if not inquiry.reference:
        return _listing(inquiry.id, allowed[:_MAX_LISTED_FOR_INQUIRY])
    if match := _match_id(allowed, inquiry.reference):
        return await validated(inquiry.id, sessions, match.runtime, match.reference, attached="")
    if not inquiry.runtime:
        raise RelayError("The bridge lists no such session inside its `allowed_roots`. With --runtime it says why.")
    # The runtime may know a session that it does not list. If not, its error says what is wrong.
    return await validated(inquiry.id, sessions, inquiry.runtime, inquiry.reference, attached="")


async def _allowed_sessions(sessions: SessionPool, attached: str = "", runtime: str = "") -> list[Found]:
    """Return the sessions in directories that the bridge allows, newest first. With `runtime`, ask only that one."""
    runtimes = {name: each for name, each in sessions.runtimes.items() if not runtime or name == runtime}
    listing = await discovery.list_sessions(runtimes)
    allowed = []
    for session in listing.sessions:
        with contextlib.suppress(Blocked):
            sessions.workspace.check(session.directory, attached)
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


def _listing(call_id: int, listed: Sequence[Found]) -> ErrandResult:
    # One session's title may quote another's id, so every id is registered before any title is masked.
    for session in listed:
        hide_session(session.reference)
    masked = [replace(session, title=redact(session.title)[:_MAX_TITLE_CHARS]) for session in listed]
    return ErrandResult(call_id, "done", found=tuple(masked))
