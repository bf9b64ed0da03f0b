"""Tell whether a terminal is running a turn in an OpenCode session.

An idle terminal is harmless, because all processes share one history.
"""

import asyncio
import contextlib
from collections.abc import Sequence

import psutil

from runtimes.acp.opencode import options
from runtimes.acp.opencode.history import History
from runtimes.acp.opencode.records import Message, ReplyInfo, ToolPart
from runtimes.base import MARK_START, Blocked, Cause, Terminal
from runtimes.restrictions import terminals_named


def _has_terminal_since(time: float) -> bool:
    for process in terminals_named("opencode"):
        with contextlib.suppress(psutil.Error):
            if process.create_time() <= time + 1:
                return True
    return False


async def note_options(history: History, *, is_attaching: bool = False) -> str:
    """Record what restricts the session's terminal, if it has one. Return a remark for the person attaching it."""
    if not await asyncio.to_thread(any, terminals_named("opencode")):
        return ""
    typed = await history.from_last(lambda prompt: MARK_START not in prompt.text)
    typed_at = typed[0].created_at if typed else 0
    seen = await asyncio.to_thread(options.of_terminal, history.session, history.directory, typed_at)
    return "" if seen is None else options.RESTRICTIONS.note(history.session, seen, is_attaching=is_attaching)


def _is_open_ended(last: Message) -> bool:
    """Return whether a turn with this last message has not ended."""
    if not isinstance(last.info, ReplyInfo) or not last.info.time.completed:
        return True
    was_refused = any(isinstance(part, ToolPart) and part.state.status == "error" for part in last.parts)
    return last.info.finish == "tool-calls" and not (was_refused or last.info.error)


async def check_free(last_turn: Sequence[Message]) -> None:
    """Raise `Blocked` if a terminal is running a turn in the session.

    A crash leaves a turn without an end too, so there must also be a terminal old enough to have started it.
    """
    if not last_turn or MARK_START in last_turn[0].text or not _is_open_ended(last_turn[-1]):
        return
    if await asyncio.to_thread(_has_terminal_since, last_turn[0].created_at):
        message = (
            "The session has a turn open in another program, such as a terminal. Let it finish, or quit it there. "
            "To share OpenCode's terminals with chat, run `relay plugin install opencode` and start them again."
        )
        raise Blocked(Cause.BUSY, message, Terminal())
