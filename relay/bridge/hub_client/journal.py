"""What a bridge has yet to tell its hub, on disk."""

import sqlite3
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

from relay.common import open_databases
from relay.errors import RelayError
from relay.protocol import http
from relay.protocol.messages import (
    Activity,
    Afterwards,
    Asked,
    Created,
    FileRef,
    Lease,
    Outcome,
    Report,
    Withdrawn,
    Working,
)
from runtimes.base import Finished

MOST_BYTES = 64 * 2**20
_MOST_ANSWER_CHARS = 1_000_000  # which fits in a call, however it is escaped
_SCHEMA = """
    PRAGMA auto_vacuum=FULL;
    PRAGMA journal_mode=WAL;
    PRAGMA synchronous=NORMAL;
    CREATE TABLE IF NOT EXISTS entry (
        id INTEGER PRIMARY KEY AUTOINCREMENT, worth INTEGER, session INTEGER, fence INTEGER, file TEXT, body BLOB
    )
"""


class Priority(IntEnum):
    """At the bound the least goes first, and a result never."""

    PROGRESS = 0
    NOTICE = 1
    FILE = 2
    RESULT = 3


@dataclass(frozen=True, slots=True)
class Entry:
    id: int
    report: Report


def _priority_of(report: Report) -> Priority:
    if isinstance(report.event, Outcome | Created | Afterwards | Asked | Withdrawn):
        return Priority.RESULT
    return Priority.PROGRESS if isinstance(report.event, Working) else Priority.NOTICE


def _shortened(result: Finished) -> Finished:
    if len(result.answer) <= _MOST_ANSWER_CHARS:
        return result
    return replace(result, answer=f"{result.answer[:_MOST_ANSWER_CHARS]}\n\n(Cut here. The session has all of it.)")


def _encoded(report: Report) -> bytes:
    if len(body := http.encode(report)) <= http.MAX_CALL_BYTES:
        return body
    event = report.event
    if isinstance(event, Finished):
        event = _shortened(event)
    elif isinstance(event, Afterwards) and isinstance(event.event, Finished):
        event = replace(event, event=_shortened(event.event))
    return http.encode(replace(report, event=event, activity=report.activity and replace(report.activity, steps=())))


def _joined(earlier: Activity, later: Activity) -> Activity:
    if earlier.earlier_steps + len(earlier.steps) != later.earlier_steps:
        return later
    return replace(later, earlier_steps=earlier.earlier_steps, steps=earlier.steps + later.steps)


class Journal:
    """A power cut may lose its last entries. Then the agent's history decides, as after any crash."""

    def __init__(self, path: Path, most_bytes: int = MOST_BYTES) -> None:
        self._most_bytes = most_bytes
        try:
            open_databases.add(path)
            self._database = sqlite3.connect(path, isolation_level=None)
            self._database.executescript(_SCHEMA)
        except sqlite3.Error as error:
            raise RelayError(f"Cannot use the journal {path}: {error}. Free some space, or move it away.") from None

    def close(self) -> None:
        self._database.close()

    def add(self, report: Report) -> None:
        """Progress takes the place of the progress before it, so that a result is never far back."""
        lease, last = report.lease, self._one(report.lease.session, "DESC")
        is_more = last and last.report.lease == lease and last.report.event == report.event == Working()
        if last and is_more and last.report.activity and report.activity:
            report = replace(report, activity=_joined(last.report.activity, report.activity))
            self.remove(last)
        self._insert(_priority_of(report), lease.session, lease.fence, None, _encoded(report))

    def add_file(self, file: FileRef, data: bytes) -> None:
        self._insert(Priority.FILE, None, None, file.id, data)

    def _insert(self, *row: object) -> None:
        self._database.execute("INSERT INTO entry VALUES (NULL, ?, ?, ?, ?, ?)", row)
        sizes = self._database.execute("SELECT id, worth, length(body) FROM entry ORDER BY worth, id").fetchall()
        excess = sum(size for *_, size in sizes) - self._most_bytes
        for number, priority, size in sizes:
            if excess <= 0 or priority == Priority.RESULT:
                break
            self._database.execute("DELETE FROM entry WHERE id = ?", [number])
            excess -= size

    def _one(self, session: int, order: str) -> Entry | None:
        query = f"SELECT id, body FROM entry WHERE session = ? ORDER BY id {order} LIMIT 1"
        row = self._database.execute(query, [session]).fetchone()
        return Entry(row[0], http.decode(Report, row[1])) if row else None

    def earliest(self, session: int) -> Entry | None:
        return self._one(session, "ASC")

    def remove(self, entry: Entry) -> None:
        self._database.execute("DELETE FROM entry WHERE id = ?", [entry.id])

    def leases(self) -> list[Lease]:
        """Those with something to tell."""
        rows = self._database.execute("SELECT DISTINCT session, fence FROM entry WHERE file IS NULL")
        return [Lease(*row) for row in rows]

    def file(self, file: FileRef) -> bytes | None:
        row = self._database.execute("SELECT body FROM entry WHERE file = ?", [file.id]).fetchone()
        return row[0] if row else None

    def remove_file(self, file: FileRef) -> None:
        self._database.execute("DELETE FROM entry WHERE file = ?", [file.id])

    def remove_files(self) -> None:
        self._database.execute("DELETE FROM entry WHERE file IS NOT NULL")
