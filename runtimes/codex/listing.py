"""List Codex's sessions.

Codex keeps a database of them, which is quick to list. It repairs that database by scanning the sessions' files, which
is slow. So a scan is asked for only when the database does not account for a file.
"""

import asyncio
from collections.abc import Iterator, Mapping
from pathlib import Path

from runtimes.base import ListedSession
from runtimes.codex.home import codex_home
from runtimes.codex.records.responses import Thread, ThreadPage
from runtimes.codex.server import AppServer
from runtimes.file_index import FileIndex

_QUERY = {"sourceKinds": ["cli", "vscode", "exec", "appServer"], "modelProviders": [], "sortKey": "updated_at"}
_TOLERANCE_SECONDS = 60  # During a turn, the database lags behind the file.


async def list_sessions(server: AppServer) -> list[ListedSession]:
    """Return the sessions, newest first."""
    threads = await _threads(server, scans=False)
    index = await asyncio.to_thread(lambda: FileIndex("codex", _files_unaccounted_for(threads)))
    # A row says whether a scan lists the file. One that is never listed, such as a sub-agent's, needs no other scan.
    in_database = _times_by_file_name(threads)
    if index.changed or any(is_listed and file.name not in in_database for file, is_listed in index.rows.items()):
        threads |= await _threads(server, scans=True)
    listed = _times_by_file_name(threads)
    await asyncio.to_thread(index.update, {file: file.name in listed for file in index.changed})
    sessions = [
        ListedSession(thread.id, thread.cwd, thread.preview, thread.updated_at, title=thread.name or "")
        for thread in threads.values()
    ]
    # Ids begin with the time of creation, so they settle a tie.
    return sorted(sessions, key=lambda session: (session.updated_at, session.reference), reverse=True)


async def _threads(server: AppServer, *, scans: bool) -> dict[str, Thread]:
    threads: dict[str, Thread] = {}
    cursor = None
    while True:
        query = {**_QUERY, "useStateDbOnly": not scans, "limit": 100, "cursor": cursor}
        page = await server.fetch("thread/list", ThreadPage, **query)
        threads |= {thread.id: thread for thread in page.data}
        cursor = page.next_cursor
        if not cursor:
            return threads


def _times_by_file_name(threads: Mapping[str, Thread]) -> dict[str, float]:
    return {thread.path.rpartition("/")[2]: thread.updated_at for thread in threads.values() if thread.path}


def _files_unaccounted_for(threads: Mapping[str, Thread]) -> Iterator[Path]:
    """Yield the session files that are not listed, or are newer than the listing says."""
    listed_at = _times_by_file_name(threads)
    for file in codex_home().glob("sessions/*/*/*/rollout-*"):
        try:
            is_unaccounted_for = file.stat().st_mtime > listed_at.get(file.name, 0) + _TOLERANCE_SECONDS
        except OSError:
            continue
        if is_unaccounted_for:
            yield file
