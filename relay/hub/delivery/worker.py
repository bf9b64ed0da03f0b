"""Working through the outbox. Each channel has lanes of its own, so that a slow one delays no other."""

import asyncio
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial

import structlog
from sqlalchemy import bindparam
from sqlmodel import col, select

from platforms.base import Platform, Refused, ThreadGone
from relay.common import tasks
from relay.config.addresses import platform_of
from relay.errors import RelayError
from relay.hub.core import files
from relay.hub.core.names import Names
from relay.hub.delivery import sending
from relay.hub.outbox import outcomes
from relay.store.backend import StoreUnavailable
from relay.store.database import Store, Topic, Transaction
from relay.store.prepared import Prepared
from relay.store.tables import Post, PostKind, PostState

log = structlog.get_logger()

_SET_ASIDE_SECONDS = 10
_IS_MINOR = col(Post.kind).in_((PostKind.PRIVATE, PostKind.EDIT))

_NEXT = Prepared("""
    SELECT id, thread, attempted FROM post WHERE state = 'pending' AND channel = :channel AND id > :after
    AND (kind IN ('private', 'edit')) = :minor ORDER BY id LIMIT 1
""")
_ATTEMPTING = Prepared("UPDATE post SET attempted = true WHERE id = :id")
_POST = select(Post).where(Post.id == bindparam("id"))


@dataclass(frozen=True, slots=True)
class _Lane:
    channel: str
    minor: bool  # private notices and edits, which must never delay a reply


def _lanes_with_posts(tx: Transaction) -> list[_Lane]:
    rows = tx.exec(select(Post.channel, _IS_MINOR).where(Post.state == PostState.PENDING).distinct())
    return [_Lane(channel, bool(minor)) for channel, minor in rows]


def _take_next(tx: Transaction, lane: _Lane, set_aside: Collection[str]) -> tuple[Post, bool] | None:
    """The lane's earliest post, and whether it has been attempted before."""
    after = 0
    while found := tx.rows(_NEXT, channel=lane.channel, minor=lane.minor, after=after):
        after, thread, attempted = found[0]
        if (thread or "") not in set_aside:
            tx.rows(_ATTEMPTING, id=after)
            return tx.exec(_POST, params={"id": after}).one(), bool(attempted)
    return None


class Delivery:
    def __init__(self, store: Store, platforms: Mapping[str, Platform], names: Names) -> None:
        self._store, self._platforms, self._names = store, platforms, names
        self._changed, self._empty = asyncio.Event(), asyncio.Event()
        self._workers: dict[_Lane, asyncio.Task[None]] = {}
        self._news: dict[_Lane, asyncio.Event] = {}

    async def run(self) -> None:
        try:
            with self._store.listening(Topic.OUTBOX, self._hear):
                while True:
                    self._changed.clear()
                    for lane in await self._store.run(_lanes_with_posts):
                        self._rouse(lane)
                    self._note_if_empty()
                    await self._changed.wait()
        finally:
            await tasks.cancel(self._workers.values())
            self._workers.clear()  # or the next run would think that these lanes are being worked

    async def flush(self, seconds: float) -> bool:
        """Whether the outbox emptied in time."""
        self._empty.clear()
        self._changed.set()
        return await tasks.wait_for(self._empty, seconds)

    def _hear(self, channel: str | None) -> None:
        if channel:
            self._rouse(_Lane(channel, minor=False))
        else:
            self._changed.set()

    def _note_if_empty(self) -> None:
        if not (self._workers or self._changed.is_set()):
            self._empty.set()

    def _rouse(self, lane: _Lane) -> None:
        if platform_of(lane.channel) not in self._platforms:
            return
        if lane not in self._workers:
            self._news[lane] = asyncio.Event()
            self._workers[lane] = asyncio.create_task(tasks.supervised("outbox", partial(self._work, lane)))
        self._news[lane].set()

    async def _work(self, lane: _Lane) -> None:
        set_aside: dict[str, float] = {}  # threads whose next post keeps failing, and until when
        while True:
            self._news[lane].clear()
            set_aside = {thread: until for thread, until in set_aside.items() if until > time.monotonic()}
            if taken := await self._store.run(_take_next, lane, list(set_aside)):
                if not await self._deliver(*taken):
                    set_aside[taken[0].thread or ""] = time.monotonic() + _SET_ASIDE_SECONDS
            elif set_aside:
                await tasks.wait_for(self._news[lane], min(set_aside.values()) - time.monotonic())
            elif not self._news[lane].is_set():
                del self._workers[lane], self._news[lane]
                self._note_if_empty()
                return

    async def _deliver(self, post: Post, unclear: bool) -> bool:
        """False if it should be tried again later."""
        platform = self._platforms[platform_of(post.channel)]
        structlog.contextvars.clear_contextvars()
        structlog.contextvars.bind_contextvars(**{"command": post.command_id} if post.command_id else {})
        try:
            upload = await self._store.run(files.read, post.file_id) if post.file_id else None
            message_id = await sending.send(platform, self._names, post, upload, unclear=unclear)
        except (*sending.TEMPORARY_ERRORS, StoreUnavailable):
            return False
        except Exception as error:  # whatever is wrong with this post must not block those behind it
            if isinstance(error, ThreadGone) and post.thread:
                await self._store.run(outcomes.move_to_channel, post)
                return True
            fault = not isinstance(error, Refused | RelayError)
            log.error("a post was refused", post=post.id, channel=post.channel, error=str(error), exc_info=fault)
            await self._store.run(outcomes.record_refused, post, str(error))
        else:
            await self._store.run(outcomes.record_sent, post, message_id)
        return True
