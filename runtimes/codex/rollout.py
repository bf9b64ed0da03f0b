"""Reading a session's own file, for what the app-server does not tell."""

import contextlib
import json
import math
import mmap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from runtimes import transcript
from runtimes.base import Blocked, Cause, PastTurn
from runtimes.codex.permissions import Permissions, denied_by
from runtimes.past import HistoryMessage, turns_in
from runtimes.records import Json
from runtimes.turns import answer_with_commentary

_CHANGE_NOTHING = ("update_plan", "request_user_input", "request_permissions")


@dataclass(frozen=True, slots=True)
class LastTurn:
    directory: str
    permissions: Permissions  # narrowed by any later settings
    denied_now: frozenset[str]  # by the latest settings, whether or not a turn has used them


@contextlib.contextmanager
def _mapped(path: Path, size: int = 0) -> Iterator[mmap.mmap]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ) as data:
        yield data


def _folder_of(rollout: str) -> Path:
    return next((folder for folder in Path(rollout).parents if folder.name == "sessions"), Path(rollout).parent)


def _parts(rollout: str) -> Iterator[tuple[Path, int]]:
    """Newest first, each with how much of it counts, or 0 for all. A fork's file names the one that it goes on from."""
    path: Path | None = Path(rollout)
    size = 0
    while path:
        yield path, size
        if not (base := next(transcript.forwards(path), {}).get("payload", {}).get("history_base")):
            return
        path, size = next(_folder_of(rollout).rglob(f"*{base['thread_id']}.jsonl"), None), base["end_byte_offset"]


def read_last_turn(rollout: str, before: float = math.inf) -> LastTurn:
    """Reads from the end, so that a long history costs no more than a short one."""
    try:
        applied, context, moved_to = None, Json(), None
        for path, size in _parts(rollout):
            with _mapped(path, size) as data:
                at, context = _last_record(data, "turn_context", 0, before)
                applied = applied or _last_record(data, "thread_settings_applied", at, before)[1].get("thread_settings")
            if context:
                break
            # A fork that has had no turn of its own may be in another directory than its original.
            first = next(transcript.forwards(path), {}).get("payload", {})
            moved_to = moved_to or (first["cwd"] if first.get("forked_from_id") else None)
        permissions, directory = Permissions.parse(context), moved_to or context["cwd"]
        if not applied:
            return LastTurn(directory, permissions, permissions.denied)
        return LastTurn(directory, permissions.narrowed_by(applied), denied_by(applied["permission_profile"]))
    except (OSError, ValueError, LookupError, TypeError):
        message = "The session's file does not show what it was allowed to do. Run one turn of it in a terminal."
        raise Blocked(Cause.PERMISSIONS, message) from None


def _last_record(data: mmap.mmap, kind: str, start: int, before: float) -> tuple[int, Json]:
    end = data.rfind(b"\n")  # a line after the last line end is still being written
    while (found := data.rfind(f'"type":"{kind}"'.encode(), start, max(end, 0))) >= 0:
        end = data.rfind(b"\n", 0, found) + 1
        try:
            record = json.loads(data[end : data.find(b"\n", found)])
        except ValueError:  # cut short by a crash
            continue
        # The same bytes can stand deep inside a tool's output.
        is_one = kind in (record["type"], record["payload"].get("type"))
        if is_one and datetime.fromisoformat(record["timestamp"]).timestamp() <= before:
            return found, record["payload"]
    return 0, {}


def recent(rollout: str, count: int) -> list[PastTurn]:
    records = (record for path, size in _parts(rollout) for record in transcript.backwards(path, size))
    events = (record for record in records if record.get("type") == "event_msg")
    return turns_in(_said(events), count)


def _said(newest_first: Iterable[Json]) -> Iterator[HistoryMessage]:
    """A turn's prompt is its first message. Later ones only steered it, and a `!` command's turn has none."""
    prompt, end, commentary, undone = None, None, list[str](), 0
    for record in newest_first:
        event, at = record["payload"], transcript.time_of(record)
        item = event["item"] if event["type"] == "item_completed" else {}
        if event["type"] in ("task_complete", "turn_aborted"):
            end = HistoryMessage(event.get("last_agent_message") or "", at, ends_turn=True)
        elif event["type"] == "thread_rolled_back":  # in an older session's file, as is the next
            undone += event["num_turns"]
        elif event["type"] == "user_message":
            prompt = event["message"]
        elif item.get("type") == "UserMessage":
            prompt = transcript.text_of(item)
        elif item.get("type") == "AgentMessage" and item.get("phase") == "commentary":
            commentary.insert(0, "".join(part.get("text", "") for part in item["content"]))
        elif event["type"] == "task_started":
            if prompt is None:
                yield HistoryMessage("", at, is_unprompted=True)
            elif undone:
                undone -= 1
            else:
                if end:
                    earlier = [text for text in commentary if text != end.text]
                    yield replace(end, text=answer_with_commentary(earlier, end.text))
                yield HistoryMessage(prompt, at, event.get("turn_id") or record["timestamp"])
            prompt, end, commentary = None, None, []


def calls_in(rollout: str, turn_id: str) -> dict[str, str]:
    """Return the tools that a turn called, by each call's id. A call that a kill cut short is in no other record."""
    if (start := transcript.first_line_with(Path(rollout), turn_id)) is None:
        return {}
    calls = {}
    for record in transcript.forwards(Path(rollout), start):
        item = record.get("payload", {})
        if item.get("type") == "task_started" and item.get("turn_id") != turn_id:
            break
        if item.get("type") in ("function_call", "custom_tool_call") and item["name"] not in _CHANGE_NOTHING:
            calls[item["call_id"]] = item["name"]
            with contextlib.suppress(ValueError, LookupError, TypeError):
                calls[item["call_id"]] = json.loads(item["arguments"])["cmd"]
    return calls


def ever_held(rollout: str, thread: str, tag: str) -> bool:
    """A turn that was reverted leaves the history, but stays in the session's earlier file."""
    try:
        for path in _folder_of(rollout).rglob(f"*{thread}*"):
            with _mapped(path) as data:
                if data.find(tag.encode()) >= 0:
                    return True
    except (OSError, ValueError):
        return True  # what cannot be read proves nothing
    return False
