"""The checks around making and resuming a Codex session, so that none may do more than it did."""

import asyncio
from dataclasses import replace
from pathlib import Path

from runtimes.base import Blocked, Cause, Terminal, mark
from runtimes.codex.permissions import Level, Permissions
from runtimes.codex.rollout import LastTurn, read_last_turn
from runtimes.codex.server import AppServer
from runtimes.jsonrpc import RpcError
from runtimes.records import Json
from runtimes.turns import open_elsewhere

_ARCHIVED = "The session is archived. Restore it with `codex unarchive` and its id."


def refusal(error: RpcError) -> Blocked:
    """Codex gives nearly every error the same code, so only the text tells them apart."""
    text = str(error)
    if "active writer" in text:
        return open_elsewhere(Terminal())
    if "is archived" in text:
        return Blocked(Cause.SESSION, _ARCHIVED)
    if any(sign in text for sign in ("no rollout found", "thread not loaded", "invalid thread id", "invalid session")):
        return Blocked(Cause.SESSION, "Codex has no such session. `relay sessions` lists the ones it has.")
    return Blocked(Cause.OTHER, f"Codex refused: {text}. Check that the session opens with `codex resume`.")


async def _enter_plan_mode(server: AppServer, opened: Json) -> None:
    mode = {"mode": "plan", "settings": {"model": opened["model"], "reasoning_effort": opened.get("reasoningEffort")}}
    thread = opened["thread"]["id"]
    await server.call_and_hear("thread/settings/update", "thread/settings/updated", thread, collaborationMode=mode)


async def model_for_new(server: AppServer, like: str, as_of: float) -> tuple[Json, Permissions]:
    try:
        old = (await server.call("thread/read", threadId=like))["thread"]
        return old, (await asyncio.to_thread(read_last_turn, old["path"], as_of)).permissions
    except (RpcError, Blocked) as error:
        if isinstance(error, RpcError) and refusal(error).problem.cause is not Cause.SESSION:
            raise
        return {}, Permissions()  # `new` is the way out of a lost session: start narrow


async def defaults(server: AppServer) -> tuple[Json, Permissions]:
    """What the terminal gives in a trusted directory, unless the user's config is stricter."""
    config = (await server.call("config/read"))["config"]
    approval = "untrusted" if config.get("approval_policy") == "untrusted" else "on-request"
    profile = config.get("default_permissions")
    if config.get("sandbox_mode") == "read-only" or profile not in (None, ":workspace", ":danger-full-access"):
        return {}, Permissions(approval=approval)
    return {}, Permissions(Level.WORKSPACE, approval=approval)


def settings_like(old: Json, permissions: Permissions, directory: str) -> Json:
    overrides = permissions.overrides()
    # Unless told how far to trust the project, Codex would write it into the user's config as trusted.
    # This holds only until the session is unloaded.
    config = overrides.pop("config", {}) | {"projects": {directory: {"trust_level": "untrusted"}}}
    if effort := old.get("reasoningEffort"):
        config["model_reasoning_effort"] = effort
    model = {"model": old.get("model"), "modelProvider": old.get("modelProvider")}
    return {"cwd": directory, "config": config} | model | overrides


async def keep(server: AppServer, made: Json, permissions: Permissions, note: str) -> bool:
    """Unload a session that has just been made, or delete it if it may do too much."""
    # Codex stores nothing of a new session until it has an item.
    item = {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": note}]}
    await server.call("thread/inject_items", threadId=(reference := made["thread"]["id"]), items=[item])
    if permissions.plan_mode:
        await _enter_plan_mode(server, made)
    await server.unload(reference)
    given = (await asyncio.to_thread(read_last_turn, made["thread"]["path"])).permissions
    if too_wide := given.wider_than(permissions):
        await server.call("thread/delete", threadId=reference)
    return not too_wide


async def start(server: AppServer, old: Json, permissions: Permissions, directory: str) -> str:
    started = await server.call("thread/start", **settings_like(old, permissions, directory))
    if not await keep(server, started, permissions, "This session was started from chat."):
        raise Blocked(
            Cause.PERMISSIONS,
            "A fresh session would be able to do more than it should. "
            "Start one in a terminal with the permissions you want, and attach that.",
        )
    return str(started["thread"]["id"])


def check_no_wider(permissions: Permissions, last: LastTurn) -> None:
    if permissions.wider_than(last.permissions):
        raise Blocked(
            Cause.PERMISSIONS,
            f"The session came back able to do more ({permissions.describe()}) than in its last turn "
            f"({last.permissions.describe()}). Run one turn of it in a terminal, with the permissions you want.",
        )


async def clear_queue(server: AppServer, reference: str) -> None:
    """A resume runs what is queued. Chat's prompts are there only if the daemon died, and will be sent afresh."""
    for queued in (await server.call("thread/queue/list", threadId=reference))["data"]:
        if not any(mark(queued["clientUserMessageId"]) in part.get("text", "") for part in queued["input"]):
            message = "The session has prompts queued at the desk, which opening it would run. Resume it there."
            raise Blocked(Cause.BUSY, message)
        await server.call("thread/queue/delete", threadId=reference, queuedSubmissionId=queued["id"])


async def read(server: AppServer, reference: str) -> tuple[Json, LastTurn]:
    thread = (await server.call("thread/read", threadId=reference))["thread"]
    if "archived_sessions" in Path(thread["path"]).parts:
        raise Blocked(Cause.SESSION, _ARCHIVED)
    return thread, await asyncio.to_thread(read_last_turn, thread["path"])


async def confirm(server: AppServer, resumed: Json, reference: str, last: LastTurn) -> Permissions:
    """Check what came back, since Codex ignores some overrides without a word."""
    if (resumed["thread"]["id"], Path(resumed["cwd"]).resolve()) != (reference, Path(last.directory).resolve()):
        raise Blocked(Cause.SESSION, "Codex opened another session or directory than the recorded one.")
    permissions = Permissions.parse(resumed)
    if last.permissions.plan_mode and not permissions.plan_mode:
        await _enter_plan_mode(server, resumed)
        permissions = replace(permissions, plan_mode=True)
    if permissions.profile or last.permissions.denied:
        denied = (await asyncio.to_thread(read_last_turn, resumed["thread"]["path"])).denied_now
        permissions = replace(permissions, denied=denied)
    check_no_wider(permissions, last)
    return permissions
