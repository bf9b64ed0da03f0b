"""Keeps one progress message up to date for each long turn. It may lag, and never delays a turn or a reply.

A platform that cannot edit gets no progress message, since the message would say "Working" for ever.
"""

import asyncio
from dataclasses import dataclass, replace

import structlog
from sqlmodel import col, select

from platforms.base import (
    BadCredentials,
    EditsPosts,
    FindsPosts,
    Notation,
    NotSent,
    Outgoing,
    Part,
    Place,
    Platform,
    PlatformError,
    RateLimited,
    Unreachable,
)
from relay.common.redact import note_for
from relay.common.text import duration
from relay.config.addresses import platform_of
from relay.hub import outbox
from relay.hub.bindings import turn_states
from relay.hub.core import buttons, clocks, notices, turn_log
from relay.hub.core.hints import Hints
from relay.hub.features.review import summaries
from relay.store.database import Store, Topic, Transaction
from relay.store.tables import Command, Step, Turn, Verbosity

log = structlog.get_logger()

# With these limits a progress message fits in one post on any platform.
_STEPS_IN_FULL = 6
_MOST_TASKS = 7
_LINE_CHARS = 90
_WORDS_CHARS = 250

_BOXES = {"completed": "☑", "in_progress": "▶"}
_RETRY_SECONDS = 3
_HINTS = Hints(summaries.HINTED_CONTROLS)


def _line(text: str, length: int = _LINE_CHARS) -> str:
    return notices.short_code(text, length, "…")


def _step(step: Step, turn: Turn) -> str:
    line = f"- Step {step.number}: {_line(step.text)}"
    return f"{line} ({turn_log.outcome_of(step, turn)})" if step.failed else line


def _plan(turn: Turn) -> str:
    """Return the agent's plan as a checklist. A long plan is shown from its last completed task."""
    completed = sum(status == "completed" for _, status in turn.plan)
    first = max(min(completed - 1, len(turn.plan) - _MOST_TASKS), 0)
    shown = turn.plan[first : first + _MOST_TASKS]
    return "\n".join(f"- {_BOXES.get(status, '☐')} {_line(text)}" for text, status in shown)


def _latest_words(turn: Turn) -> str:
    """Return the end of what the agent is saying, as a quotation."""
    words = " ".join(turn.words.split())
    if len(words) > _WORDS_CHARS:
        words = "…" + words[-_WORDS_CHARS:]
    return f"> {_line(words, _WORDS_CHARS + 1)}" if words else ""


def _heading(tx: Transaction, command: Command) -> str:
    return f"**{turn_states.of(tx, command)}**"


def _progress(tx: Transaction, turn: Turn, notation: Notation) -> str:
    """Return the text of a running turn's progress message."""
    command = turn.command
    steps = turn_log.steps_of(tx, turn, _STEPS_IN_FULL if command.binding.verbosity is Verbosity.FULL else 1)
    text = notices.paragraphs(
        f"{_heading(tx, command)} · {duration(turn.updated_at - turn.started_at)}",
        _plan(turn),
        "\n".join(_step(step, turn) for step in steps),
        turn.words if notation.streams else _latest_words(turn),
    )
    return notices.paragraphs(text, note_for(text))


@dataclass(frozen=True, slots=True)
class _Change:
    """What one turn's progress message should show next."""

    turn_id: int
    post: Outgoing
    message_id: str | None
    was_attempted: bool  # an earlier attempt may have posted the message
    has_ended: bool
    as_of: float


def _next_change(tx: Transaction, platform: str, notation: Notation, *, can_edit: bool) -> _Change | None:
    """Return the platform's change that has waited longest, and note that it is being attempted."""
    for turn in tx.exec(select(Turn).where(col(Turn.due).is_not(None)).order_by(col(Turn.due))).all():
        command = turn.command
        if platform_of(command.channel) != platform:
            continue
        if turn.ended_as:
            summary = summaries.in_place_of_progress(tx, turn)
            text, offered = summary.text, summary.buttons
        else:
            text = _progress(tx, turn, notation)
            offered = () if command.interrupted_by else (buttons.for_command("Stop", "interrupt", command),)
        if not can_edit or text == turn.shown or not outbox.real_thread(command.thread):
            turn.due = None
            continue
        post = Outgoing(
            key=f"progress-{turn.tag}",
            place=Place(command.channel, command.thread),
            label=outbox.label_of(command),
            part=Part(text),
            created_at=turn.started_at,
            agent=command.binding.name,
            buttons=offered,
            answers=command.message_id,
            is_progress=True,
        )
        change = _Change(
            turn_id=turn.id,
            post=post,
            message_id=turn.message_id,
            was_attempted=turn.attempted,
            has_ended=bool(turn.ended_as),
            as_of=turn.updated_at,
        )
        turn.attempted = True
        turn.due = tx.now  # The turn goes behind the others, and is still due if the relay dies now.
        return change
    return None


def _refresh_headings(tx: Transaction, platform: str) -> bool:
    """Mark the progress messages that show the wrong state as due. Return whether any running turn has a message."""
    has_messages = False
    for command in turn_states.running_on(tx, platform):
        turn = turn_log.latest_of(tx, command)
        if turn and turn.message_id:
            has_messages = True
            if not turn.shown.startswith(_heading(tx, command)):
                turn_log.refresh_progress(tx, command)
    return has_messages


def _record_shown(tx: Transaction, change: _Change, message_id: str | None, *, was_dropped: bool = False) -> None:
    turn = tx.get_one(Turn, change.turn_id)
    turn.message_id = message_id
    if change.has_ended and (was_dropped or not message_id):  # The message was deleted, or never arrived.
        summaries.post(tx, turn)
    turn.shown = change.post.part.text
    if turn.updated_at == change.as_of:
        turn.due = None


def _record_not_sent(tx: Transaction, change: _Change) -> None:
    tx.get_one(Turn, change.turn_id).attempted = change.was_attempted


class ProgressMessages:
    """Posts and edits the progress messages of one platform, at the pace that its notation allows."""

    def __init__(self, store: Store, name: str, platform: Platform, notation: Notation) -> None:
        self._store = store
        self._name = name
        self._platform = platform
        self._notation = notation
        self._changed = store.watch(Topic.PROGRESS)
        self._has_shown = asyncio.Event()

    async def run(self) -> None:
        """Show each change as it becomes due, until cancelled."""
        can_edit = isinstance(self._platform, EditsPosts)
        while True:
            self._changed.clear()
            change = await self._store.run(_next_change, self._name, self._notation, can_edit=can_edit)
            if not change:
                await self._changed.wait()
                continue
            pause = self._notation.seconds_between_edits
            try:
                await self._store.run(_record_shown, change, await self._show(change))
                self._has_shown.set()
            except (RateLimited, Unreachable, BadCredentials) as error:
                pause = max(pause, error.retry_after if isinstance(error, RateLimited) else _RETRY_SECONDS)
                if isinstance(error, RateLimited | NotSent | BadCredentials):
                    await self._store.run(_record_not_sent, change)
            except PlatformError as error:
                log.warning("a progress message was dropped", channel=change.post.place.channel, error=str(error))
                await self._store.run(_record_shown, change, change.message_id, was_dropped=True)
            await asyncio.sleep(pause)

    async def follow_states(self) -> None:
        """Notice the changes that no report brings, such as a stop. While no message is up, this makes no query."""
        with self._store.watching_any(Topic.QUEUE, Topic.VIEWS) as changed:
            while True:
                changed.clear()
                self._has_shown.clear()
                if await self._store.run(_refresh_headings, self._name):
                    await asyncio.sleep(min(self._notation.seconds_between_edits, 1))
                    await changed.wait()
                else:
                    await self._has_shown.wait()

    async def _show(self, change: _Change) -> str | None:
        """Post or edit the progress message. Return its id, or None if the turn has none."""
        platform = self._platform
        assert isinstance(platform, EditsPosts)
        message_id = change.message_id
        if not message_id and change.was_attempted:
            if not isinstance(platform, FindsPosts):
                return None  # The message may exist, and progress is not worth the risk of a second one.
            created_at = clocks.by_its_clock(platform, change.post.created_at)
            message_id = await platform.find(replace(change.post, created_at=created_at))
        if message_id:
            post = change.post
            if change.has_ended:  # Until then the text has the agent's words, in which nothing is a hint.
                post = replace(post, part=Part(await _HINTS.as_typed(platform, post.place.channel, post.part.text)))
            await platform.edit(message_id, post)
            return message_id
        return None if change.has_ended else await platform.post(change.post)
