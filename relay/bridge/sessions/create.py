"""Making a session that so far is only a row at the hub."""

import contextlib
from dataclasses import replace
from pathlib import Path

from relay.bridge.sessions.pool import SessionPool
from relay.bridge.workspace import worktrees
from relay.common.redact import hide_session
from relay.errors import RelayError
from relay.protocol.messages import Created, SessionSpec
from runtimes.base import AtTheDesk, Blocked, Cause, Confines, ForksElsewhere, Runtime


async def create(sessions: SessionPool, spec: SessionSpec) -> Created:
    (runtime := sessions.runtime(spec)).check_installed()
    spec = await sessions.verify(replace(spec, reference=None))
    if not spec.worktree:
        return Created(await _store(runtime, spec), spec.directory)
    is_first = not worktrees.named(spec.worktree)
    try:
        worktree = await worktrees.make(Path(spec.directory), spec.worktree)
    except RelayError as error:
        raise Blocked(Cause.DIRECTORY, str(error)) from None
    try:
        reference = await _store(runtime, replace(spec, directory=worktree.directory))
    except Exception:
        if is_first:
            with contextlib.suppress(RelayError):
                await worktrees.remove(worktree)
        raise
    return Created(reference, worktree.directory, worktree.remark * is_first)


async def _store(runtime: Runtime, spec: SessionSpec) -> str:
    if spec.access and isinstance(runtime, Confines):
        reference = await runtime.new_confined(spec.directory, read_only=spec.access == "read-only")
    elif spec.access or not spec.like:
        raise Blocked(Cause.PERMISSIONS, f"{spec.runtime} cannot start confined. Attach one of its sessions instead.")
    elif not spec.forks:
        reference = await runtime.new(spec.like, spec.like_at, spec.directory)
    elif spec.worktree and isinstance(runtime, ForksElsewhere):
        reference = await runtime.fork_into(spec.like, spec.directory)
    elif not spec.worktree and isinstance(runtime, AtTheDesk):
        reference = await runtime.fork(spec.like)
    else:
        raise Blocked(Cause.OTHER, f"{spec.runtime} cannot make that copy. Attach it again with `--per-thread new`.")
    hide_session(reference)
    return reference
