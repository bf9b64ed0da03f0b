"""Find the hub and an agent token, for `relay route` and `relay mcp`."""

import os
from pathlib import Path

from relay.api import Client
from relay.cli.app import config_path, hub_options
from relay.errors import SetUpError

_PATIENCE_SECONDS = 10  # This is long enough for a relay to restart.


def client(token_file: Path | None, *, patient: bool = True) -> Client:
    """Return an API client. A `patient` one waits for a hub that is restarting.

    RELAY_TOKEN takes precedence over the file, since that is where the relay puts a session's own token.
    """
    token = ""
    if token_file and not os.environ.get("RELAY_TOKEN"):
        try:
            token = token_file.expanduser().read_text(encoding="utf-8-sig", errors="replace")
        except OSError as error:
            raise SetUpError(f"Cannot read the token from {token_file}: {error.strerror}.") from None
    hub = hub_options()[0] if hub_options() else os.environ.get("RELAY_HUB", "")
    ca_file = ""
    if not hub:
        hub, ca_file = _configured_hub()
    return Client(hub, token, ca_file=ca_file, patience=_PATIENCE_SECONDS if patient else 0)


def _configured_hub() -> tuple[str, str]:
    """Return the hub's address and the CA file from the config. If it names no hub, use the relay on this machine."""
    from relay.config import settings
    from relay.config.page_token import PageAccess
    from relay.config.state_folder import StateFolder

    loaded = settings.load(config_path()).settings
    ca_file = str(loaded.bridge.ca_file or "")
    if loaded.bridge.hub:
        return loaded.bridge.hub[0], ca_file
    return PageAccess(StateFolder(loaded.state_dir), loaded.web).address(), ca_file
