"""One installation's config and secrets, and the adapters built from them."""

import contextlib
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from platforms.base import Platform
from relay import addresses, config, secrets
from relay.errors import SetUpError, UsageError
from relay.hub.access import Policy
from relay.room.notation import ROOM, SEAT
from relay.room.platform import RoomPlatform
from relay.state_folder import StateFolder
from relay.store.database import Store
from relay.web.entrance import Entrance
from runtimes.base import Runtime


@dataclass(frozen=True)
class Installation:
    config: config.Config
    secrets: dict[str, str] = field(repr=False)

    @classmethod
    def load(cls, config_path: Path | None) -> "Installation":
        loaded = config.load(config_path)
        return cls(loaded, secrets.take(loaded.path))

    @property
    def state(self) -> StateFolder:
        return StateFolder(self.config.settings.state_dir)

    @property
    def entrance(self) -> Entrance:
        return Entrance(self.state, self.config.settings.web)

    @property
    def policy(self) -> Policy:
        admins, queue = frozenset([*self.config.settings.admins, SEAT]), self.config.settings.queue
        return Policy(admins, queue.stale_after, queue.decline_after, queue.ping_after)

    def runtime(self, name: str) -> Runtime:
        if name not in self.config.runtimes:
            raise UsageError(f"There is no runtime named '{name}'. Choose from: {', '.join(self.config.runtimes)}.")
        return self.config.runtime_adapters[name].create(self.config.runtimes[name])

    def runtimes(self, only: str | None = None) -> dict[str, Runtime]:
        return {name: self.runtime(name) for name in ([only] if only else self.config.runtimes)}

    @property
    def services_on(self) -> list[str]:
        """The chat services that have tokens."""
        known = addresses.platform_adapters()
        return [name for name, adapter in known.items() if any(secret in self.secrets for secret in adapter.secrets)]

    def platforms_for(self, channels: Iterable[str]) -> list[str]:
        """The chat services that have tokens, or should have."""
        return sorted({*self.services_on, *map(addresses.platform_of, channels)} - {ROOM})

    @property
    def platforms_on(self) -> list[str]:
        return [*self.services_on, ROOM]

    def parse_channel(self, written: str) -> tuple[str, str, str | None]:
        return addresses.parse_channel(written, self.services_on)

    def how_to_set_up(self, platform: str) -> str:
        file = self.config.path.with_name(secrets.FILE_NAME)
        return (
            f"{addresses.platform_adapters()[platform].set_up}\n"
            f"Put those lines in {file} and run `chmod 600` on it,\nor set them in the environment."
        )

    @contextlib.asynccontextmanager
    async def platform(self, name: str) -> AsyncIterator[Platform]:
        if name == ROOM:
            with contextlib.closing(Store(self.state.database if self.state.database.exists() else None)) as store:
                yield RoomPlatform(store)
            return
        adapter = addresses.platform_adapters()[name]
        if missing := [secret for secret in adapter.secrets if secret not in self.secrets]:
            raise SetUpError(f"This needs {' and '.join(missing)}.\n{self.how_to_set_up(name)}")
        platform = adapter.create(self.config.platforms[name], self.secrets)
        try:
            yield platform
        finally:
            await platform.close()
