"""A long turn's one progress message. It may lag, and never delays a turn or a reply."""

import asyncio
from dataclasses import dataclass, replace

import structlog
from sqlmodel import col, select

from platforms.base import (
    BadCredentials,
    EditsPosts,
    FindsPosts,
    Notation,
    Outgoing,
    Part,
    Place,
    Platform,
    PlatformError,
    RateLimited,
    Unreachable,
)
from relay.common.redact import note_for
from relay.common.text import count, duration, tokens
from relay.hub import outbox
from relay.hub.core import clocks, notices, turn_log
from relay.hub.queue import approvals
from relay.store.database import Store, Topic, Transaction
from relay.store.tables import State, Turn, Verbosity

log = structlog.get_logger()

_STEPS_IN_FULL, _MOST_TASKS, _LINE_CHARS, _WORDS_CHARS = 6, 7, 90, 250  # together they fit in any platform's post
_BOXES = {"completed": "☑", "in_progress": "▶"}
_ENDINGS = {State.COMPLETED: "Worked for", State.FAILED: "Failed after"}


def _summary(turn: Turn) -> str:
    parts = [
        f"{_ENDINGS.get(turn.ended_as or State.FAILED, 'Stopped after')} {duration(turn.updated_at - turn.started_at)}"
    ]
    if turn.all_files_counted:
        parts.append(f"{count(turn.files_changed, 'file')} changed")
    elif turn.files_changed:
        parts.append(f"at least {count(turn.files_changed, 'file')} changed")
    if turn.input_tokens is not None:
        parts.append(f"{tokens(turn.input_tokens + (turn.output_tokens or 0))} tokens")
    return " · ".join(parts)


def _line(text: str, length: int = _LINE_CHARS) -> str:
    return notices.short_code(text, length, "…")


def _plan(turn: Turn) -> str:
    first = max(min(sum(status == "completed" for _, status in turn.plan) - 1, len(turn.plan) - _MOST_TASKS), 0)
    return "\n".join(f"- {_BOXES.get(status, '☐')} {_line(text)}" for text, status in turn.plan[first:][:_MOST_TASKS])


def _under_way(tx: Transaction, turn: Turn, notation: Notation) -> str:
    command = turn.command
    waiting = any(request.command_id == command.id for request in approvals.open_in(tx, command.channel))
    heading = f"**{'Waiting for approval' if waiting else 'Working'}** · {duration(turn.updated_at - turn.started_at)}"
    steps = turn_log.steps_of(tx, turn, _STEPS_IN_FULL if command.binding.verbosity is Verbosity.FULL else 1)
    said = " ".join(turn.words.split())
    latest = said and f"> {_line('…' * (len(said) > _WORDS_CHARS) + said[-_WORDS_CHARS:], _WORDS_CHARS + 1)}"
    text = notices.paragraphs(
        heading,
        _plan(turn),
        "\n".join(f"- Step {step.number}: {_line(step.text)}" for step in steps),
        turn.words if notation.streams else latest,
    )
    return notices.paragraphs(text, note_for(text))


@dataclass(frozen=True, slots=True)
class _Change:
    turn: int
    post: Outgoing
    message_id: str | None
    unclear: bool  # an earlier attempt may have posted it
    ended: bool
    as_of: float


def _next_change(tx: Transaction, platform: str, notation: Notation) -> _Change | None:
    for turn in tx.exec(select(Turn).where(col(Turn.due).is_not(None)).order_by(col(Turn.due))).all():
        command = turn.command
        if not command.channel.startswith(f"{platform}:"):
            continue
        text = _summary(turn) if turn.ended_as else _under_way(tx, turn, notation)
        if text == turn.shown or not outbox.real_thread(command.thread):
            turn.due = None
            continue
        stop = () if turn.ended_as else (notices.button("Stop", "interrupt", command),)
        place = Place(command.channel, command.thread)
        post = Outgoing(f"progress-{turn.tag}", place, outbox.label_of(command), Part(text), turn.started_at, stop)
        change = _Change(turn.id, post, turn.message_id, turn.attempted, bool(turn.ended_as), turn.updated_at)
        turn.attempted, turn.due = True, tx.now  # behind the others, and still due should the relay die now
        return change
    return None


def _record(tx: Transaction, change: _Change, message_id: str | None) -> None:
    turn = tx.get_one(Turn, change.turn)
    turn.message_id, turn.shown = message_id, change.post.part.text
    if turn.updated_at == change.as_of:
        turn.due = None


class ProgressMessages:
    def __init__(self, store: Store, name: str, platform: Platform, notation: Notation) -> None:
        self._store, self._name, self._platform, self._notation = store, name, platform, notation
        self._changed = store.watch(Topic.PROGRESS)

    async def run(self) -> None:
        while True:
            self._changed.clear()
            if not (change := await self._store.run(_next_change, self._name, self._notation)):
                await self._changed.wait()
                continue
            pause = self._notation.seconds_between_edits
            try:
                await self._store.run(_record, change, await self._show(change))
            except (RateLimited, Unreachable, BadCredentials) as error:
                pause = max(pause, getattr(error, "retry_after", 3))
            except PlatformError as error:
                log.warning("a progress message was dropped", channel=change.post.place.channel, error=str(error))
                await self._store.run(_record, change, change.message_id)
            await asyncio.sleep(pause)

    async def _show(self, change: _Change) -> str | None:
        if not isinstance(self._platform, EditsPosts):
            return None
        message_id = change.message_id
        if not message_id and change.unclear and isinstance(self._platform, FindsPosts):
            sought = replace(change.post, created_at=clocks.by_its_clock(self._platform, change.post.created_at))
            message_id = await self._platform.find(sought)
        if message_id:
            await self._platform.edit(message_id, change.post)
            return message_id
        return None if change.ended else await self._platform.post(change.post)
