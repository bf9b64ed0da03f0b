"""What controls need from the agent's machine."""

import asyncio
from collections.abc import Awaitable, Collection
from dataclasses import replace
from pathlib import Path

import structlog

from relay.bridge import terminal_calls
from relay.bridge.execution.attempt import Attempt
from relay.bridge.hub_client.client import HubClient
from relay.bridge.sessions import choosing
from relay.bridge.sessions.pool import SessionPool
from relay.bridge.workspace import diff, project_files, project_secrets, worktrees
from relay.bridge.workspace.private_places import PrivatePlaces
from relay.common.redact import hide_session
from relay.errors import CallRefused, RelayError
from relay.protocol.messages import Errand, ErrandResult, Inquiry, SessionSpec
from runtimes.base import AgentLost, Blocked, Catalogue, HasCatalogue, mark

log = structlog.get_logger()


async def catalogue_of(sessions: SessionPool, spec: SessionSpec) -> Catalogue:
    runtime = sessions.runtime(spec)
    if not isinstance(runtime, HasCatalogue):
        return Catalogue()
    return await runtime.catalogue(spec.reference or spec.like or "", spec.directory)


async def run(errand: Errand, hub_client: HubClient, sessions: SessionPool, attempts: Collection[Attempt]) -> None:
    hide_session(errand.session.reference or errand.session.like or "")
    work = _steer(errand, attempts) if errand.task == "steer" else _look(errand, hub_client, sessions)
    result = await _result_of(errand.id, work)
    try:
        await hub_client.finish_errand(result)
    except CallRefused as refusal:  # or the hub would hand it out for ever
        await hub_client.finish_errand(ErrandResult(errand.id, "failed", f"The hub refused the answer. {refusal}"))


async def answer(inquiry: Inquiry, hub_client: HubClient, sessions: SessionPool) -> None:
    await hub_client.finish_inquiry(await _result_of(inquiry.id, choosing.inquire(inquiry, sessions)))


async def _result_of(number: int, work: Awaitable[ErrandResult]) -> ErrandResult:
    try:
        return await work
    except (RelayError, Blocked) as error:
        return ErrandResult(number, "failed", str(error))
    except AgentLost as lost:
        return ErrandResult(number, "failed", f"The agent stopped: {lost}.")
    except Exception:
        log.exception("an errand failed")
        return ErrandResult(number, "failed", "The relay itself failed; its log has the details.")


async def _steer(errand: Errand, attempts: Collection[Attempt]) -> ErrandResult:
    attempt = next((attempt for attempt in attempts if attempt.assignment.tag == errand.tag), None)
    steer = await asyncio.shield(attempt.steering) if attempt else None
    # Behind the mark, a `/` begins no command.
    text = errand.text if errand.text.startswith(mark(errand.tag)) else f"{mark(errand.tag)}\n{errand.text}"
    outcome = await steer(text) if steer else "ended"
    if outcome == "unable":
        raise RelayError("This agent cannot be steered. Send it as a message, which runs next, or `/interrupt` first.")
    return ErrandResult(errand.id, "done" if outcome == "joined" else "ended")


async def _look(errand: Errand, hub_client: HubClient, sessions: SessionPool) -> ErrandResult:
    if errand.task in ("sessions", "switch"):  # unchecked, since they are the way out of a directory that has gone
        return await (choosing.switch if errand.task == "switch" else choosing.list_sessions)(errand, sessions)
    errand = replace(errand, session=await sessions.verify(errand.session))
    await asyncio.to_thread(project_secrets.learn, errand.session.directory)
    if act := terminal_calls.BY_TASK.get(errand.task):
        return await act(errand, sessions)
    directory = Path(errand.session.directory).resolve()
    if errand.session.worktree and errand.task != "catalogue":  # its session has not been made yet
        if not (worktree := worktrees.named(errand.session.worktree)) or Path(worktree.source) != directory:
            raise RelayError("This thread has no worktree yet. Its first turn makes one.")
        directory = Path(worktree.directory)
    if errand.task == "catalogue":
        return ErrandResult(errand.id, "done", catalogue=await catalogue_of(sessions, errand.session))
    private = PrivatePlaces(sessions.workspace.own_files, sessions.runtimes)
    if errand.task == "get":
        file = await asyncio.to_thread(project_files.read, directory, errand.text, private)
        if file.is_unchecked and not errand.insists:
            return ErrandResult(errand.id, "unchecked")
        return ErrandResult(
            errand.id, "done", file=await hub_client.put_file(file.name, file.data), is_masked=file.is_masked
        )
    changes = await diff.of(directory, private)
    patch = await hub_client.put_file("changes.diff", changes.patch) if changes.patch else None
    return ErrandResult(errand.id, "done", changes.summary, patch, is_masked=changes.is_masked)
