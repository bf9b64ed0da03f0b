"""Sends the posts in the outbox.

Each channel has two lanes of its own. A slow channel therefore delays no other, and a private notice or an edit never
delays a reply.
"""

import asyncio
import time
from collections.abc import Collection, Mapping
from functools import partial

import structlog

from platforms.base import Platform, Refused, ThreadGone
from relay.common import tasks
from relay.config.addresses import platform_of
from relay.errors import RelayError
from relay.hub import outbox
from relay.hub.core import files
from relay.hub.core.hints import Hints
from relay.hub.core.names import Names
from relay.hub.delivery import links, sending
from relay.hub.outbox import outcomes
from relay.hub.queue import approvals
from relay.store.backend import StoreUnavailable
from relay.store.database import Store, Topic, Transaction
from relay.store.queries import posts as queries
from relay.store.queries.posts import Lane, PendingPost
from relay.store.tables import PostKind

log = structlog.get_logger()

_SET_ASIDE_SECONDS = 10
_IDLE_LANE_SECONDS = 3600


def _take_next(tx: Transaction, lane: Lane, set_aside: Collection[str]) -> PendingPost | None:
    """Return the lane's earliest post outside the threads that are set aside, and record that it is being tried."""
    after_id = 0
    while post := queries.next_pending(tx, lane, after_id):
        if (post.thread or "") not in set_aside:
            queries.mark_attempted(tx, post.id)
            return post
        after_id = post.id
    return None


def _record_refusal(tx: Transaction, post: PendingPost, error: Exception) -> None:
    """Give up on a post. If it was a file, its thread is told, since that may well take a text."""
    if request := approvals.request_in_file(tx, post.key):
        outcomes.drop(tx, post, str(error))
        approvals.leave_only_decline(tx, request, outcomes.reason_in(str(error)))
        return
    outcomes.record_refused(tx, post, str(error))
    if isinstance(error, sending.NeverPosted):
        outcomes.note_never_posted(tx, post)
    if post.kind in (PostKind.FILE, PostKind.UPLOAD):
        outcomes.tell_of_refused_file(tx, post, str(error))


class Delivery:
    def __init__(self, store: Store, platforms: Mapping[str, Platform], names: Names, hints: Hints) -> None:
        self._store, self._platforms, self._names, self._hints = store, platforms, names, hints
        self._changed, self._empty = asyncio.Event(), asyncio.Event()
        self._workers: dict[Lane, asyncio.Task[None]] = {}
        self._has_new_post: dict[Lane, asyncio.Event] = {}
        self._busy: set[Lane] = set()

    async def run(self) -> None:
        try:
            with self._store.listening(Topic.OUTBOX, self._on_new_post):
                while True:
                    self._changed.clear()
                    for lane in await self._store.run(queries.lanes_with_pending_posts):
                        self._wake_lane(lane)
                    self._note_if_empty()
                    await self._changed.wait()
        finally:
            await tasks.cancel(self._workers.values())
            self._workers.clear()  # Otherwise the next run would think that these lanes have workers.
            self._busy.clear()

    async def flush(self, seconds: float) -> bool:
        """Wait up to that long for the outbox to empty, and return whether it did."""
        self._empty.clear()
        self._changed.set()
        return await tasks.wait_for(self._empty, seconds)

    def _on_new_post(self, channel: str | None) -> None:
        if channel:
            self._wake_lane(Lane(channel, is_notice_or_edit=False))
        else:
            self._changed.set()

    def _note_if_empty(self) -> None:
        if not (self._busy or self._changed.is_set()):
            self._empty.set()

    def _wake_lane(self, lane: Lane) -> None:
        if platform_of(lane.channel) not in self._platforms:
            return
        if lane not in self._workers:
            self._has_new_post[lane] = asyncio.Event()
            self._workers[lane] = asyncio.create_task(tasks.supervised("outbox", partial(self._work, lane)))
        self._busy.add(lane)
        self._has_new_post[lane].set()

    async def _work(self, lane: Lane) -> None:
        # A thread whose next post keeps failing is set aside until the given time.
        set_aside: dict[str, float] = {}
        while True:
            self._has_new_post[lane].clear()
            set_aside = {thread: until for thread, until in set_aside.items() if until > time.monotonic()}
            if post := await self._store.run(_take_next, lane, list(set_aside)):
                if not await self._deliver(post):
                    set_aside[post.thread or ""] = time.monotonic() + _SET_ASIDE_SECONDS
            elif set_aside:
                await tasks.wait_for(self._has_new_post[lane], min(set_aside.values()) - time.monotonic())
            elif not self._has_new_post[lane].is_set():
                self._busy.discard(lane)
                self._note_if_empty()
                post = await self._take_when_added(lane)
                if post and not await self._deliver(post):
                    set_aside[post.thread or ""] = time.monotonic() + _SET_ASIDE_SECONDS
                if lane not in self._busy:
                    del self._workers[lane], self._has_new_post[lane]
                    return

    async def _take_when_added(self, lane: Lane) -> PendingPost | None:
        """Wait for the idle lane's next reply, and take it in the commit that adds it."""
        if lane.is_notice_or_edit:
            return None
        take = partial(_take_next, lane=lane, set_aside=())
        woken = self._has_new_post[lane]
        return await self._store.run_when_woken(Topic.OUTBOX, lane.channel, woken, _IDLE_LANE_SECONDS, take)

    async def _deliver(self, post: PendingPost) -> bool:
        """Send one post. Return False if it should be tried again later."""
        platform = self._platforms[platform_of(post.channel)]
        structlog.contextvars.clear_contextvars()
        if post.command_id:
            structlog.contextvars.bind_contextvars(command=post.command_id)
        try:
            if post.kind is PostKind.FILE and post.part and not outbox.takes_as_file(post.channel, post.text):
                raise Refused("the bot cannot send files here")
            if not post.is_answer and post.kind is not PostKind.FILE:
                text = await self._hints.as_typed(platform, post.channel, post.text)
                post = post._replace(text=await links.filled_in(self._store, platform, post.channel, text))
            upload = await self._store.run(files.read, post.file_id) if post.file_id else None
            message_id, label = await sending.send(platform, self._names, post, upload, unclear=post.attempted)
        except (*sending.TEMPORARY_ERRORS, StoreUnavailable):
            return False
        except Exception as error:  # Whatever is wrong with this post must not block those behind it.
            if isinstance(error, ThreadGone) and post.thread:
                await self._store.run(outcomes.move_to_channel, post)
                return True
            fault = not isinstance(error, Refused | RelayError)
            log.error("a post was refused", post=post.id, channel=post.channel, error=str(error), exc_info=fault)
            await self._store.run(_record_refusal, post, error)
        else:
            await self._store.run(outcomes.record_sent, post._replace(label=label), message_id)
        return True
