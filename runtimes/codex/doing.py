"""From Codex's notifications to what a turn is doing."""

import contextlib
import mimetypes
import shlex
from collections.abc import Iterator
from pathlib import Path

from runtimes.base import Changed, Doing, Image, Planned, Ran, Step, Task, Usage, Words
from runtimes.records import Json

_MOST_IMAGE_BYTES = 20 * 2**20


def quota_of(limits: Json) -> str:
    windows = [window for window in (limits.get("primary"), limits.get("secondary")) if window]
    return ", ".join(
        f"{each['usedPercent']:g}% of the {(each.get('windowDurationMins') or 0) / 60:g}-hour limit" for each in windows
    )


def usage_of(figures: Json, quota: str | None) -> Usage:
    last = figures["last"]
    return Usage(
        last["inputTokens"], last["outputTokens"], None, last["totalTokens"], figures.get("modelContextWindow"), quota
    )


def _step(item: Json) -> str | None:
    match item["type"]:
        case "commandExecution":
            return f"$ {command_of(item['command'])}"
        case "fileChange":
            return f"Edit {', '.join(change['path'] for change in item['changes'])}"
        case "mcpToolCall" | "dynamicToolCall" | "collabAgentToolCall":
            return f"{item.get('server', '')} {item['tool']}".strip()
        case "webSearch" | "imageView" | "imageGeneration":
            return f"{item['type']} {item.get('query') or item.get('path') or ''}".strip()
    return None


def command_of(written: str) -> str:
    """For a step, without the shell that Codex wraps it in."""
    with contextlib.suppress(ValueError):
        shell, option, command = shlex.split(written)
        if shell.endswith("sh") and option in ("-c", "-lc"):
            return command
    return written


def _image(item: Json) -> Iterator[Image]:
    with contextlib.suppress(OSError, TypeError):
        if (path := Path(item["savedPath"])).stat().st_size <= _MOST_IMAGE_BYTES:
            yield Image(mimetypes.guess_type(path)[0] or "image/png", path.read_bytes())


def events_of(method: str, params: Json, *, ours: bool) -> Iterator[Doing]:
    """A sub-agent's steps and edits count, but not its words."""
    item = params.get("item", {})
    if method == "item/started" and (step := _step(item)):
        yield Step(step)
    elif method == "item/started" and item["type"] == "contextCompaction" and ours:
        yield Words(item["id"], "Compacting the context.", whole=True)  # not a step, since it leaves no work half done
    elif method == "item/completed" and item["type"] == "fileChange" and item["status"] == "completed":
        yield Changed(tuple(change["path"] for change in item["changes"]))
    elif method == "item/completed" and item["type"] == "commandExecution" and item.get("exitCode") is not None:
        yield Ran(command_of(item["command"]), bool(item["exitCode"]), item.get("aggregatedOutput") or "")
    elif method == "item/completed" and item["type"] == "imageGeneration":
        yield from _image(item)
    elif method == "item/completed" and item["type"] == "agentMessage" and ours:
        yield Words(item["id"], item["text"], whole=True)
    elif method == "item/agentMessage/delta" and ours:
        yield Words(params["itemId"], params["delta"])
    elif method == "turn/plan/updated" and ours:
        yield Planned(tuple(Task(each["step"], each["status"].replace("inP", "in_p")) for each in params["plan"]))
