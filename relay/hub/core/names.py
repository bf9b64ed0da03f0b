"""Names of people and channels. They are looked up late, so that storing a message never waits for the network."""

import asyncio
import re
import time
from collections.abc import Iterable, Mapping

import structlog

from platforms.base import Platform, PlatformError
from relay.common.text import excerpt, storable
from relay.config.addresses import platform_of

log = structlog.get_logger()

_MENTION = re.compile(r"([@#])([a-z]+:\w+)")
_MARKDOWN = re.compile(r"([\\`*_\[\]<>~])")
_FENCED = re.compile(r"^(`{3,}+).*?^\1$", re.MULTILINE | re.DOTALL)
_KEEP_SECONDS, _KEEP_FAILURE_SECONDS = 3600, 30
_LOOK_UP_SECONDS = 2
_MOST_AT_ONCE = 30


def mentioned_in(text: str) -> list[str]:
    return [mention for _, mention in _MENTION.findall(text)]


def spell_out(text: str, names: Mapping[str, str]) -> str:
    return _MENTION.sub(lambda mention: mention[1] + names.get(mention[2], mention[2]), text)


class Names:
    def __init__(self, platforms: Mapping[str, Platform]) -> None:
        self._platforms = platforms
        self._known: dict[str, tuple[float, str | None]] = {}

    async def of(self, mentions: Iterable[str]) -> dict[str, str]:
        """One that cannot be had in time is left out, and its id stands in for it."""
        wanted = [mention for mention in dict.fromkeys(mentions) if platform_of(mention) in self._platforms]
        unknown = [mention for mention in wanted if self._known.get(mention, (0, None))[0] <= time.monotonic()]
        if unknown:
            await asyncio.gather(*map(self._look_up, unknown[:_MOST_AT_ONCE]))
        return {mention: name for mention in wanted if (name := self._known.get(mention, (0, None))[1])}

    async def spelled_out_in_notice(self, text: str) -> str:
        """Fenced text is somebody else's, such as a command to approve, and stays as it is."""
        found = await self.of(mentioned_in(_FENCED.sub("", text)))
        escaped = {mention: _MARKDOWN.sub(r"\\\1", name) for mention, name in found.items()}
        pieces, at = [], 0
        for fenced in _FENCED.finditer(text):
            pieces += [spell_out(text[at : fenced.start()], escaped), fenced[0]]
            at = fenced.end()
        return "".join([*pieces, spell_out(text[at:], escaped)])

    async def _look_up(self, mention: str) -> None:
        try:
            async with asyncio.timeout(_LOOK_UP_SECONDS):
                name = await self._platforms[platform_of(mention)].name(mention)
            self._known[mention] = (time.monotonic() + _KEEP_SECONDS, excerpt(storable(name), 80))
        except Exception as error:  # no turn or post may fail for want of a name
            log.info("a name was not found", id=mention, exc_info=not isinstance(error, PlatformError | TimeoutError))
            self._known[mention] = (time.monotonic() + _KEEP_FAILURE_SECONDS, None)
