"""Sending one row of the outbox so that it appears once."""

import asyncio

import structlog
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_random_exponential

from platforms.base import (
    BadCredentials,
    Button,
    EditsPosts,
    FindsPosts,
    Outgoing,
    Part,
    Place,
    Platform,
    RateLimited,
    Refused,
    SendsPrivately,
    Unreachable,
    Upload,
)
from relay.hub import outbox
from relay.hub.core import clocks
from relay.hub.core.names import Names
from relay.store.tables import Post, PostKind

log = structlog.get_logger()

PASSING = (RateLimited, Unreachable, BadCredentials)  # an answer outlasts a bad token: it is sent once that is mended
_ATTEMPTS = 5
# How long a post whose outcome was unclear gets to show up. An upload is shared some time after its last call.
_SETTLE_SECONDS = {PostKind.FILE: 10, PostKind.UPLOAD: 10}
_TEXT_SETTLE_SECONDS = 2
_backoff = wait_random_exponential(multiplier=0.25, max=10)


def _failure(attempt: RetryCallState) -> BaseException | None:
    return attempt.outcome.exception() if attempt.outcome else None


def wait_to_retry(attempt: RetryCallState) -> float:
    failure = _failure(attempt)
    log.warning("a call to the platform will be tried again", error=str(failure))
    return failure.retry_after + min(_backoff(attempt), 0.5) if isinstance(failure, RateLimited) else _backoff(attempt)


def _give_way(attempt: RetryCallState) -> bool:
    # A limit is the channel's, so no other thread would get through either.
    return attempt.attempt_number >= _ATTEMPTS and not isinstance(_failure(attempt), RateLimited)


async def send(platform: Platform, names: Names, post: Post, upload: Upload | None, *, unclear: bool) -> str:
    """Returns the message's id. `unclear` says that an earlier attempt may have worked."""
    outgoing = await _outgoing(platform, names, post, upload)
    retrying = AsyncRetrying(retry=retry_if_exception_type(PASSING), wait=wait_to_retry, stop=_give_way, reraise=True)
    async for attempt in retrying:
        with attempt:
            if unclear and (found := await _look(platform, post, outgoing)) is not None:
                return found
            unclear = False
            try:
                return await _attempt(platform, post, outgoing)
            except Unreachable:
                unclear = True
                raise
    raise AssertionError("the last failure is raised")


async def _outgoing(platform: Platform, names: Names, post: Post, upload: Upload | None) -> Outgoing:
    as_it_is = post.is_answer or post.kind in (PostKind.PRIVATE, PostKind.FILE)
    text = post.text if as_it_is else await names.spelled_out_in_notice(post.text)
    return Outgoing(
        key=f"{post.key}-{post.part}",
        place=Place(post.channel, outbox.real_thread(post.thread)),
        label=post.label,
        part=Part(text, as_file=post.kind is PostKind.FILE),
        created_at=clocks.by_its_clock(platform, post.created_at),
        buttons=tuple(Button(*button) for button in post.buttons),
        ping=post.ping,
        upload=upload,
    )


async def _attempt(platform: Platform, post: Post, outgoing: Outgoing) -> str:
    if post.kind is PostKind.PRIVATE and post.person:
        if not isinstance(platform, SendsPrivately):
            raise Refused("the platform has no private notices")
        await platform.whisper(outgoing.place, post.person, post.text)
    elif post.kind is PostKind.EDIT and post.message_id:
        if not isinstance(platform, EditsPosts):
            raise Refused("the platform cannot edit posts")
        await platform.edit(post.message_id, outgoing)
    else:
        return await platform.post(outgoing)
    return ""


async def _look(platform: Platform, post: Post, outgoing: Outgoing) -> str | None:
    if post.kind is PostKind.EDIT:  # harmless to repeat
        return None
    if post.kind is PostKind.PRIVATE:
        raise Refused("a private post cannot be looked for")
    if not isinstance(platform, FindsPosts):
        return None
    if (found := await platform.find(outgoing)) is not None:
        return found
    await asyncio.sleep(_SETTLE_SECONDS.get(post.kind, _TEXT_SETTLE_SECONDS))
    return await platform.find(outgoing)
