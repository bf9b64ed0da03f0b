"""Create and resume Codex sessions, and check that none gets more permissions than it had."""

import asyncio
from dataclasses import replace
from pathlib import Path

from runtimes.base import Blocked, Cause, Terminal, mark
from runtimes.codex import options
from runtimes.codex.modes import OWN, read_own
from runtimes.codex.permissions import Level, Permissions
from runtimes.codex.records import PARSER
from runtimes.codex.records.responses import OpenedThread, Queue, Thread
from runtimes.codex.rollout import LastTurn, read_last_turn
from runtimes.codex.server import AppServer
from runtimes.jsonrpc import RpcError
from runtimes.records import Json
from runtimes.turns import open_elsewhere

_ARCHIVED = "The session is archived. Restore it with `codex unarchive` and its id."


def refusal(error: RpcError) -> Blocked:
    """Explain an error from Codex. Nearly all of them have the same code, so only the text tells them apart."""
    text = str(error)
    if "active writer" in text:
        return open_elsewhere(Terminal())
    if "is archived" in text:
        return Blocked(Cause.SESSION, _ARCHIVED)
    if any(sign in text for sign in ("no rollout found", "thread not loaded", "invalid thread id", "invalid session")):
        return Blocked(Cause.SESSION, "Codex has no such session. `relay sessions` lists the ones it has.")
    return Blocked(Cause.OTHER, f"Codex refused: {text}. Check that the session opens with `codex resume`.")


async def _set_plan_mode(server: AppServer, opened: OpenedThread, *, on: bool) -> None:
    mode = {
        "mode": "plan" if on else "default",
        "settings": {"model": opened.model, "reasoning_effort": opened.reasoning_effort},
    }
    thread = opened.thread.id
    await server.call_and_wait("thread/settings/update", "thread/settings/updated", thread, collaborationMode=mode)


async def read_template(server: AppServer, like: str, as_of: float) -> tuple[Thread | None, Permissions]:
    """Return the session that a new one should resemble, and the permissions that it had at the time `as_of`."""
    try:
        template = await server.read_thread(like)
        return template, (await asyncio.to_thread(read_own, like, template.file, as_of)).permissions
    except (RpcError, Blocked) as error:
        if isinstance(error, RpcError) and refusal(error).problem.cause is not Cause.SESSION:
            raise
        # `new` is how a user replaces a lost session, so it must work. Start with the fewest permissions.
        return None, Permissions()


async def default_permissions(server: AppServer) -> Permissions:
    """Return what the terminal allows in a trusted directory, unless the user's config is stricter."""
    config = await server.read_config()
    approval = "untrusted" if config.approval_policy == "untrusted" else "on-request"
    has_other_profile = config.default_permissions not in (None, ":workspace", ":danger-full-access")
    if config.sandbox_mode == "read-only" or has_other_profile:
        return Permissions(approval=approval)
    return Permissions(Level.WORKSPACE, approval=approval)


def settings_like(template: Thread | None, permissions: Permissions, directory: str) -> Json:
    """Return the parameters that start or fork a thread with the template's model and these permissions."""
    overrides = permissions.overrides()
    # Unless told how far to trust the project, Codex would write it into the user's config as trusted.
    # This override lasts only until the session is unloaded.
    config = overrides.pop("config", {}) | {"projects": {directory: {"trust_level": "untrusted"}}}
    settings = {"cwd": directory, "config": config}
    if template:
        settings |= {"model": template.model, "modelProvider": template.model_provider}
        if template.reasoning_effort:
            config["model_reasoning_effort"] = template.reasoning_effort
    return settings | overrides


async def store(server: AppServer, opened: OpenedThread, permissions: Permissions, note: str) -> bool:
    """Store and unload a new session. If it has more than these permissions, delete it and return False."""
    reference = opened.thread.id
    # Codex stores nothing of a new session until it has an item.
    item = {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": note}]}
    await server.call("thread/inject_items", threadId=reference, items=[item])
    if permissions.plan_mode:
        await _set_plan_mode(server, opened, on=True)
    await server.unload(reference)
    stored = await asyncio.to_thread(read_last_turn, opened.thread.file)
    if stored.permissions.wider_than(permissions):
        await server.call("thread/delete", threadId=reference)
        return False
    return True


async def start(server: AppServer, template: Thread | None, permissions: Permissions, directory: str) -> str:
    """Store an empty session, and return its reference."""
    started = await server.fetch("thread/start", OpenedThread, **settings_like(template, permissions, directory))
    if not await store(server, started, permissions, "This session was started from chat."):
        raise Blocked(
            Cause.PERMISSIONS,
            "A fresh session would be able to do more than it should. "
            "Start one in a terminal with the permissions you want, and attach that.",
        )
    return started.thread.id


def check_no_wider(permissions: Permissions, last: LastTurn) -> None:
    """Raise `Blocked` if the session has more permissions than in its last turn."""
    if permissions.wider_than(last.permissions):
        raise Blocked(
            Cause.PERMISSIONS,
            f"The session came back able to do more ({permissions.describe()}) than in its last turn "
            f"({last.permissions.describe()}). Run one turn of it in a terminal, with the permissions you want.",
        )


async def clear_queue(server: AppServer, reference: str) -> None:
    """Remove chat's prompts from the session's queue, because a resume would run them.

    They are there only if the daemon died, and the relay will send them again.
    """
    for queued in (await server.fetch("thread/queue/list", Queue, threadId=reference)).data:
        if not any(mark(queued.client_user_message_id) in part.text for part in queued.input):
            message = "The session has prompts queued in a terminal, which opening it would run. Resume it there."
            raise Blocked(Cause.BUSY, message)
        await server.call("thread/queue/delete", threadId=reference, queuedSubmissionId=queued.id)


async def read(server: AppServer, reference: str) -> tuple[Thread, LastTurn]:
    """Return a stored session and the settings of its last turn, without resuming it."""
    thread = await server.read_thread(reference)
    if "archived_sessions" in Path(thread.file).parts:
        raise Blocked(Cause.SESSION, _ARCHIVED)
    return thread, await asyncio.to_thread(read_own, thread.id, thread.file)


async def resume(server: AppServer, reference: str, last: LastTurn, overrides: Json) -> Permissions:
    """Resume the session, and return its permissions. It is unloaded again if it is not as it was recorded."""
    response = await server.rpc.call(
        "thread/resume", {"threadId": reference, "excludeTurns": True, "cwd": last.directory, **overrides}
    )
    try:
        return await _confirm(server, PARSER.parse(OpenedThread, response, "thread/resume"), reference, last)
    except BaseException:
        await server.unload(reference)
        raise


def _is_in_a_mode(reference: str) -> bool:
    """Return whether the settings that Codex has stored for the session may be those of a mode from chat."""
    period = OWN.latest(reference)
    return bool(period and period.until is None)


async def leave_mode(server: AppServer, reference: str) -> None:
    """Store the session's own settings again after a mode, because a terminal resumes with the stored ones."""
    if _is_in_a_mode(reference):
        _, last = await read(server, reference)
        await clear_queue(server, reference)
        overrides = last.permissions.overrides()
        overrides["config"] = options.as_config(options.RESTRICTIONS.read(reference)) | overrides.get("config", {})
        await resume(server, reference, last, overrides)
        await server.unload(reference)
        OWN.end(reference)


async def _confirm(server: AppServer, resumed: OpenedThread, reference: str, last: LastTurn) -> Permissions:
    """Check the resumed session, because Codex silently ignores some overrides."""
    if resumed.thread.id != reference or Path(resumed.cwd).resolve() != Path(last.directory).resolve():
        raise Blocked(Cause.SESSION, "Codex opened another session or directory than the recorded one.")
    permissions = Permissions.from_settings(resumed)
    wants_plan_mode = last.permissions.plan_mode
    if permissions.plan_mode != wants_plan_mode and (wants_plan_mode or _is_in_a_mode(reference)):
        await _set_plan_mode(server, resumed, on=wants_plan_mode)
        permissions = replace(permissions, plan_mode=wants_plan_mode)
    if permissions.profile or last.permissions.denied:
        denied = (await asyncio.to_thread(read_last_turn, resumed.thread.file)).denied_now
        permissions = replace(permissions, denied=denied)
    check_no_wider(permissions, last)
    return permissions
