"""Translate Codex's notifications into progress events."""

import contextlib
import mimetypes
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from runtimes.base import Changed, Doing, Image, Planned, Ran, Step, Task, Usage, Words
from runtimes.codex.records.items import AgentText, BuiltInTool, CommandExecution, FileChange, Item, ToolCall
from runtimes.codex.records.notifications import (
    Activity,
    ItemCompleted,
    ItemStarted,
    MessageDelta,
    PlanUpdated,
    RateLimits,
    TokenUsage,
)

_MAX_IMAGE_BYTES = 20 * 2**20


def quota_of(limits: RateLimits) -> str:
    """Say how much of the account's limits has been used."""
    parts = []
    for window in (limits.primary, limits.secondary):
        if window:
            hours = (window.window_duration_mins or 0) / 60
            parts.append(f"{window.used_percent:g}% of the {hours:g}-hour limit")
    return ", ".join(parts)


def usage_of(usage: TokenUsage, quota: str | None) -> Usage:
    return Usage(
        input_tokens=usage.last.input_tokens,
        output_tokens=usage.last.output_tokens,
        context_used=usage.last.total_tokens,
        context_size=usage.model_context_window,
        quota=quota,
    )


def event_of(activity: Activity, *, is_own_turn: bool) -> Doing | None:
    """Return the progress that a notification shows. A sub-agent's steps and edits count, but its words do not."""
    match activity:
        case MessageDelta() if is_own_turn:
            return Words(activity.item_id, activity.delta)
        case ItemStarted():
            return _of_started_item(activity.item, is_own_turn=is_own_turn)
        case ItemCompleted():
            return _of_completed_item(activity.item, is_own_turn=is_own_turn)
        case PlanUpdated() if is_own_turn:
            tasks = (Task(step.step, step.status.replace("inProgress", "in_progress")) for step in activity.plan)
            return Planned(tuple(tasks))
    return None


def steps_in(items: Iterable[Item]) -> Iterator[Step | Ran | Changed]:
    """Yield the steps of a turn that is read from the history, and how those that have ended did so."""
    for item in items:
        for event in (_of_started_item(item, is_own_turn=False), _of_completed_item(item, is_own_turn=False)):
            if isinstance(event, Step | Ran | Changed):
                yield event


def _of_started_item(item: Item, *, is_own_turn: bool) -> Doing | None:
    match item:
        case CommandExecution():
            return Step(f"$ {_without_shell(item.command)}", item.id)
        case FileChange():
            return Step(f"Edit {', '.join(change.path for change in item.changes)}", item.id)
        case ToolCall():
            return Step(f"{item.server} {item.tool}".strip(), item.id)
        case BuiltInTool():
            return Step(f"{item.type} {item.query or item.path or ''}".strip(), item.id)
        case Item(type="contextCompaction") if is_own_turn:
            # This is not a step, because it leaves no work half done.
            return Words(item.id, "Compacting the context.", whole=True)
    return None


def _of_completed_item(item: Item, *, is_own_turn: bool) -> Doing | None:
    match item:
        case FileChange(status="completed"):
            return Changed(tuple(change.path for change in item.changes))
        case CommandExecution() if item.exit_code is not None or item.status in ("failed", "declined"):
            return _ran(item)
        case BuiltInTool(type="imageGeneration") if item.saved_path:
            return _read_image(Path(item.saved_path))
        case AgentText(type="agentMessage") if is_own_turn:
            return Words(item.id, item.text, whole=True)
    return None


def _ran(item: CommandExecution) -> Ran:
    output = "The command was declined." if item.status == "declined" else item.aggregated_output or ""
    # Codex says -1 if the command never started, or has no status of its own.
    exit_status = None if item.exit_code == -1 else item.exit_code
    return Ran(_without_shell(item.command), exit_status != 0, output, exit_status, item.id)


def _without_shell(wrapped: str) -> str:
    """Return a command without the `sh -c` that Codex wraps it in."""
    with contextlib.suppress(ValueError):
        shell, option, command = shlex.split(wrapped)
        if shell.endswith("sh") and option in ("-c", "-lc"):
            return command
    return wrapped


def _read_image(path: Path) -> Image | None:
    with contextlib.suppress(OSError):
        if path.stat().st_size <= _MAX_IMAGE_BYTES:
            return Image(mimetypes.guess_type(path)[0] or "image/png", path.read_bytes())
    return None
