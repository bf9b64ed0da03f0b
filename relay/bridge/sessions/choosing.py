"""Finding a session for the hub to bind, inside this bridge's roots."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from relay.bridge.sessions import create, discovery
from relay.bridge.sessions.pool import SessionPool
from relay.common.redact import hide_session, redact
from relay.errors import RelayError
from relay.protocol.messages import Errand, ErrandResult, Found, Inquiry
from runtimes.base import Blocked, KeepsRestrictions

_MOST_LISTED, _MOST_INQUIRED = 15, 500


async def validated(number: int, sessions: SessionPool, name: str, reference: str, attached: str) -> ErrandResult:
    info = await sessions.validate(name, reference, attached)
    if isinstance(runtime := sessions.runtimes[name], KeepsRestrictions):
        remark = await runtime.note_terminal(info.reference, is_attaching=False)
        info = replace(await sessions.validate(name, reference, attached), warning=f"{info.warning} {remark}".strip())
    found = Found(name, info.reference, info.directory, permissions=info.permissions)
    return ErrandResult(number, "done", info.warning, found=(found,))


async def switch(errand: Errand, sessions: SessionPool) -> ErrandResult:
    name, _, reference = errand.text.partition(" ")
    old, runtime = errand.session, sessions.runtimes.get(name)
    # The old session's terminal may have begun this one unseen, as Claude Code's `/clear` does.
    if old.runtime == name and old.reference and isinstance(runtime, KeepsRestrictions):
        new = await sessions.validate(name, reference, errand.attached)
        if new.directory == old.directory:
            runtime.pass_restrictions(old.reference, reference)
    return await validated(errand.id, sessions, name, reference, errand.attached)


async def _newest_first(sessions: SessionPool, attached: str, only: str = "") -> list[Found]:
    asked, found = {name: each for name, each in sessions.runtimes.items() if only in ("", name)}, []
    for each in (await discovery.list_sessions(asked)).sessions:
        with contextlib.suppress(Blocked):
            sessions.workspace.check(each.directory, attached)
            found.append(Found(each.runtime, each.id, each.directory, each.first_prompt, each.updated_at))
    return found


def _listing(number: int, found: Sequence[Found]) -> ErrandResult:
    for each in found:
        hide_session(each.reference)
    return ErrandResult(number, "done", found=tuple(replace(each, title=redact(each.title)[:500]) for each in found))


async def list_sessions(errand: Errand, sessions: SessionPool) -> ErrandResult:
    return _listing(errand.id, (await _newest_first(sessions, errand.attached))[:_MOST_LISTED])


async def inquire(inquiry: Inquiry, sessions: SessionPool) -> ErrandResult:
    if spec := inquiry.to_create:
        made = await create.create(sessions, replace(spec, access=spec.access or "read-only"))
        result = await validated(inquiry.id, sessions, spec.runtime, made.reference, "")
        return replace(result, text=made.remark)
    found, written = await _newest_first(sessions, "", inquiry.runtime), inquiry.reference
    if not written:
        return _listing(inquiry.id, found[:_MOST_INQUIRED])
    found = [each for each in found if each.reference.lower().startswith(written.lower())]
    if len(found := [each for each in found if each.reference == written] or found) > 1:
        raise RelayError(f"{len(found)} sessions begin with that. Give more of the id.")
    if not (found or inquiry.runtime):
        raise RelayError("The bridge lists no such session inside its `allowed_roots`. With --runtime it says why.")
    name, reference = (found[0].runtime, found[0].reference) if found else (inquiry.runtime, written)
    return await validated(inquiry.id, sessions, name, reference, "")
