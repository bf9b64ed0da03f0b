"""Reads what was written during a gap in a chat connection, while newer commands wait for it.

Commands wait behind a gate. `Gate.REREAD` holds a stored command until its message has been checked for edits and
deletion. `Gate.CATCH_UP` holds a new command until the older messages of its channel have been stored.
"""

import asyncio
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import structlog
from sqlalchemy import ColumnElement
from sqlmodel import col, select, update
from tenacity import AsyncRetrying, retry_if_exception_type

from platforms.base import KeepsBacklog, Message, Platform, RateLimited, ReadsHistory, Refused
from relay.common import tasks
from relay.config.addresses import platform_of, prefix_of
from relay.hub import outbox, queue
from relay.hub.admin import clock_repair
from relay.hub.bindings import bindings
from relay.hub.core import clocks
from relay.hub.core.access import Policy
from relay.hub.delivery import sending
from relay.hub.inbound import edits, intake, pastes
from relay.hub.inbound.missed_messages import MissedMessages
from relay.store.backend import StoreUnavailable
from relay.store.database import Store, Topic, Transaction
from relay.store.tables import Binding, Channel, Command, Gate, Origin, State, Thread

log = structlog.get_logger()

_LONGEST_WAIT_SECONDS = {Gate.REREAD: 5, Gate.CATCH_UP: 30}
_OVERLAP_SECONDS = 60  # Each scan overlaps the last one, since a message can reach the history late.
_LATE_SECONDS = 30
_KNOWN_THREADS = 50
_BATCH = 100
_SCANS_AT_ONCE = 8


@dataclass(frozen=True, slots=True)
class _Scan:
    """What to read in one channel."""

    began_at: float
    since: float
    waiting: dict[str, str | None]  # the thread of each waiting command's message, by the message's id
    threads: list[str]


def _on_platform(platform: str) -> ColumnElement[bool]:
    return col(Command.channel).startswith(prefix_of(platform), autoescape=True)


def _close_gates(tx: Transaction, platform: str) -> list[str]:
    """Hold the stored commands until their messages have been read again. Return the channels to scan."""
    ungated = col(Command.state).in_((State.QUEUED, State.CLAIMED)) & col(Command.gate).is_(None)
    tx.exec(update(Command).where(_on_platform(platform), ungated).values(gate=Gate.REREAD))
    bound = {each.channel for each in bindings.listening(tx) if platform_of(each.channel) == platform}
    waiting = set(tx.exec(select(Command.channel).where(col(Command.state).in_(queue.WAITING))))
    # The longest unread come first, so that scans which keep being cut short still reach every channel.
    by_age = [each for each in tx.exec(select(Channel.id).order_by(col(Channel.scanned_at))) if each in bound]
    return sorted(by_age, key=lambda channel: channel not in waiting)


def _open_gates(tx: Transaction, platform: str, gates: Sequence[Gate], channel: str | None = None) -> None:
    """Release the commands behind these gates, in one channel or on the whole platform."""
    where = col(Command.channel) == channel if channel else _on_platform(platform)
    gated = col(Command.state).in_(queue.WAITING) & col(Command.gate).in_(gates)
    tx.exec(update(Command).where(where, gated).values(gate=None))
    tx.wake(Topic.QUEUE)


def stop_waiting_for(tx: Transaction, platform: str) -> None:
    """Release the commands of a platform that is off. They would otherwise hold up their sessions for good."""
    _open_gates(tx, platform, list(Gate))


def _correct_cursor(tx: Transaction, channel: str, gap_ended_at: float) -> None:
    """Move back a cursor that a wrong clock has put in the future. Receipts make it safe to read messages again."""
    attached = bindings.attached_in(tx, channel)
    row = tx.get_one(Channel, channel)
    clock_repair.correct_cutoffs(tx, channel, attached, gap_ended_at)
    now = clocks.now_in(tx, channel)
    if row.cursor > now + clocks.TOLERANCE_SECONDS:
        written = select(Command.written_at).filter_by(channel=channel, origin=Origin.MESSAGE)
        latest = tx.exec(written.where(Command.written_at <= now).order_by(col(Command.id).desc()).limit(1)).first()
        first_attached_at = min((each.listens_since for each in attached), default=now)
        row.cursor = max(latest or 0, first_attached_at)


def _plan_scan(tx: Transaction, channel: str, gap_ended_at: float) -> _Scan:
    _correct_cursor(tx, channel, gap_ended_at)
    with_messages = select(Command).where(Command.channel == channel, col(Command.message_id).is_not(None))
    waiting = [each for each in queue.commands_in(tx, channel, queue.WAITING) if each.origin.follows_edits]
    recent = tx.exec(with_messages.order_by(col(Command.id).desc()).limit(10 * _KNOWN_THREADS))
    # A thread-only binding's thread may have no command yet.
    opened = select(Thread.thread).join(Binding).where(Binding.channel == channel, col(Binding.thread_only))
    opened_threads = tx.exec(opened.order_by(col(Binding.id).desc()).limit(_KNOWN_THREADS)).all()
    threads = list(dict.fromkeys(each.thread for each in recent))[:_KNOWN_THREADS]
    threads += [each for each in opened_threads if outbox.real_thread(each) and each not in threads]
    return _Scan(
        began_at=clocks.now_in(tx, channel),
        since=tx.get_one(Channel, channel).cursor - _OVERLAP_SECONDS,
        waiting={
            message_id: None if each.thread == each.source_key else each.thread
            for each in waiting
            for message_id in pastes.message_ids_of(tx, each)
        },
        threads=threads,
    )


def _advance_cursor(tx: Transaction, channel: str, to: float) -> None:
    row = tx.get_one(Channel, channel)
    row.cursor = max(row.cursor, to)
    row.scanned_at = tx.now


class CatchUp:
    """Catches up on one platform: from its service's backlog, from its history, or by saying that it cannot."""

    def __init__(self, store: Store, policy: Policy, name: str, platform: Platform) -> None:
        self._store = store
        self._policy = policy
        self._name = name
        self._platform = platform
        self._gap = asyncio.Event()
        self._gap_ended_at = math.inf  # The platform has not connected yet.
        self._channels_behind: set[str] | None = None  # None stands for every channel.
        self._scan_slots = asyncio.Semaphore(_SCANS_AT_ONCE)
        self._rate_limited_until = 0.0
        self._missed = None if isinstance(platform, ReadsHistory) else MissedMessages(store, name, platform)
        self._keeps_backlog = isinstance(platform, KeepsBacklog)
        self._backlog_is_empty = asyncio.Event()

    async def hold_stored(self) -> None:
        """Hold the stored commands before a bridge can claim one. Its message may have been deleted meanwhile."""
        await self._store.run(_close_gates, self._name)

    def reconnected(self) -> None:
        """Note that the platform has connected, at the start or after losing its connection."""
        self._backlog_is_empty.clear()
        if self._missed:
            self._missed.reconnected()
        self.gap()

    async def backlog_emptied(self) -> None:
        """Note that the platform has passed on everything that its service had kept."""
        self._backlog_is_empty.set()
        if self._missed:
            await self._missed.backlog_emptied()

    def gap(self) -> None:
        """Start catching up again, because something written before now may not have reached intake."""
        self._gap_ended_at = clocks.now_on(self._platform)
        self._channels_behind = None
        self._gap.set()

    def arrival(self, channel: str, *, missed: bool = False) -> intake.Arrival:
        """Describe an input that reaches the channel now. `missed` says that it was written while we were away."""
        is_behind = self._channels_behind is None or channel in self._channels_behind
        return intake.Arrival(self._platform.command, Gate.CATCH_UP if is_behind else None, missed)

    def arrival_of(self, message: Message) -> intake.Arrival:
        """Describe a message that the platform's connection has just delivered."""
        if message.redelivered:
            return self._late_arrival(message)
        is_from_backlog = self._keeps_backlog and not self._backlog_is_empty.is_set()
        return self.arrival(message.channel, missed=is_from_backlog and self._is_old(message))

    def _late_arrival(self, message: Message) -> intake.Arrival:
        return self.arrival(message.channel, missed=message.written_at < self._gap_ended_at or self._is_old(message))

    def _is_old(self, message: Message) -> bool:
        return message.written_at < clocks.now_on(self._platform) - _LATE_SECONDS

    async def run(self) -> None:
        """Catch up after each gap, until cancelled. A new gap cuts short the catch-up that is under way."""
        telling = [asyncio.create_task(tasks.supervised("catch-up", self._missed.run))] if self._missed else []
        try:
            while True:
                self._gap.clear()
                catching_up = asyncio.create_task(tasks.supervised("catch-up", self._catch_up))
                try:
                    await self._gap.wait()
                finally:
                    await tasks.cancel([catching_up])
        finally:
            await tasks.cancel(telling)

    async def _catch_up(self) -> None:
        channels = await self._store.run(_close_gates, self._name)
        if self._gap.is_set():
            return
        self._channels_behind = set(channels)
        timers = [asyncio.create_task(self._give_up_waiting(gate)) for gate in Gate]
        try:
            if self._gap_ended_at == math.inf:  # A scan made before the socket is open would leave a gap behind it.
                await asyncio.gather(*timers)
                return
            if self._keeps_backlog:
                await self._backlog_is_empty.wait()
            if isinstance(self._platform, ReadsHistory):
                scans = [partial(self._scan, self._platform, channel) for channel in channels]
                await asyncio.gather(*(tasks.supervised("catch-up", scan) for scan in scans))
            await self._open(list(Gate))
        finally:
            await tasks.cancel(timers)

    async def _give_up_waiting(self, gate: Gate) -> None:
        await asyncio.sleep(_LONGEST_WAIT_SECONDS[gate])
        await tasks.supervised("catch-up", partial(self._open, [gate]))

    async def _open(self, gates: Sequence[Gate], channel: str | None = None) -> None:
        if self._gap.is_set():  # This scan is out of date, and about to be cancelled.
            return
        # This comes first, so that every command which intake still gates is stored before the gates open.
        if Gate.CATCH_UP in gates and self._channels_behind:
            if channel:
                self._channels_behind.discard(channel)
            else:
                self._channels_behind.clear()
        await self._store.run(_open_gates, self._name, gates, channel)

    async def _scan(self, platform: ReadsHistory, channel: str) -> None:
        """Read one channel, retrying until that works or is refused, and then release its commands."""
        retrying = AsyncRetrying(retry=retry_if_exception_type(sending.TEMPORARY_ERRORS), wait=sending.wait_to_retry)
        try:
            await retrying(self._read_within_limits, platform, channel)
        except Refused as refusal:
            log.error("a channel could not be caught up", channel=channel, error=str(refusal))
        await self._open(list(Gate), channel)

    async def _read_within_limits(self, platform: ReadsHistory, channel: str) -> None:
        """Read a channel once no rate limit is in force. Services limit reading for the whole bot, not by channel."""
        async with self._scan_slots:
            await asyncio.sleep(self._rate_limited_until - time.monotonic())
            try:
                await self._read(platform, channel)
            except RateLimited as limited:
                self._rate_limited_until = time.monotonic() + limited.retry_after
                raise

    async def _read(self, platform: ReadsHistory, channel: str) -> None:
        scan = await self._store.run(_plan_scan, channel, self._gap_ended_at)
        if scan.waiting:
            present = await platform.reread(channel, scan.waiting)
            await self._store.run(self._follow_edits, channel, scan, present)
        await self._open([Gate.REREAD], channel)
        history = await platform.history(channel, scan.since, scan.threads)
        history = sorted(history, key=lambda message: message.written_at)
        for start in range(0, len(history), _BATCH):
            batch, nearby = history[start : start + _BATCH], tuple(history[start : start + 2 * _BATCH])
            await self._receive([(each, replace(self._late_arrival(each), nearby=nearby)) for each in batch])
        newest = history[-1].written_at if history else 0
        await self._store.run(_advance_cursor, channel, min(newest, scan.began_at))
        log.info("caught up", channel=channel, read=len(history))

    async def _receive(self, batch: list[tuple[Message, intake.Arrival]]) -> None:
        """Store the messages in one transaction. If that fails, store them one by one, so a bad one blocks no other."""

        def receive_all(tx: Transaction) -> None:
            for message, arrival in batch:
                intake.receive(tx, self._policy, message, arrival)

        try:
            await self._store.run(receive_all)
        except StoreUnavailable:
            raise
        except Exception:
            if len(batch) == 1:
                log.exception("a message could not be taken in", message=batch[0][0].id)
                await self._store.run(intake.give_up, self._policy, batch[0][0])
                return
            for one in batch:
                await self._receive([one])

    def _follow_edits(self, tx: Transaction, channel: str, scan: _Scan, present: Mapping[str, Message]) -> None:
        """Apply the edits and deletions that were made to the messages of waiting commands."""
        for message_id in scan.waiting:
            if message_id in present:
                edits.edit(tx, self._policy, present[message_id], self._platform.command)
            # A message written after the gap may just not be in the history yet.
            elif any(each.written_at < self._gap_ended_at for each in edits.waiting(tx, channel, message_id)):
                edits.delete(tx, channel, message_id)
