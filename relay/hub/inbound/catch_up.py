"""After a gap in a chat connection: reading what was written meanwhile, while newer commands wait for it."""

import asyncio
import itertools
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import structlog
from sqlmodel import col, select, update
from tenacity import AsyncRetrying, retry_if_exception_type

from platforms.base import Message, Platform, RateLimited, ReadsHistory, Refused
from relay.common import tasks
from relay.config.addresses import platform_of
from relay.hub import queue
from relay.hub.admin import clock_repair
from relay.hub.bindings import bindings
from relay.hub.core import clocks
from relay.hub.core.access import Policy
from relay.hub.delivery import sending
from relay.hub.inbound import edits, intake
from relay.store.backend import StoreUnavailable
from relay.store.database import Store, Topic, Transaction
from relay.store.tables import Channel, Command, Gate, State

log = structlog.get_logger()

_LONGEST_WAIT_SECONDS = {Gate.REREAD: 5, Gate.CATCH_UP: 30}
_CLOCK_MARGIN_SECONDS = 60  # each scan overlaps the last, since a message can reach the history late
_LATE_SECONDS = 30
_KNOWN_THREADS = 50
_BATCH = 100
_SCANS_AT_ONCE = 8


@dataclass(frozen=True, slots=True)
class _Scan:
    began_at: float
    since: float
    waiting: dict[str, str | None]  # message id -> thread
    threads: list[str]


def _close_gates(tx: Transaction, platform: str) -> list[str]:
    """Hold the stored commands until their messages have been read again. Returns the channels to scan."""
    on_platform = col(Command.channel).startswith(f"{platform}:")
    ungated = col(Command.state).in_((State.QUEUED, State.CLAIMED)) & col(Command.gate).is_(None)
    tx.exec(update(Command).where(on_platform, ungated).values(gate=Gate.REREAD))
    bound = {each.channel for each in bindings.attached(tx) if platform_of(each.channel) == platform}
    waiting = set(tx.exec(select(Command.channel).where(col(Command.state).in_(queue.WAITING))))
    # The longest unread first, so that scans which keep being cut short still reach every channel.
    by_age = [each for each in tx.exec(select(Channel.id).order_by(col(Channel.scanned_at))) if each in bound]
    return sorted(by_age, key=lambda channel: channel not in waiting)


def _open_gates(tx: Transaction, platform: str, gates: Sequence[Gate], channel: str | None = None) -> None:
    where = col(Command.channel) == channel if channel else col(Command.channel).startswith(f"{platform}:")
    gated = col(Command.state).in_(queue.WAITING) & col(Command.gate).in_(gates)
    tx.exec(update(Command).where(where, gated).values(gate=None))
    tx.wake(Topic.QUEUE)


def stop_waiting_for(tx: Transaction, platform: str) -> None:
    """For a platform that is off. Its commands would otherwise hold up their sessions for good."""
    _open_gates(tx, platform, list(Gate))


def _correct_cursor(tx: Transaction, channel: str, gap_ended_at: float) -> None:
    """A wrong clock may have put the cursor in the future. Receipts make it safe to read a stretch again."""
    here, row = bindings.attached_in(tx, channel), tx.get_one(Channel, channel)
    clock_repair.correct_cutoffs(tx, channel, here, gap_ended_at)
    if row.cursor > (now := clocks.now_in(tx, channel)) + clocks.TOLERANCE_SECONDS:
        written = select(Command.written_at).filter_by(channel=channel, origin="message")
        latest = tx.exec(written.where(Command.written_at <= now).order_by(col(Command.id).desc()).limit(1)).first()
        row.cursor = max(latest or 0, min((each.listens_since for each in here), default=now))


def _plan(tx: Transaction, channel: str, gap_ended_at: float) -> _Scan:
    _correct_cursor(tx, channel, gap_ended_at)
    here = select(Command).where(Command.channel == channel, col(Command.message_id).is_not(None))
    waiting = [each for each in queue.commands_in(tx, channel, queue.WAITING) if each.origin == "message"]
    recent = tx.exec(here.order_by(col(Command.id).desc()).limit(10 * _KNOWN_THREADS))
    return _Scan(
        began_at=clocks.now_in(tx, channel),
        since=tx.get_one(Channel, channel).cursor - _CLOCK_MARGIN_SECONDS,
        waiting={each.source_key: None if each.thread == each.source_key else each.thread for each in waiting},
        threads=list(dict.fromkeys(each.thread for each in recent))[:_KNOWN_THREADS],
    )


def _advance(tx: Transaction, channel: str, to: float) -> None:
    row = tx.get_one(Channel, channel)
    row.cursor, row.scanned_at = max(row.cursor, to), tx.now


class CatchUp:
    def __init__(self, store: Store, policy: Policy, name: str, platform: Platform) -> None:
        self._store, self._policy, self._name, self._platform = store, policy, name, platform
        self._gap = asyncio.Event()
        self._gap_ended_at = math.inf  # not connected yet
        self._behind: set[str] | None = None  # None: every channel
        self._turns, self._limited_until = asyncio.Semaphore(_SCANS_AT_ONCE), 0.0

    async def hold_stored(self) -> None:
        """Call before a bridge can claim: a message may have been deleted while the relay was down."""
        await self._store.run(_close_gates, self._name)

    def gap(self) -> None:
        """Anything written until now may not have reached intake."""
        self._gap_ended_at, self._behind = clocks.now_on(self._platform), None
        self._gap.set()

    def arrival(self, channel: str, late: Message | None = None) -> intake.Arrival:
        """`late` is a message that did not come by its first delivery."""
        behind = self._behind is None or channel in self._behind
        missed = late and late.written_at < max(self._gap_ended_at, clocks.now_on(self._platform) - _LATE_SECONDS)
        return intake.Arrival(self._platform.command, Gate.CATCH_UP if behind else None, bool(missed))

    async def run(self) -> None:
        while True:
            self._gap.clear()
            catching_up = asyncio.create_task(tasks.supervised("catch-up", self._catch_up))
            try:
                await self._gap.wait()
            finally:
                await tasks.cancel([catching_up])

    async def _catch_up(self) -> None:
        channels = await self._store.run(_close_gates, self._name)
        if self._gap.is_set():
            return
        self._behind = set(channels)
        timers = [asyncio.create_task(self._give_up_waiting(gate)) for gate in Gate]
        try:
            if self._gap_ended_at == math.inf:  # a scan made before the socket is open would leave a gap behind it
                await asyncio.gather(*timers)
                return
            await asyncio.gather(*(tasks.supervised("catch-up", partial(self._scan, each)) for each in channels))
            await self._open(list(Gate))
        finally:
            await tasks.cancel(timers)

    async def _give_up_waiting(self, gate: Gate) -> None:
        await asyncio.sleep(_LONGEST_WAIT_SECONDS[gate])
        await tasks.supervised("catch-up", partial(self._open, [gate]))

    async def _open(self, gates: Sequence[Gate], channel: str | None = None) -> None:
        if self._gap.is_set():  # this scan is out of date, and about to be cancelled
            return
        # First, so that every command which intake still gates is stored before the gates open.
        if Gate.CATCH_UP in gates and self._behind:
            self._behind -= {channel} if channel else set(self._behind)
        await self._store.run(_open_gates, self._name, gates, channel)

    async def _scan(self, channel: str) -> None:
        try:
            async for attempt in AsyncRetrying(
                retry=retry_if_exception_type(sending.PASSING), wait=sending.wait_to_retry
            ):
                with attempt:
                    await self._read_in_turn(channel)
        except Refused as refusal:
            log.error("a channel could not be caught up", channel=channel, error=str(refusal))
        await self._open(list(Gate), channel)

    async def _read_in_turn(self, channel: str) -> None:
        """The services limit reading for the whole bot, so one channel's refusal is every channel's."""
        async with self._turns:
            await asyncio.sleep(self._limited_until - time.monotonic())
            try:
                await self._read(channel)
            except RateLimited as limited:
                self._limited_until = time.monotonic() + limited.retry_after
                raise

    async def _read(self, channel: str) -> None:
        if not isinstance(self._platform, ReadsHistory):
            return
        scan = await self._store.run(_plan, channel, self._gap_ended_at)
        if scan.waiting:
            present = await self._platform.reread(channel, scan.waiting)
            await self._store.run(self._follow_edits, channel, scan, present)
        await self._open([Gate.REREAD], channel)
        found = await self._platform.history(channel, scan.since, scan.threads)
        ordered = iter(sorted(found, key=lambda message: message.written_at))
        while batch := [(message, self.arrival(channel, message)) for message in itertools.islice(ordered, _BATCH)]:
            await self._receive(batch)
        newest = max((message.written_at for message in found), default=0)
        await self._store.run(_advance, channel, min(newest, scan.began_at))
        log.info("caught up", channel=channel, read=len(found))

    async def _receive(self, batch: list[tuple[Message, intake.Arrival]]) -> None:
        def receive_all(tx: Transaction) -> None:
            for message, arrival in batch:
                intake.receive(tx, self._policy, message, arrival)

        try:
            await self._store.run(receive_all)
        except StoreUnavailable:
            raise
        except Exception:  # one bad message must not block those behind it
            if len(batch) == 1:
                log.exception("a message could not be taken in", message=batch[0][0].id)
            for one in batch if len(batch) > 1 else ():
                await self._receive([one])

    def _follow_edits(self, tx: Transaction, channel: str, scan: _Scan, present: Mapping[str, Message]) -> None:
        for message_id in scan.waiting:
            if message_id in present:
                edits.edit(tx, self._policy, present[message_id], self._platform.command)
            elif any(each.written_at < self._gap_ended_at for each in edits.waiting(tx, channel, message_id)):
                edits.delete(tx, channel, message_id)  # a newer one may just not be in the history yet
