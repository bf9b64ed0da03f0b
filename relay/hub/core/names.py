"""Looks up the names of people and channels. That is done late, so storing a message never waits for the network."""

import asyncio
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import structlog

from platforms.base import ChannelInfo, Platform, PlatformError, Refused
from relay.common.text import excerpt, storable
from relay.config.addresses import mentions_in, platform_of, replace_mentions, without_platform
from relay.hub.core import notices

log = structlog.get_logger()

_FENCED = re.compile(r"^(`{3,}+).*?^\1$", re.MULTILINE | re.DOTALL)
_KEEP_SECONDS = 3600
_KEEP_FAILURE_SECONDS = 30
_LOOK_UP_SECONDS = 2
_MOST_AT_ONCE = 30
_NAME_CHARS = 80


def mentioned_in(text: str) -> list[str]:
    """Return the ids of the people and channels that a text mentions."""
    return [mention.id for mention in mentions_in(text)]


def spell_out(text: str, names: Mapping[str, str]) -> str:
    """Replace the id in each mention with its name. A mention with no known name stays as it is."""
    return replace_mentions(text, lambda mention: mention.sign + names.get(mention.id, mention.id))


@dataclass(frozen=True, slots=True)
class _CachedName:
    name: str | None  # None if the look-up failed
    expires_at: float


_NOT_CACHED = _CachedName(None, 0)


class Names:
    """A cache of names, which asks the platforms for those that it lacks."""

    def __init__(self, platforms: Mapping[str, Platform]) -> None:
        self._platforms = platforms
        self._cache: dict[str, _CachedName] = {}
        self._conversations: dict[str, ChannelInfo] = {}

    async def of(self, ids: Iterable[str]) -> dict[str, str]:
        """Return the names of these ids. An id whose name cannot be found in time is left out."""
        wanted = [each for each in dict.fromkeys(ids) if platform_of(each) in self._platforms]
        expired = [each for each in wanted if self._cache.get(each, _NOT_CACHED).expires_at <= time.monotonic()]
        if expired:
            await asyncio.gather(*map(self._look_up, expired[:_MOST_AT_ONCE]))
        names = {each: self._cache.get(each, _NOT_CACHED).name for each in wanted}
        return {each: name for each, name in names.items() if name}

    async def conversation_with(self, person_or_room: str) -> ChannelInfo:
        """Return the direct conversation with a person, or the room. Raise a `PlatformError` if there is none."""
        if person_or_room not in self._conversations:
            platform = self._platforms.get(platform_of(person_or_room))
            if not platform:
                raise Refused(f"The hub has no tokens for {platform_of(person_or_room)}.")
            channel = await platform.find_channel(without_platform(person_or_room))
            if not channel.direct:
                raise Refused("That is a channel which others can read. Name a person or a room.")
            self._conversations[person_or_room] = channel
        return self._conversations[person_or_room]

    async def spelled_out_in_notice(self, text: str) -> str:
        """Put names into a notice's mentions. Fenced text, such as a command to approve, is not ours to change."""
        names = await self.of(mentioned_in(_FENCED.sub("", text)))
        escaped = {each: notices.escaped(name) for each, name in names.items()}
        pieces = []
        position = 0
        for fenced in _FENCED.finditer(text):
            pieces += [spell_out(text[position : fenced.start()], escaped), fenced[0]]
            position = fenced.end()
        return "".join([*pieces, spell_out(text[position:], escaped)])

    async def _look_up(self, person_or_channel: str) -> None:
        try:
            async with asyncio.timeout(_LOOK_UP_SECONDS):
                name = await self._platforms[platform_of(person_or_channel)].name(person_or_channel)
            cached = _CachedName(excerpt(storable(name), _NAME_CHARS), time.monotonic() + _KEEP_SECONDS)
        except Exception as error:  # No turn or post may fail because a name is missing.
            is_expected = isinstance(error, PlatformError | TimeoutError)
            log.info("a name was not found", id=person_or_channel, exc_info=not is_expected)
            cached = _CachedName(None, time.monotonic() + _KEEP_FAILURE_SECONDS)
        self._cache[person_or_channel] = cached
