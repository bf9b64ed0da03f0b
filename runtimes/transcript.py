"""Reading a session that is kept as lines of JSON, each entry naming the one before it."""

import contextlib
import json
import mmap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from runtimes.base import MARK_START, Blocked, Cause
from runtimes.process import Json


@contextlib.contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap]:
    try:
        with path.open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", "it is empty")
        raise Blocked(Cause.SESSION, f"The session's file cannot be read: {why}. Attach another session.") from None
    with data:
        yield data


def _parsed(lines: Iterable[bytes]) -> Iterator[Json]:
    for line in lines:
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError):  # cut short by a crash, or still being written
            continue
        if isinstance(entry, dict):
            yield entry


def forwards(path: Path, start: int = 0) -> Iterator[Json]:
    with _mapped(path) as data:
        data.seek(min(start, len(data)))
        yield from _parsed(iter(data.readline, b""))


def backwards(path: Path, size: int = 0) -> Iterator[Json]:
    """So that a long history costs no more than a short one."""
    with _mapped(path) as data:
        end = min(size or len(data), len(data))
        while end > 0:
            start = data.rfind(b"\n", 0, end - 1) + 1
            yield from _parsed([data[start:end]])
            end = start


def first_line_with(path: Path, text: str) -> int | None:
    with _mapped(path) as data:
        found = data.find(text.encode())
        return data.rfind(b"\n", 0, found) + 1 if found >= 0 else None


def time_of(entry: Json) -> float:
    return datetime.fromisoformat(entry["timestamp"]).timestamp() if "timestamp" in entry else 0


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n\n".join(block["text"] for block in content if block.get("type") == "text")


@dataclass(frozen=True, slots=True)
class Link:
    id: str
    parent: str | None
    prompt: str | None  # None unless a person wrote it


def turns_left_out(newest_first: Iterable[Link], own_mark: str) -> int:
    """How many turns, from chat's previous one on, are missing from the history of the turn with this mark."""
    later = earlier = 0
    reached, wanted = False, None
    for link in newest_first:
        if not reached:
            reached, wanted = own_mark in (link.prompt or ""), link.parent
            later += link.prompt is not None and not reached
            continue
        if link.id == wanted:
            wanted = link.parent
        else:
            earlier += link.prompt is not None
        if MARK_START in (link.prompt or ""):
            return later + earlier
    return later if reached else 0  # what branched before chat's first turn was the user's own doing
