"""Carries out the hub's bridge calls: the tasks that a control or the CLI needs from the agent's machine."""

import asyncio
from collections.abc import Collection

import structlog

from relay.bridge.call_context import CallContext
from relay.bridge.execution.attempt import Attempt
from relay.bridge.review import calls as review_calls
from relay.bridge.sessions import choosing, modes
from relay.bridge.sessions.pool import SessionPool
from relay.bridge.ship import calls as ship_calls
from relay.bridge.terminals import calls as terminal_calls
from relay.bridge.terminals import listing
from relay.bridge.undo import calls as undo_calls
from relay.bridge.workspace import project_files, short_paths
from relay.common.redact import hide_session
from relay.common.text import storable
from relay.errors import CallRefused, RelayError
from relay.protocol import tasks
from relay.protocol.messages import BridgeCall, CallResult, SessionSpec
from relay.protocol.review import Diff
from relay.protocol.ship import PreviewShipment, Ship
from relay.protocol.undo import PreviewUndo, Undo
from runtimes.base import AgentLost, Blocked, Catalogue, HasCatalogue

log = structlog.get_logger()


async def run(context: CallContext) -> None:
    """Do the call's task, and give the hub its result or its failure."""
    call = context.call
    if call.session:
        hide_session(call.session.reference or call.session.like or "")
    async with context.held:
        try:
            await context.hub_client.finish_call(await _result_of(context))
        except CallRefused as refusal:  # Without an answer, the hub would hand the call out for ever.
            await context.hub_client.finish_call(_failure(call, f"The hub refused the answer. {refusal}"))


async def _result_of(context: CallContext) -> CallResult:
    call = context.call
    try:
        return await _do_task(context)
    except (RelayError, Blocked) as error:
        return _failure(call, str(error))
    except AgentLost as lost:
        return _failure(call, f"The agent stopped: {lost}.")
    except Exception:
        log.exception("a bridge call failed", task=call.task.kind)
        return _failure(call, "The relay itself failed; its log has the details.")


def _failure(call: BridgeCall, reason: str) -> CallResult:
    if isinstance(call.task, tasks.CreateSession):
        reason = f"Nothing was started. {reason}"
    return CallResult(call.id, "failed", reason)


async def _do_task(context: CallContext) -> CallResult:
    call, sessions, terminals = context.call, context.sessions, context.terminals
    match task := call.task:
        case tasks.Steer():
            return await _steer(call, task, context.attempts)
        case tasks.ListModels() | tasks.ListSkills():
            catalogue = await catalogue_of(sessions, await context.verified_session())
            return CallResult(call.id, "done", catalogue=catalogue)
        case tasks.ListModes():
            return await _list_modes(call, task, await context.verified_session(), sessions)
        case Diff():
            return await review_calls.diff(context, task)
        case tasks.GetFile():
            return await _get_file(context, task)
        case PreviewUndo():
            return await undo_calls.preview(context, task)
        case Undo():
            return await undo_calls.undo(context, task)
        case PreviewShipment():
            return await ship_calls.preview(context, task)
        case Ship():
            return await ship_calls.ship(context, task)
        case tasks.TakeOver():
            return await terminal_calls.take_over(call, task, await context.verified_session(), sessions)
        case tasks.Fork():
            return await terminal_calls.fork(call, await context.verified_session(), sessions)
        case tasks.Recap():
            return await terminal_calls.recap(call, await context.verified_session(), sessions)
        case tasks.CheckWatch():
            return terminal_calls.check_watch(call, await context.verified_session(), sessions)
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


async def _get_file(context: CallContext, task: tasks.GetFile) -> CallResult:
    directory = await context.directory()
    whole_path = await short_paths.completed(directory, task.path)
    file = await project_files.read(directory, whole_path or task.path, context.private_places())
    if file.is_unchecked and not task.even_if_unchecked:
        return CallResult(context.call.id, "unchecked")
    stored = await context.hub_client.put_file(file.name, file.data)
    return CallResult(context.call.id, "done", storable(whole_path), file=stored, is_masked=file.is_masked)
