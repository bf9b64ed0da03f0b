"""Creates a session in its runtime. Until its first turn, a new session is only a row at the hub."""

from dataclasses import replace
from pathlib import Path

import structlog

from relay.bridge.sessions.pool import SessionPool
from relay.bridge.workspace import worktrees
from relay.common.redact import hide_session
from relay.errors import RelayError
from relay.protocol.messages import Created, SessionSpec
from runtimes.base import AtTheDesk, Blocked, Cause, Confines, ForksElsewhere, Runtime

log = structlog.get_logger()


async def create(sessions: SessionPool, spec: SessionSpec) -> Created:
    """Create the session that `spec` describes, and its worktree if it names one."""
    runtime = sessions.runtime(spec)
    runtime.check_installed()
    spec = await sessions.verify(replace(spec, reference=None))
    if not spec.worktree:
        return Created(await _create_in_runtime(runtime, spec), spec.directory)
    is_new_worktree = not worktrees.named(spec.worktree)
    try:
        worktree = await worktrees.make(Path(spec.directory), spec.worktree)
    except RelayError as error:
        raise Blocked(Cause.DIRECTORY, str(error)) from None
    try:
        reference = await _create_in_runtime(runtime, replace(spec, directory=worktree.directory))
    except Exception:
        if is_new_worktree:
            await _remove_unused(worktree)
        raise
    return Created(reference, worktree.directory, remark=worktree.remark if is_new_worktree else "")


async def _remove_unused(worktree: worktrees.Worktree) -> None:
    """Remove the worktree of a session that could not be created. A failure here must not replace that error."""
    try:
        await worktrees.remove(worktree)
    except RelayError as error:
        log.warning("an unused worktree could not be removed", worktree=worktree.path, error=str(error))


async def _create_in_runtime(runtime: Runtime, spec: SessionSpec) -> str:
    """Ask the runtime for a confined session, one like another, or a fork. Return the new session's reference."""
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
