"""The SQLite file in which a bridge keeps the reports and files that it has not yet delivered to its hub.

A newer release must be able to read an older one's journal, so keep the columns and the values of `Priority`.
"""

import sqlite3
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import Literal

from relay.common import open_databases
from relay.errors import RelayError
from relay.protocol import http
from relay.protocol.messages import Afterwards, Asked, Created, FileRef, Lease, Outcome, Report, Withdrawn, Working
from runtimes.base import Finished

_MAX_BYTES = 64 * 2**20
_MAX_ANSWER_CHARS = 1_000_000  # This many fit in one call, however they are escaped.
# A row is either a report, with its lease's `session` and `fence`, or a file. `worth` holds its `Priority`.
_SCHEMA = """
    PRAGMA auto_vacuum=FULL;
    PRAGMA journal_mode=WAL;
    PRAGMA synchronous=NORMAL;
    CREATE TABLE IF NOT EXISTS entry (
        id INTEGER PRIMARY KEY AUTOINCREMENT, worth INTEGER, session INTEGER, fence INTEGER, file TEXT, body BLOB
    )
"""


class Priority(IntEnum):
    """What a full journal drops first: the lowest priority. It never drops a result."""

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


def _shorten_answer(result: Finished) -> Finished:
    if len(result.answer) <= _MAX_ANSWER_CHARS:
        return result
    return replace(result, answer=f"{result.answer[:_MAX_ANSWER_CHARS]}\n\n(Cut here. The session has all of it.)")


def _encode_to_fit(report: Report) -> bytes:
    """Encode a report. If it is too big for one call to the hub, shorten its answer and leave out its steps."""
    body = http.encode(report)
    if len(body) <= http.MAX_CALL_BYTES:
        return body
    event = report.event
    if isinstance(event, Finished):
        event = _shorten_answer(event)
    elif isinstance(event, Afterwards) and isinstance(event.event, Finished):
        event = replace(event, event=_shorten_answer(event.event))
    activity = replace(report.activity, steps=(), calls=(), step_results=()) if report.activity else None
    return http.encode(replace(report, event=event, activity=activity))


def _merge_progress(earlier: Report, later: Report) -> Report | None:
    """Combine two progress reports of one turn. Return None if the two are anything else."""
    are_progress = isinstance(earlier.event, Working) and isinstance(later.event, Working)
    if not (are_progress and earlier.lease == later.lease and earlier.activity and later.activity):
        return None
    old, new = earlier.activity, later.activity
    if old.earlier_steps + len(old.steps) != new.earlier_steps:  # Steps were dropped.
        return None
    new = replace(new, calls=old.calls + new.calls, step_results=old.step_results + new.step_results)
    return replace(later, activity=replace(new, earlier_steps=old.earlier_steps, steps=old.steps + new.steps))


class Journal:
    """A queue on disk for each session's reports, with a limit on the total size.

    A power cut may lose the last entries. The agent's history then decides what happened, as after any crash.
    """

    def __init__(self, path: Path, max_bytes: int = _MAX_BYTES) -> None:
        self._max_bytes = max_bytes
        try:
            open_databases.add(path)
            self._database = sqlite3.connect(path, isolation_level=None)
            self._database.executescript(_SCHEMA)
        except sqlite3.Error as error:
            raise RelayError(f"Cannot use the journal {path}: {error}. Free some space, or move it away.") from None

    def close(self) -> None:
        self._database.close()

    def add(self, report: Report) -> None:
        """Append a report. Consecutive progress reports are merged, so that a result never waits behind many."""
        latest = self._first_entry(report.lease.session, order="DESC")
        if latest and (merged := _merge_progress(latest.report, report)):
            report = merged
            self.remove(latest)
        row = (_priority_of(report), report.lease.session, report.lease.fence, _encode_to_fit(report))
        self._database.execute("INSERT INTO entry (worth, session, fence, body) VALUES (?, ?, ?, ?)", row)
        self._drop_excess()

    def earliest(self, session: int) -> Entry | None:
        """Return the session's oldest report. It stays in the journal until it is removed."""
        return self._first_entry(session, order="ASC")

    def remove(self, entry: Entry) -> None:
        self._database.execute("DELETE FROM entry WHERE id = ?", [entry.id])

    def leases(self) -> list[Lease]:
        """Return the leases that have a report in the journal."""
        rows = self._database.execute("SELECT DISTINCT session, fence FROM entry WHERE file IS NULL")
        return [Lease(session, fence) for session, fence in rows]

    def add_file(self, file: FileRef, data: bytes) -> None:
        self._database.execute("INSERT INTO entry (worth, file, body) VALUES (?, ?, ?)", (Priority.FILE, file.id, data))
        self._drop_excess()

    def file(self, file: FileRef) -> bytes | None:
        """Return a file's data, or None if the journal does not have it."""
        row = self._database.execute("SELECT body FROM entry WHERE file = ?", [file.id]).fetchone()
        return row[0] if row else None

    def remove_file(self, file: FileRef) -> None:
        self._database.execute("DELETE FROM entry WHERE file = ?", [file.id])

    def remove_files(self) -> None:
        self._database.execute("DELETE FROM entry WHERE file IS NOT NULL")

    def _first_entry(self, session: int, order: Literal["ASC", "DESC"]) -> Entry | None:
        query = f"SELECT id, body FROM entry WHERE session = ? ORDER BY id {order} LIMIT 1"
        row = self._database.execute(query, [session]).fetchone()
        if not row:
            return None
        entry_id, body = row
        return Entry(entry_id, http.decode(Report, body))

    def _drop_excess(self) -> None:
        """Delete entries until the journal is within its limit: the lowest priority first, and then the oldest."""
        rows = self._database.execute("SELECT id, worth, length(body) FROM entry ORDER BY worth, id").fetchall()
        excess = sum(size for _, _, size in rows) - self._max_bytes
        for entry_id, priority, size in rows:
            if excess <= 0 or priority == Priority.RESULT:
                break
            self._database.execute("DELETE FROM entry WHERE id = ?", [entry_id])
            excess -= size
