"""Carries out the hub's bridge calls: the tasks that a control or the CLI needs from the agent's machine."""

import asyncio
from collections.abc import Collection
from pathlib import Path

import structlog

from relay.bridge.execution.attempt import Attempt
from relay.bridge.hub_client.client import HubClient
from relay.bridge.sessions import choosing, modes
from relay.bridge.sessions.pool import SessionPool
from relay.bridge.terminals import calls as terminal_calls
from relay.bridge.terminals import listing
from relay.bridge.terminals.tracker import TerminalTracker
from relay.bridge.workspace import diff, project_files, project_secrets, worktrees
from relay.bridge.workspace.private_places import PrivatePlaces
from relay.common.redact import hide_session
from relay.errors import CallRefused, RelayError
from relay.protocol import tasks
from relay.protocol.messages import BridgeCall, CallResult, SessionSpec
from runtimes.base import AgentLost, Blocked, Catalogue, HasCatalogue

log = structlog.get_logger()


async def run(
    call: BridgeCall,
    hub_client: HubClient,
    sessions: SessionPool,
    attempts: Collection[Attempt],
    terminals: TerminalTracker,
) -> None:
    """Do the call's task, and give the hub its result or its failure."""
    if call.session:
        hide_session(call.session.reference or call.session.like or "")
    try:
        result = await _do_task(call, hub_client, sessions, attempts, terminals)
    except (RelayError, Blocked) as error:
        result = _failure(call, str(error))
    except AgentLost as lost:
        result = _failure(call, f"The agent stopped: {lost}.")
    except Exception:
        log.exception("a bridge call failed", task=call.task.kind)
        result = _failure(call, "The relay itself failed; its log has the details.")
    try:
        await hub_client.finish_call(result)
    except CallRefused as refusal:  # Without an answer, the hub would hand the call out for ever.
        await hub_client.finish_call(_failure(call, f"The hub refused the answer. {refusal}"))


def _failure(call: BridgeCall, reason: str) -> CallResult:
    if isinstance(call.task, tasks.CreateSession):
        reason = f"Nothing was started. {reason}"
    return CallResult(call.id, "failed", reason)


async def _do_task(
    call: BridgeCall,
    hub_client: HubClient,
    sessions: SessionPool,
    attempts: Collection[Attempt],
    terminals: TerminalTracker,
) -> CallResult:
    match task := call.task:
        case tasks.Steer():
            return await _steer(call, task, attempts)
        case tasks.ListModels() | tasks.ListSkills():
            catalogue = await catalogue_of(sessions, await _verified_session(call, sessions))
            return CallResult(call.id, "done", catalogue=catalogue)
        case tasks.ListModes():
            return await _list_modes(call, task, await _verified_session(call, sessions), sessions)
        case tasks.Diff():
            return await _diff(call, await _directory(call, sessions), hub_client, sessions)
        case tasks.GetFile():
            return await _get_file(call, task, await _directory(call, sessions), hub_client, sessions)
        case tasks.TakeOver():
            return await terminal_calls.take_over(call, task, await _verified_session(call, sessions), sessions)
        case tasks.Fork():
            return await terminal_calls.fork(call, await _verified_session(call, sessions), sessions)
        case tasks.Recap():
            return await terminal_calls.recap(call, await _verified_session(call, sessions), sessions)
        case tasks.CheckWatch():
            return terminal_calls.check_watch(call, await _verified_session(call, sessions), sessions)
        # The rest do not verify the call's own session, because they are the way out of one that is broken.
        case tasks.ListSessions():
            return await choosing.list_sessions(call, task, sessions)
        case tasks.ListAllSessions():
            return await listing.list_all(call, task, sessions, terminals)
        case tasks.ContinueSession():
            return await listing.continue_session(call, task, sessions, terminals)
        case tasks.CheckSession():
            return await choosing.check_session(call, task, sessions)
        case tasks.Switch():
            return await choosing.switch(call, task, sessions)
        case tasks.CreateSession():
            return await choosing.create_session(call, task, sessions)


async def _verified_session(call: BridgeCall, sessions: SessionPool) -> SessionSpec:
    """Check that the call's session may be used, and learn its project's secrets so that they are masked."""
    if not call.session:
        raise RelayError("The hub named no session for this call.")
    spec = await sessions.verify(call.session)
    await asyncio.to_thread(project_secrets.learn, spec.directory)
    return spec


async def _directory(call: BridgeCall, sessions: SessionPool) -> Path:
    """Return the directory in which the call's session works."""
    spec = await _verified_session(call, sessions)
    directory = Path(spec.directory).resolve()
    if not spec.worktree:
        return directory
    # The session has not been made yet, so its spec names the directory that the worktree comes from.
    worktree = worktrees.named(spec.worktree)
    if not worktree or Path(worktree.source) != directory:
        raise RelayError("This thread has no worktree yet. Its first turn makes one.")
    return Path(worktree.directory)


async def catalogue_of(sessions: SessionPool, spec: SessionSpec) -> Catalogue:
    """Return the models and skills that the session's runtime offers."""
    runtime = sessions.runtime(spec)
    if not isinstance(runtime, HasCatalogue):
        return Catalogue()
    return await runtime.catalogue(spec.reference or spec.like or "", spec.directory)


async def _list_modes(call: BridgeCall, task: tasks.ListModes, spec: SessionSpec, sessions: SessionPool) -> CallResult:
    """Return the session's own permissions as the text, and the modes that this machine lets chat choose."""
    reference = spec.reference or spec.like
    if not reference:
        raise RelayError("The session is new, and has had no turn yet. Send it a message first.")
    runtime, workspace = sessions.runtime(spec), sessions.workspace
    offered = await modes.offered_by(runtime, reference)
    if task.choice:
        try:
            if not_now := modes.find(offered, task.choice, workspace).not_now:
                raise modes.ModeRefused(not_now)
        except modes.ModeRefused as refusal:
            raise RelayError(f"Nothing was changed. {refusal} `/mode` lists the choices.") from None
    allowed = tuple(each for each in offered if workspace.may_be_widened or not each.widens)
    return CallResult(call.id, "done", (await runtime.validate(reference)).permissions, modes=allowed)


async def _steer(call: BridgeCall, task: tasks.Steer, attempts: Collection[Attempt]) -> CallResult:
    attempt = next((attempt for attempt in attempts if attempt.assignment.tag == task.tag), None)
    steer = await asyncio.shield(attempt.steering) if attempt else None
    outcome = await steer(task.as_prompt()) if steer else "ended"
    if outcome == "unable":
        raise RelayError("This agent cannot be steered. Send it as a message, which runs next, or `/interrupt` first.")
    return CallResult(call.id, "done" if outcome == "joined" else "ended")


async def _diff(call: BridgeCall, directory: Path, hub_client: HubClient, sessions: SessionPool) -> CallResult:
    changes = await diff.of(directory, PrivatePlaces(sessions.workspace.own_files, sessions.runtimes))
    patch = await hub_client.put_file("changes.diff", changes.patch) if changes.patch else None
    return CallResult(call.id, "done", changes.summary, file=patch, is_masked=changes.is_masked)


async def _get_file(
    call: BridgeCall, task: tasks.GetFile, directory: Path, hub_client: HubClient, sessions: SessionPool
) -> CallResult:
    private = PrivatePlaces(sessions.workspace.own_files, sessions.runtimes)
    file = await asyncio.to_thread(project_files.read, directory, task.path, private)
    if file.is_unchecked and not task.even_if_unchecked:
        return CallResult(call.id, "unchecked")
    return CallResult(call.id, "done", file=await hub_client.put_file(file.name, file.data), is_masked=file.is_masked)
