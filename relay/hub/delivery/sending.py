"""Sends one row of the outbox, and makes sure that it appears once or is labelled as a possible repeat."""

import asyncio
from dataclasses import replace

import structlog
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_random_exponential

from platforms.base import (
    BadCredentials,
    Button,
    EditsPosts,
    FindsPosts,
    Mark,
    NotSent,
    OffersPrivately,
    Outgoing,
    Part,
    Place,
    Platform,
    PlatformError,
    RateLimited,
    Reacts,
    Refused,
    SendsPrivately,
    ThreadGone,
    Unreachable,
    Upload,
)
from relay.hub import outbox
from relay.hub.core import clocks
from relay.hub.core.names import Names
from relay.store.queries.posts import PendingPost
from relay.store.tables import PostKind

log = structlog.get_logger()

# A bad token counts as temporary, so that an answer is still sent once the operator has replaced the token.
TEMPORARY_ERRORS = (RateLimited, Unreachable, BadCredentials)
_ATTEMPTS = 5
# How long a post whose outcome was unclear gets to show up. An upload is shared some time after its last call.
_SETTLE_SECONDS = {PostKind.FILE: 10, PostKind.UPLOAD: 10}
_TEXT_SETTLE_SECONDS = 2
_REACTION_SECONDS = 5
_backoff = wait_random_exponential(multiplier=0.25, max=10)


class NeverPosted(Refused):
    """The platform refused a post, and no earlier attempt can have worked either."""


def _failure(attempt: RetryCallState) -> BaseException | None:
    return attempt.outcome.exception() if attempt.outcome else None


def wait_to_retry(attempt: RetryCallState) -> float:
    """Log a failed call, and return the seconds to wait before the next attempt."""
    failure = _failure(attempt)
    log.warning("a call to the platform will be tried again", error=str(failure))
    if isinstance(failure, RateLimited):
        return failure.retry_after + min(_backoff(attempt), 0.5)
    return _backoff(attempt)


async def send(
    platform: Platform, names: Names, post: PendingPost, upload: Upload | None, *, unclear: bool
) -> tuple[str, str]:
    """Send a post, and return its message's id and label. `unclear` says that an earlier attempt may have worked."""
    if post.kind is PostKind.REACTION:
        await _react(platform, post)
        return "", post.label
    outgoing = await _outgoing(platform, names, post, upload)
    sender = _Sender(platform, post, outgoing, unclear=unclear)
    retrying = AsyncRetrying(
        retry=retry_if_exception_type(TEMPORARY_ERRORS), wait=wait_to_retry, stop=sender.should_give_way, reraise=True
    )
    return await retrying(sender.attempt), sender.label


async def _react(platform: Platform, post: PendingPost) -> None:
    """Try a reaction once. Waiting out its rate limit would delay the notices and edits behind it."""
    if not (isinstance(platform, Reacts) and post.message_id):
        return
    try:
        async with asyncio.timeout(_REACTION_SECONDS):
            await platform.mark(Place(post.channel, post.thread), post.message_id, Mark(post.text), on=True)
    except (PlatformError, TimeoutError) as error:
        log.warning("a reaction was dropped", channel=post.channel, error=str(error) or "it took too long")


async def _outgoing(platform: Platform, names: Names, post: PendingPost, upload: Upload | None) -> Outgoing:
    is_verbatim = post.is_answer or post.kind in (PostKind.PRIVATE, PostKind.FILE)
    text = post.text if is_verbatim else await names.spelled_out_in_notice(post.text)
    return Outgoing(
        key=f"{post.key}-{post.part}",
        place=Place(post.channel, outbox.real_thread(post.thread)),
        label=post.label,
        part=Part(text, as_file=post.kind is PostKind.FILE),
        created_at=clocks.by_its_clock(platform, post.created_at),
        buttons=tuple(Button(*button) for button in post.buttons),
        ping=post.ping,
        upload=upload,
        agent=outbox.agent_in(post.label),
        answers=post.answers,
    )


class _Sender:
    """Makes the attempts to send one post, and remembers whether any of them may have worked."""

    def __init__(self, platform: Platform, post: PendingPost, outgoing: Outgoing, *, unclear: bool) -> None:
        self._platform = platform
        self._post = post
        self._outgoing = outgoing
        self._possible_copies = 1 if unclear else 0
        self.label = outgoing.label

    def should_give_way(self, attempt: RetryCallState) -> bool:
        """Return whether to stop for now, so that the channel's other threads get their turn."""
        if isinstance(_failure(attempt), RateLimited | NotSent):  # No other thread would get through either.
            return False
        if self._post.kind is not PostKind.EDIT and not isinstance(self._platform, FindsPosts):
            return False  # Giving way would lose the count of possible copies, which limits the repeats.
        return attempt.attempt_number >= _ATTEMPTS

    async def attempt(self) -> str:
        """Try once, and return the message's id."""
        outgoing = self._outgoing
        if self._possible_copies and self._post.kind is not PostKind.EDIT:  # An edit is harmless to repeat.
            if self._post.kind is PostKind.PRIVATE:
                raise Refused("a private post cannot be looked for")
            if not isinstance(self._platform, FindsPosts):
                outgoing = await self._as_possible_repeat()
            elif (message_id := await self._find(self._platform)) is not None:
                return message_id
            else:
                self._possible_copies = 0
        try:
            return await self._call_platform(outgoing)
        except Unreachable as error:
            if not isinstance(error, NotSent):
                self._possible_copies += 1
            raise
        except Refused as error:
            if self._possible_copies or isinstance(error, ThreadGone):
                raise
            raise NeverPosted(str(error)) from error

    async def _find(self, platform: FindsPosts) -> str | None:
        if (message_id := await platform.find(self._outgoing)) is not None:
            return message_id
        await asyncio.sleep(_SETTLE_SECONDS.get(self._post.kind, _TEXT_SETTLE_SECONDS))
        return await platform.find(self._outgoing)

    async def _as_possible_repeat(self) -> Outgoing:
        """Wait until the service answers, and return the post with a label which says that it may be a repeat."""
        if self._possible_copies >= _ATTEMPTS:
            raise Refused(f"the service confirmed none of {_ATTEMPTS} attempts, though some may have been posted")
        await asyncio.sleep(_TEXT_SETTLE_SECONDS)
        await self._platform.check()  # An outage fails here, and so does not use up the attempts.
        self.label = f"{self._outgoing.label} (may be a repeat)"
        return replace(self._outgoing, label=self.label)

    async def _call_platform(self, outgoing: Outgoing) -> str:
        platform, post = self._platform, self._post
        if post.kind is PostKind.PRIVATE:
            if not (isinstance(platform, SendsPrivately) and post.person):
                raise Refused("the platform has no private notices")
            if outgoing.buttons and isinstance(platform, OffersPrivately):
                await platform.offer(outgoing.place, post.person, post.text, outgoing.buttons)
            else:
                await platform.whisper(outgoing.place, post.person, post.text)
            return ""
        if post.kind is PostKind.EDIT:
            if not (isinstance(platform, EditsPosts) and post.message_id):
                raise Refused("the platform cannot edit posts")
            await platform.edit(post.message_id, outgoing)
            return ""
        return await platform.post(outgoing)
