"""Hold one installation's config and secrets, and build its store, adapters and bridge from them."""

import contextlib
import json
from collections.abc import AsyncIterator, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from platforms.base import Platform
from relay.bridge.workspace.roots import Workspace
from relay.config import addresses, secrets, settings
from relay.config.page_token import PageAccess
from relay.config.room_notation import ROOM, ROOM_USER
from relay.config.settings import BridgeSettings
from relay.config.state_folder import StateFolder
from relay.errors import SetUpError, UsageError
from relay.hub.core import platform_records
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

    @cached_property
    def policy(self) -> Policy:
        return self._configured_policy()

    def update_policy(self) -> None:
        """Bring the policy that every part of the hub shares up to date with the settings."""
        configured = self._configured_policy()
        for each in fields(Policy):
            setattr(self.policy, each.name, getattr(configured, each.name))

    def _configured_policy(self) -> Policy:
        configured = self.config.settings
        return Policy(
            admins=frozenset([*configured.admins, ROOM_USER]),
            stale_after=configured.queue.stale_after,
            decline_after=configured.queue.decline_after,
            ping_after=configured.queue.ping_after,
            remind_after=configured.queue.remind_after,
            offline_after=configured.queue.offline_after,
            brakes=configured.brakes,
            profiles=configured.profiles,
            runtimes_with_cost=frozenset(
                name for name, each in self.config.runtime_adapters.items() if each.reports_cost
            ),
        )

    @property
    def bridge_state(self) -> StateFolder:
        return StateFolder(self.config.settings.state_dir / "bridge", "bridge")

    @property
    def link(self) -> BridgeSettings:
        """Return the settings for reaching the hub. They name one only on a bridge's machine.

        They come from the config. If that names no hub, and a bridge but no hub runs here, they are that bridge's.
        """
        configured = self.config.settings.bridge
        if configured.hub or not self.bridge_state.is_served() or self.state.is_served():
            return configured
        return BridgeSettings.model_validate(json.loads((self.bridge_state.path / "link.json").read_text()))

    @property
    def hub_addresses(self) -> list[str]:
        """Return the hub's addresses on a bridge's machine. On the hub's own machine the list is empty."""
        return self.link.hub

    def bridge_token(self) -> str:
        if not (token := self.secrets.get("RELAY_TOKEN")):
            raise SetUpError(
                "This needs RELAY_TOKEN. On the hub, `relay token create NAME` prints one. Set it in the environment, "
                f"or put RELAY_TOKEN=... in {self.config.path.with_name(secrets.FILE_NAME)} with mode 0600."
            )
        return token

    def bridge_workspace(self) -> Workspace:
        """Return the directories that a separate bridge may work in."""
        roots = self.config.settings.allowed_roots
        path = self.config.path
        if not roots:
            raise SetUpError(
                f'A bridge opens only sessions inside its roots. In {path}, set allowed_roots = ["~/projects"]'
            )
        bridge = self.config.settings.bridge
        return Workspace(
            roots, trusts_attached=False, starts_sessions=bridge.starts_sessions, widens_sessions=bridge.widens_sessions
        )

    def open_store(self, *, create: bool = False) -> Store:
        """Open the database. A missing SQLite file is created only with `create`, and otherwise reads as empty."""
        if url := self.config.settings.database_url:
            from relay.store.postgres import Postgres

            return Store(Postgres(url))
        if create:
            self.state.create()
        file = self.state.database if create or self.state.database.exists() else None
        return Store(Sqlite(file, self.state.is_served))

    def wake_hub(self, store: Store) -> bool:
        """Tell the active hub that the database changed. Return whether there is one."""
        if not self.config.settings.database_url:
            return self.state.wake_service()
        from relay.store import postgres

        store.run_now(postgres.wake_hub)
        return store.run_now(postgres.has_active_hub)

    def bridge(self, hub: Hub, holder: str, runtimes: Mapping[str, Runtime], workspace: Workspace) -> "Bridge":
        """Build the bridge that runs this machine's agents for a hub, in this process or elsewhere."""
        from relay.bridge.checkpoints.store import CheckpointStore
        from relay.bridge.execution.turn import Timing
        from relay.bridge.sessions.pool import SessionPool
        from relay.bridge.worker import Bridge
        from relay.bridge.workspace.private_places import PrivatePlaces
        from runtimes.keeper.keepers import Keepers

        queue = self.config.settings.queue
        # The config's folder may be a project's, so only the relay's own files in it are kept private.
        path = self.config.path
        secret_files = [path.with_name(secrets.FILE_NAME), path.with_name(secrets.ENCRYPTED_FOLDER)]
        workspace = replace(workspace, own_files=[self.state.path, path, *secret_files])
        state = self.state if workspace.trusts_attached else self.bridge_state
        keepers = Keepers(state.keepers, queue.unattended_limit)
        sessions = SessionPool(
            runtimes,
            workspace,
            queue.release_after,
            queue.max_processes,
            self._api_environment(workspace),
            keepers,
            queue.stay_open_for,
        )
        timing = Timing(queue.quiet_after, queue.interrupt_grace, queue.progress_after)
        name = LOCAL_BRIDGE if workspace.trusts_attached else ""  # Over HTTP, the token names the bridge.
        places = PrivatePlaces(workspace.own_files, runtimes)
        checkpoints = CheckpointStore(self.state.checkpoints, self.config.settings.checkpoints, places.of_programs)
        bridge = Bridge(hub, name, holder, sessions, timing, self.state.terminals, checkpoints)
        notify = self.config.settings.notify
        if notify.to:
            bridge.send_alerts(notify.to, notify.after, self.state.alert_log)
        else:
            self.state.alert_log.unlink(missing_ok=True)  # What ends from now on must not be reported later.
        return bridge

    def update_bridge(self, bridge: "Bridge") -> None:
        """Bring a running bridge's timings and limits up to date with the settings."""
        queue, sessions, timing = self.config.settings.queue, bridge.sessions, bridge.timing
        sessions.release_after, sessions.max_processes = queue.release_after, queue.max_processes
        sessions.stay_open_for = queue.stay_open_for
        timing.quiet_after, timing.interrupt_grace = queue.quiet_after, queue.interrupt_grace
        timing.progress_after = queue.progress_after
        if sessions.keepers:
            sessions.keepers.unattended_seconds = queue.unattended_limit

    def _api_environment(self, workspace: Workspace) -> dict[str, str]:
        """Return the environment variables that tell an agent where the hub's API is."""
        if workspace.trusts_attached:
            return {"RELAY_HUB": self.page_access.noted_address()}
        link = self.config.settings.bridge
        environment = {"RELAY_HUB": link.hub[0]}
        if link.ca_file:
            environment["RELAY_CA_FILE"] = str(link.ca_file)
        return environment

    def runtime(self, name: str) -> Runtime:
        if name not in self.config.runtimes:
            raise UsageError(f"There is no runtime named '{name}'. Choose from: {', '.join(self.config.runtimes)}.")
        return self.config.runtime_adapters[name].create(self.config.runtimes[name])

    def runtimes(self, only: str | None = None) -> dict[str, Runtime]:
        names = [only] if only else list(self.config.runtimes)
        return {name: self.runtime(name) for name in names}

    @property
    def services_on(self) -> list[str]:
        """Return the chat services that have tokens."""
        known = addresses.platform_adapters()
        return [name for name, adapter in known.items() if any(secret in self.secrets for secret in adapter.secrets)]

    def platforms_for(self, channels: Iterable[str]) -> list[str]:
        """Return the chat services that have tokens, and those that these channels need."""
        return sorted({*self.services_on, *map(addresses.platform_of, channels)} - {ROOM})

    @property
    def platforms_on(self) -> list[str]:
        """Return the platforms that can be used: the chat services that have tokens, and the room."""
        return [*self.services_on, ROOM]

    def parse_channel(self, written: str) -> tuple[str, str, str | None]:
        return addresses.parse_channel(written, self.services_on)

    def how_to_set_up(self, platform: str) -> str:
        """Return instructions for getting a chat service's tokens and giving them to the relay."""
        file = self.config.path.with_name(secrets.FILE_NAME)
        also = [f"\nSet `{key}` under [{platform}] in {self.config.path}." for key in self.missing_settings(platform)]
        return (
            f"{addresses.platform_adapters()[platform].set_up}\n"
            f"Put those lines in {file} and run `chmod 600` on it,\nor set them in the environment.{''.join(also)}"
        )

    @contextlib.asynccontextmanager
    async def platform(self, name: str) -> AsyncIterator[Platform]:
        """Create a platform's adapter, and close it afterwards. Raise if its tokens are missing."""
        if name == ROOM:
            with contextlib.closing(self.open_store()) as store:
                yield RoomPlatform(store)
            return
        adapter = addresses.platform_adapters()[name]
        if missing := [secret for secret in adapter.secrets if secret not in self.secrets]:
            raise SetUpError(f"This needs {' and '.join(missing)}.\n{self.how_to_set_up(name)}")
        if missing := self.missing_settings(name):
            raise SetUpError(
                f"{' and '.join(adapter.secrets)} is set, but `{missing[0]}` under [{name}] in {self.config.path} "
                f"is not. Set it, or run `relay init --platform {name}`."
            )
        platform = adapter.create(self.config.platforms[name], self.secrets)
        with contextlib.ExitStack() as stack:
            open_once = cache(lambda: stack.enter_context(contextlib.closing(self.open_store())))
            platform_records.provide(name, platform, open_once)
            try:
                yield platform
            finally:
                await platform.close()

    def missing_settings(self, platform: str) -> list[str]:
        """Return the keys that a chat service needs in its table, and that are not set."""
        needed = addresses.platform_adapters()[platform].needs
        return [key for key in needed if not getattr(self.config.platforms[platform], key)]
