"""Keeps every platform connected. A platform that is down, or whose tokens are rejected, holds up no other."""

import asyncio
from collections.abc import Collection, Mapping

import structlog

from platforms.base import BadCredentials, Inbox, Platform, PlatformError
from relay.common.tasks import supervised

log = structlog.get_logger()

_CHECK_SECONDS = 2  # If a check takes longer, a bad token shows when the platform connects.


class Listening:
    """Runs the platforms' connections, and remembers whose tokens were rejected.

    Once every chat service has rejected its tokens, `BadCredentials` is raised, since no restart would fix that.
    """

    def __init__(self, services: Collection[str]) -> None:
        """`services` names the platforms that have tokens."""
        self.rejected: dict[str, str] = {}
        self._services = services

    async def check(self, platforms: Mapping[str, Platform]) -> None:
        """Check every platform's tokens. A platform that cannot be reached yet is only logged."""

        async def check_one(name: str) -> None:
            try:
                await asyncio.wait_for(platforms[name].check(), _CHECK_SECONDS)
            except BadCredentials as error:
                self.rejected[name] = str(error)
            except (PlatformError, TimeoutError) as error:  # A laptop may well start with no network.
                log.warning("the tokens could not be checked yet", platform=name, error=str(error) or "no answer")

        await asyncio.gather(*map(check_one, platforms))
        self._raise_if_all_rejected()

    async def listen(self, name: str, platform: Platform, inbox: Inbox) -> None:
        """Run one platform's connection until cancelled, and start it again after any failure but rejected tokens."""

        async def until_rejected() -> None:
            try:
                await platform.listen(inbox)
            except BadCredentials as error:
                self.rejected[name] = str(error)

        if name not in self.rejected:
            await supervised("chat connection", until_rejected)
        self._raise_if_all_rejected()
        log.error("a platform is off until the relay is started again", platform=name, error=self.rejected[name])
        await asyncio.Event().wait()

    def _raise_if_all_rejected(self) -> None:
        if self._services and self.rejected.keys() >= set(self._services):
            raise BadCredentials("\n".join(self.rejected.values()))
