"""A session's latest turns, from its own history."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from runtimes.base import MARK_START, PastTurn
from runtimes.turns import answer_of

WATCHED_TURNS = 10
LOOK_SECONDS = 1


@dataclass(frozen=True, slots=True)
class Said:
    text: str
    at: float
    prompt_id: str = ""  # empty for what the agent said
    ends_turn: bool = False
    is_aside: bool = False  # it began something that no prompt asked for, such as the reply to a `!` command


def turns_in(newest_first: Iterable[Said], count: int) -> list[PastTurn]:
    turns: list[PastTurn] = []
    replies: list[Said] = []
    is_over = False  # something has followed it
    for said in newest_first:
        if said.is_aside:
            replies, is_over = [], True
        elif not said.prompt_id:
            replies.append(said)
        elif not said.text.startswith(MARK_START) or "] From " in said.text[:40]:  # else chat added it to a turn
            last = replies[0] if replies else said
            answer = answer_of([each.text for each in reversed(replies)])
            ended_at = last.at if is_over or last.ends_turn else None
            turns.append(PastTurn(said.prompt_id, said.text, answer, said.at, ended_at))
            replies, is_over = [], True
            if len(turns) == count:
                break
    return turns[::-1]


def running_at_the_desk(turns: list[PastTurn]) -> PastTurn | None:
    return next((turn for turn in turns[-1:] if turn.ended_at is None and MARK_START not in turn.prompt), None)


async def following(file: Path, read: Callable[[int], list[PastTurn]]) -> AsyncIterator[list[PastTurn]]:
    """Every second. The file is read only when it has changed."""
    size, turns = -1, list[PastTurn]()
    while file.exists():
        if size != (size := file.stat().st_size):
            turns = await asyncio.to_thread(read, WATCHED_TURNS)
        yield turns
        await asyncio.sleep(LOOK_SECONDS)
