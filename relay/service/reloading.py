"""Read the config again while the service runs, and apply what needs no restart."""

from collections.abc import Awaitable, Callable

import structlog

from relay.config import secrets, settings
from relay.errors import RelayError
from relay.installation.installation import Installation
from relay.service.signals import Signals

log = structlog.get_logger()

_APPLIED_IN_PLACE = ("admins", "allowed_roots", "brakes", "profiles", "queue", "retention", "default_channel")


class Reloader:
    """Reloads the config at each request. `apply` hands the new settings to the parts that have copied them."""

    def __init__(self, installation: Installation, signals: Signals, *, is_bridge: bool = False) -> None:
        self._installation = installation
        self._signals = signals
        self._is_bridge = is_bridge
        self._tokens_written_at = self._when_tokens_were_written()

    def _when_tokens_were_written(self) -> list[int]:
        path = self._installation.config.path
        files = [path.with_name(secrets.FILE_NAME), *secrets.encrypted_files(path)]
        return [file.stat().st_mtime_ns for file in files if file.exists()]

    async def run(self, apply: Callable[[], Awaitable[None]]) -> None:
        while True:
            await self._signals.reload_wanted.wait()
            self._signals.reload_wanted.clear()
            outcome = await self._reload(apply)
            log.info(outcome)
            installation = self._installation
            (installation.bridge_state if self._is_bridge else installation.state).answer(outcome)

    async def _reload(self, apply: Callable[[], Awaitable[None]]) -> str:
        """Reload, and return a sentence on what has come of it."""
        try:
            needing_restart = ", ".join(self._take_new_settings())
        except RelayError as error:
            return f"The config was not reloaded, and nothing has changed. {error}"
        await apply()
        if not needing_restart:
            return "The config has been reloaded."
        if self._signals.restart():
            return f"The relay is restarting, because of a change to: {needing_restart}. Running turns go on."
        return (
            f"The config has been reloaded, apart from: {needing_restart}. For that, stop the relay and start it again."
        )

    def _take_new_settings(self) -> list[str]:
        """Change the running settings as far as that is possible. Return the names of the other changes."""
        config = self._installation.config
        if config.is_a_credential:  # systemd makes its copy only when it starts the service.
            return ["the config"]
        is_named = config.path != settings.usual_path()
        new = settings.load(config.path if is_named else None)
        if self._is_bridge:
            Installation(new, {}).bridge_workspace()  # A bridge must have roots.
        before, after = config.as_written, new.as_written
        changed = [key for key in {**before, **after} if before.get(key) != after.get(key)]
        running = config.settings
        running.allowed_roots[:] = new.settings.allowed_roots  # The bridge's workspace has this same list.
        for key in _APPLIED_IN_PLACE:
            if key != "allowed_roots":
                setattr(running, key, getattr(new.settings, key))
        needing_restart = [key for key in changed if key not in _APPLIED_IN_PLACE]
        if self._when_tokens_were_written() != self._tokens_written_at:
            needing_restart.append("the tokens")
        return needing_restart
