"""Telling whether a terminal is at work on an OpenCode session. An idle one is harmless: they share one history."""

import asyncio
import contextlib
from collections.abc import Sequence

import psutil

from runtimes.acp.opencode import options
from runtimes.acp.opencode.history import History, text_of
from runtimes.base import MARK_START, Blocked, Cause, Terminal
from runtimes.records import Json
from runtimes.restrictions import terminals_named


def _one_runs_since(time: float) -> bool:
    for process in terminals_named("opencode"):
        with contextlib.suppress(psutil.Error):
            if process.create_time() <= time + 1:
                return True
    return False


async def note_options(history: History, *, is_attaching: bool = False) -> str:
    """Record what restricts the session's terminal, if it has one. Returns a remark for whoever is attaching it."""
    if not await asyncio.to_thread(any, terminals_named("opencode")):
        return ""
    typed = await history.from_last(lambda prompt: MARK_START not in text_of(prompt))
    typed_at = typed[0]["info"]["time"]["created"] / 1000 if typed else 0
    seen = await asyncio.to_thread(options.of_terminal, history.session, history.directory, typed_at)
    return "" if seen is None else options.RESTRICTIONS.note(history.session, seen, is_attaching=is_attaching)


def _is_open_ended(last: Json) -> bool:
    if last["info"]["role"] == "user" or not last["info"]["time"].get("completed"):
        return True
    refused = any(part["type"] == "tool" and part["state"]["status"] == "error" for part in last["parts"])
    return last["info"].get("finish") == "tool-calls" and not (refused or last["info"].get("error"))


async def check_free(last_turn: Sequence[Json]) -> None:
    """A crash leaves a turn open-ended too, so there must be a process old enough to have begun it."""
    if not last_turn or MARK_START in text_of(last_turn[0]) or not _is_open_ended(last_turn[-1]):
        return
    if await asyncio.to_thread(_one_runs_since, last_turn[0]["info"]["time"]["created"] / 1000):
        message = "The session has a turn open in another program, such as a terminal. Let it finish, or quit it there."
        raise Blocked(Cause.BUSY, message, Terminal())
