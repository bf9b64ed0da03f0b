"""Read a session file that has one JSON object on each line. Each entry names the one before it."""

import contextlib
import json
import mmap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from runtimes.base import MARK_START, Blocked, Cause
from runtimes.records import Json


@contextlib.contextmanager
def _memory_map(path: Path) -> Iterator[mmap.mmap]:
    try:
        with path.open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", "it is empty")
        raise Blocked(Cause.SESSION, f"The session's file cannot be read: {reason}. Attach another session.") from None
    with data:
        yield data


def _parsed(lines: Iterable[bytes]) -> Iterator[Json]:
    for line in lines:
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError):  # a crash cut the line short, or it is still being written
            continue
        if isinstance(entry, dict):
            yield entry


def forwards(path: Path, start: int = 0) -> Iterator[Json]:
    """Yield the entries from the byte offset `start` to the end."""
    with _memory_map(path) as data:
        data.seek(min(start, len(data)))
        yield from _parsed(iter(data.readline, b""))


def backwards(path: Path, size: int = 0) -> Iterator[Json]:
    """Yield the entries newest first, so that a long history costs no more than a short one.

    If `size` is given, only that many bytes of the file count.
    """
    with _memory_map(path) as data:
        end = min(size or len(data), len(data))
        while end > 0:
            start = data.rfind(b"\n", 0, end - 1) + 1
            yield from _parsed([data[start:end]])
            end = start


def first_line_with(path: Path, text: str) -> int | None:
    """Return the byte offset of the first line that contains the text, or None."""
    with _memory_map(path) as data:
        position = data.find(text.encode())
        return data.rfind(b"\n", 0, position) + 1 if position >= 0 else None


@dataclass(frozen=True, slots=True)
class Link:
    """An entry's place in the session's tree of entries."""

    id: str
    parent: str | None
    prompt: str | None  # None unless a person wrote it


def turns_left_out(newest_first: Iterable[Link], own_mark: str) -> int:
    """Count the turns since chat's previous one that are missing from the history of the turn with this mark."""
    links = iter(newest_first)
    later = 0
    for link in links:
        if own_mark in (link.prompt or ""):
            ancestor = link.parent
            break
        if link.prompt is not None:
            later += 1
    else:
        return 0
    earlier = 0
    for link in links:
        if link.id == ancestor:
            ancestor = link.parent
        elif link.prompt is not None:
            earlier += 1
        if MARK_START in (link.prompt or ""):
            return later + earlier
    return later  # branches from before chat's first turn were the user's own doing
