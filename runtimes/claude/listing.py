"""List Claude Code's sessions. The SDK is slow to import, so it is used only for files that have changed."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING

from runtimes.base import Blocked, ListedSession
from runtimes.claude.history import SessionFile, config_folder
from runtimes.file_index import FileIndex

if TYPE_CHECKING:
    from claude_agent_sdk import SDKSessionInfo

_MOST_READ_ONE_BY_ONE = 50  # The SDK looks for each session in every project's folder.


def list_sessions() -> list[ListedSession]:
    """Return the sessions, newest first. This blocks."""
    index = FileIndex("claude", config_folder().glob("projects/*/*.jsonl"))
    oldest_first = sorted(index.modified_at, key=index.modified_at.__getitem__)
    newest = {file.stem: file for file in oldest_first}  # Two projects can each have a file of one session.
    copies = Counter(file.stem for file in oldest_first)
    to_read = [file for file in newest.values() if file not in index.rows]
    described = _describe(to_read, all_at_once=any(copies[file.stem] > 1 for file in to_read))
    index.update({file: _row_of(described.get(file.stem)) for file in to_read})
    sessions = [ListedSession(*row) for file in newest.values() if (row := index.rows[file])]
    return sorted(sessions, key=lambda session: session.updated_at, reverse=True)


def _describe(files: Sequence[Path], *, all_at_once: bool) -> "dict[str, SDKSessionInfo]":
    if not files:
        return {}
    import claude_agent_sdk as sdk

    if all_at_once or len(files) > _MOST_READ_ONE_BY_ONE:
        return {info.session_id: info for info in sdk.list_sessions()}
    return {file.stem: info for file in files if (info := sdk.get_session_info(file.stem))}


def _row_of(info: "SDKSessionInfo | None") -> tuple[object, ...] | None:
    if not (info and info.cwd):
        return None
    session = ListedSession(
        reference=info.session_id,
        directory=info.cwd,
        first_prompt=_first_prompt(info.session_id, info.first_prompt or info.summary),
        updated_at=info.last_modified / 1000,
        title=info.custom_title or "",
    )
    return astuple(session)


def _first_prompt(reference: str, listed: str) -> str:
    """Return a session's first prompt. One that the relay made begins with a note that no person wrote."""
    if not listed.startswith("<system-reminder>This session was started from chat"):
        return listed
    with contextlib.suppress(Blocked, OSError):
        return SessionFile.find(reference).first_prompt()
    return ""
