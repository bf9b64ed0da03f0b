"""Put the messages of a session's history together into turns."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from runtimes.base import MARK_START, PastTurn
from runtimes.turns import answer_of

WATCHED_TURNS = 10
_POLL_SECONDS = 1


@dataclass(frozen=True, slots=True)
class HistoryMessage:
    """One message from a session's history, in a form that is the same for every agent."""

    text: str
    at: float
    prompt_id: str = ""  # empty for the agent's own messages
    ends_turn: bool = False
    is_unprompted: bool = False  # it starts work that no prompt asked for, such as a `!` command


def _is_steering(prompt: str) -> bool:
    """Return whether chat added this text to a running turn. A prompt that starts a turn names its sender."""
    return prompt.startswith(MARK_START) and "] From " not in prompt[:40]


def turns_in(newest_first: Iterable[HistoryMessage], count: int) -> list[PastTurn]:
    """Return the last `count` turns, oldest first."""
    turns: list[PastTurn] = []
    replies: list[HistoryMessage] = []
    has_successor = False  # a turn that something else has followed is over
    for message in newest_first:
        if message.is_unprompted:
            replies, has_successor = [], True
        elif not message.prompt_id:
            replies.append(message)
        elif not _is_steering(message.text):
            last = replies[0] if replies else message
            answer = answer_of([reply.text for reply in reversed(replies)])
            ended_at = last.at if has_successor or last.ends_turn else None
            turns.append(PastTurn(message.prompt_id, message.text, answer, started_at=message.at, ended_at=ended_at))
            replies, has_successor = [], True
            if len(turns) == count:
                break
    return turns[::-1]


def running_in_terminal(turns: list[PastTurn]) -> PastTurn | None:
    """Return the last turn if it is still running and was typed in a terminal."""
    if turns and turns[-1].ended_at is None and not turns[-1].is_from_chat:
        return turns[-1]
    return None


async def follow(file: Path, read: Callable[[int], list[PastTurn]]) -> AsyncIterator[list[PastTurn]]:
    """Yield the latest turns every second, while the file exists. The file is read only when its size has changed."""
    last_size = -1
    turns: list[PastTurn] = []
    while file.exists():
        size = file.stat().st_size
        if size != last_size:
            last_size = size
            turns = await asyncio.to_thread(read, WATCHED_TURNS)
        yield turns
        await asyncio.sleep(_POLL_SECONDS)
