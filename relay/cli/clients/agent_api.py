"""Finding the hub and an agent token, for `relay route` and `relay mcp`."""

import os
from pathlib import Path

from relay.api import Client
from relay.cli.app import config_path, hub_options
from relay.errors import SetUpError

_PATIENCE_SECONDS = 10  # for a relay that is restarting


def client(token_file: Path | None, *, patient: bool = True) -> Client:
    """The environment wins, since that is where the relay puts a session's own token."""
    hub, ca_file, token = [*hub_options(), os.environ.get("RELAY_HUB", "")][0], "", ""
    if token_file and not os.environ.get("RELAY_TOKEN"):
        try:
            token = token_file.expanduser().read_text(encoding="utf-8-sig", errors="replace")
        except OSError as error:
            raise SetUpError(f"Cannot read the token from {token_file}: {error.strerror}.") from None
    if not hub:
        from relay.config import settings
        from relay.config.page_token import PageAccess
        from relay.config.state_folder import StateFolder

        loaded = settings.load(config_path()).settings
        ca_file = str(loaded.bridge.ca_file or "")
        hub = [*loaded.bridge.hub, ""][0] or PageAccess(StateFolder(loaded.state_dir), loaded.web).address()
    return Client(hub, token, ca_file=ca_file, patience=_PATIENCE_SECONDS * patient)
