"""One installation's config and secrets, and the adapters built from them."""

import contextlib
import json
from collections.abc import AsyncIterator, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from platforms.base import Platform
from relay.bridge.workspace.roots import Workspace
from relay.config import addresses, sealed, secrets, settings
from relay.config.page_token import PageAccess
from relay.config.room_notation import ROOM, SEAT
from relay.config.settings import Link
from relay.config.state_folder import StateFolder
from relay.errors import SetUpError, UsageError
from relay.hub.core.access import Policy
from relay.protocol.messages import LOCAL_BRIDGE, Hub
from relay.room.platform import RoomPlatform
from relay.store.database import Store
from relay.store.sqlite import Sqlite
from runtimes.base import Runtime

if TYPE_CHECKING:
    from relay.bridge.worker import Bridge


@dataclass(frozen=True)
class Installation:
    config: settings.Config
    secrets: dict[str, str] = field(repr=False)

    @classmethod
    def load(cls, config_path: Path | None) -> "Installation":
        loaded = settings.load(config_path)
        return cls(loaded, secrets.take(loaded.path))

    @property
    def state(self) -> StateFolder:
        return StateFolder(self.config.settings.state_dir)

    @property
    def page_access(self) -> PageAccess:
        return PageAccess(self.state, self.config.settings.web)

    @property
    def policy(self) -> Policy:
        admins, queue = frozenset([*self.config.settings.admins, SEAT]), self.config.settings.queue
        times = (queue.stale_after, queue.decline_after, queue.ping_after, queue.offline_after)
        return Policy(admins, *times, self.config.settings.brakes)

    @property
    def bridge_state(self) -> StateFolder:
        return StateFolder(self.config.settings.state_dir / "bridge", "bridge")

    @property
    def link(self) -> Link:
        """It names a hub on a bridge's machine: by the config, or because a bridge runs here and no hub does."""
        named = self.config.settings.bridge
        if named.hub or not self.bridge_state.ring() or self.state.ring():
            return named
        return Link.model_validate(json.loads((self.bridge_state.path / "link.json").read_text()))

    @property
    def hub_addresses(self) -> list[str]:
        return self.link.hub

    def bridge_token(self) -> str:
        if not (token := self.secrets.get("RELAY_TOKEN")):
            raise SetUpError(
                "This needs RELAY_TOKEN. On the hub, `relay token create NAME` prints one. Set it in the environment, "
                f"or put RELAY_TOKEN=... in {self.config.path.with_name(secrets.FILE_NAME)} with mode 0600."
            )
        return token

    def bridge_workspace(self) -> Workspace:
        roots, path = self.config.settings.allowed_roots, self.config.path
        if not roots:
            raise SetUpError(
                f'A bridge opens only sessions inside its roots. In {path}, set allowed_roots = ["~/projects"]'
            )
        return Workspace(roots, False, self.config.settings.bridge.starts_sessions)

    def open_store(self, *, create: bool = False) -> Store:
        """Only `create` makes a SQLite database where there is none."""
        if url := self.config.settings.database_url:
            from relay.store.postgres import Postgres

            return Store(Postgres(url))
        if create:
            self.state.create()
        return Store(Sqlite(self.state.database if create or self.state.database.exists() else None, self.state.ring))

    def wake_hub(self, store: Store) -> bool:
        """Tell the active hub that the database changed. Returns whether there is one."""
        if not self.config.settings.database_url:
            return self.state.ring()
        from relay.store import postgres

        store.run_now(postgres.ring)
        return store.run_now(postgres.has_active_hub)

    def bridge(self, hub: Hub, holder: str, runtimes: Mapping[str, Runtime], workspace: Workspace) -> "Bridge":
        from relay.bridge.execution.turn import Timing
        from relay.bridge.sessions.pool import SessionPool
        from relay.bridge.worker import Bridge

        queue = self.config.settings.queue
        path = self.config.path  # whose folder may be a project's, so only the relay's files there count
        beside_it = [path.with_name(secrets.FILE_NAME), path.with_name(sealed.FOLDER)]
        workspace = replace(workspace, own_files=[self.state.path, path, *beside_it])
        sessions = SessionPool(
            runtimes, workspace, queue.release_after, queue.max_processes, self._to_the_hub(workspace)
        )
        timing = Timing(queue.quiet_after, queue.interrupt_grace, queue.progress_after)
        name = LOCAL_BRIDGE if workspace.trusts_attached else ""  # over HTTP, the token names it
        return Bridge(hub, name, holder, sessions, timing)

    def _to_the_hub(self, workspace: Workspace) -> dict[str, str]:
        if workspace.trusts_attached:
            return {"RELAY_HUB": self.page_access.noted_address()}
        link = self.config.settings.bridge
        return {"RELAY_HUB": link.hub[0]} | ({"RELAY_CA_FILE": str(link.ca_file)} if link.ca_file else {})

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
            with contextlib.closing(self.open_store()) as store:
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
