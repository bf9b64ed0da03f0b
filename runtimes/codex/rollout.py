"""Read a session's own file, for what the app-server does not tell."""

import contextlib
import json
import math
import mmap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from runtimes import transcript
from runtimes.base import Blocked, Cause, PastTurn
from runtimes.codex.permissions import Permissions, denied_by
from runtimes.codex.records import rollout as records
from runtimes.past import HistoryMessage, turns_in
from runtimes.records import Malformed
from runtimes.turns import answer_with_commentary

_HARMLESS_TOOLS = ("update_plan", "request_user_input", "request_permissions")


@dataclass(frozen=True, slots=True)
class LastTurn:
    """Where a session's last turn ran, and what it was allowed to do."""

    directory: str
    permissions: Permissions  # narrowed by any later settings
    denied_now: frozenset[str]  # the paths that the latest settings hide, whether or not a turn has used them
    applied: records.SettingsApplied | None = None  # the settings that were last changed after the turn


@contextlib.contextmanager
def _memory_map(path: Path, size: int = 0) -> Iterator[mmap.mmap]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ) as data:
        yield data


def _sessions_folder(rollout: str) -> Path:
    return next((folder for folder in Path(rollout).parents if folder.name == "sessions"), Path(rollout).parent)


def _meta_of(path: Path) -> records.SessionMeta | None:
    first = records.parse_entry(next(transcript.forwards(path), {}))
    return first if isinstance(first, records.SessionMeta) else None


def _files(rollout: str) -> Iterator[tuple[Path, int]]:
    """Yield the session's files, newest first, each with the number of bytes that count, or 0 for all.

    A fork's file names the file that it continues.
    """
    path: Path | None = Path(rollout)
    size = 0
    while path:
        yield path, size
        meta = _meta_of(path)
        if not (meta and meta.history_base):
            return
        path = next(_sessions_folder(rollout).rglob(f"*{meta.history_base.thread_id}.jsonl"), None)
        size = meta.history_base.end_byte_offset


def read_last_turn(rollout: str, before: float = math.inf) -> LastTurn:
    """Return the settings of the last turn before the given time. Raise `Blocked` if the file does not show them."""
    # mmap raises ValueError for an empty file.
    with contextlib.suppress(OSError, ValueError, Malformed):
        if last := _find_last_turn(rollout, before):
            return last
    message = "The session's file does not show what it was allowed to do. Run one turn of it in a terminal."
    raise Blocked(Cause.PERMISSIONS, message)


def _find_last_turn(rollout: str, before: float) -> LastTurn | None:
    applied, moved_to = None, None
    for path, size in _files(rollout):
        with _memory_map(path, size) as data:
            offset, context = _last_entry(data, "turn_context", 0, before)
            if applied is None:
                _, applied = _last_entry(data, "thread_settings_applied", offset, before)
        if isinstance(context, records.TurnContext):
            permissions, directory = Permissions.from_settings(context), moved_to or context.cwd
            if not isinstance(applied, records.SettingsApplied):
                return LastTurn(directory, permissions, permissions.denied)
            settings = applied.thread_settings
            denied_now = denied_by(settings.permission_profile)
            return LastTurn(directory, permissions.narrowed_by(settings), denied_now, applied)
        # A fork that has had no turn of its own may be in another directory than its original.
        meta = _meta_of(path)
        if not moved_to and meta and meta.forked_from_id:
            moved_to = meta.cwd
    return None


def _last_entry(data: mmap.mmap, kind: str, start: int, before: float) -> tuple[int, records.Entry | None]:
    """Return the offset and the record of the last entry of a kind, between the offset `start` and the time `before`.

    The search runs from the end, so that a long history costs no more than a short one.
    """
    end = data.rfind(b"\n")  # a line after the last line end is still being written
    while (offset := data.rfind(f'"type":"{kind}"'.encode(), start, max(end, 0))) >= 0:
        end = data.rfind(b"\n", 0, offset) + 1
        try:
            line = json.loads(data[end : data.find(b"\n", offset)])
        except ValueError:  # a crash cut the line short
            continue
        # The same bytes can appear deep inside a tool's output.
        if isinstance(line, dict) and records.kind_of(line) == kind:
            entry = records.parse_entry(line)
            if entry and entry.at <= before:
                return offset, entry
    return 0, None


def recent(rollout: str, count: int) -> list[PastTurn]:
    """Return the session's last turns, oldest first."""
    return turns_in(_messages(_events_newest_first(rollout)), count)


def _events_newest_first(rollout: str) -> Iterator[records.Entry | None]:
    for path, size in _files(rollout):
        for line in transcript.backwards(path, size):
            if line.get("type") == "event_msg":
                yield records.parse_entry(line)


def _messages(newest_first: Iterable[records.Entry | None]) -> Iterator[HistoryMessage]:
    """Yield each turn's answer and prompt.

    A turn's prompt is its first message. Later ones only steered it, and the turn of a `!` command has none.
    """
    prompt, end, undone = None, None, 0
    commentary: list[str] = []
    for event in newest_first:
        match event:
            case records.TaskEnded():
                end = HistoryMessage(event.last_agent_message or "", event.at, ends_turn=True)
            case records.RolledBack():
                undone += event.num_turns
            case records.LegacyPrompt():
                prompt = event.message
            case records.ItemCompleted(item=records.StoredMessage(type="UserMessage") as message):
                prompt = "\n\n".join(part.text for part in message.content if part.type == "text")
            case records.ItemCompleted(item=records.StoredMessage(phase="commentary") as message):
                commentary.insert(0, "".join(part.text for part in message.content))
            case records.TaskStarted():
                if prompt is None:
                    yield HistoryMessage("", event.at, is_unprompted=True)
                elif undone:
                    undone -= 1
                else:
                    if end:
                        earlier = [text for text in commentary if text != end.text]
                        yield replace(end, text=answer_with_commentary(earlier, end.text))
                    yield HistoryMessage(prompt, event.at, prompt_id=event.turn_id or event.written_time)
                prompt, end, commentary = None, None, []


def calls_in(rollout: str, turn_id: str) -> dict[str, str]:
    """Return the tools that a turn called, by each call's id. A call that a kill cut short is in no other record."""
    start = transcript.first_line_with(Path(rollout), turn_id)
    if start is None:
        return {}
    calls = {}
    for entry in map(records.parse_entry, transcript.forwards(Path(rollout), start)):
        if isinstance(entry, records.TaskStarted) and entry.turn_id != turn_id:
            break
        if isinstance(entry, records.FunctionCall) and entry.name not in _HARMLESS_TOOLS:
            calls[entry.call_id] = entry.command or entry.name
    return calls


def ever_had_tag(rollout: str, thread: str, tag: str) -> bool:
    """Return whether any of the session's files has the tag. A reverted turn remains only in an earlier file."""
    try:
        for path in _sessions_folder(rollout).rglob(f"*{thread}*"):
            with _memory_map(path) as data:
                if data.find(tag.encode()) >= 0:
                    return True
    except (OSError, ValueError):
        return True  # a file that cannot be read proves nothing
    return False
