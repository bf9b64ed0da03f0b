"""Works out what a service runs, and with which of this shell's variables and tokens."""

import os
import re
import sys
from collections.abc import Container

from relay.config.settings import usual_path
from relay.config.state_folder import StateFolder
from relay.errors import RelayError
from relay.installation.installation import Installation
from runtimes.base import Diagnoses

API_KEY_NAME = re.compile(r"\w+_(API_KEY|AUTH_TOKEN|OAUTH_TOKEN)")
NO_TOKENS = "There are no tokens, so only the room is on. `relay init` adds a chat service."
# The service gets these variables from the shell that installs it.
_SHELL_VARIABLES = (
    "PATH",
    "LANG",
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "HTTPS_PROXY",
    "https_proxy",
    "NO_PROXY",
    "no_proxy",
)
_FOLDER_VARIABLES = tuple(f"XDG_{kind}_HOME" for kind in ("CONFIG", "STATE", "CACHE", "DATA"))


def state_of(installation: Installation) -> StateFolder:
    return installation.bridge_state if installation.hub_addresses else installation.state


def refuse_if_run_by_hand(installation: Installation) -> None:
    state = state_of(installation)
    if state.is_served() and not state.is_served_as_a_service():
        program = "relay bridge" if installation.hub_addresses else "relay serve"
        raise RelayError(f"`{program}` is running by hand. Stop it, and run this again.")


def relay_command(installation: Installation) -> list[str]:
    """Return the command that runs this `relay` with this config."""
    path = installation.config.path
    return [sys.executable, "-P", "-m", "relay", *(["--config", str(path)] if path != usual_path() else [])]


def environment(installation: Installation) -> dict[str, str]:
    """Return the variables of this shell that the service needs, including those that locate the agents' settings."""
    names = [*_SHELL_VARIABLES, *_FOLDER_VARIABLES]
    for runtime in installation.runtimes().values():
        if isinstance(runtime, Diagnoses):
            names += runtime.variables
    return {name: os.environ[name] for name in names if os.environ.get(name)}


def keys_left_out(in_service: Container[str]) -> str:
    """Name this shell's API keys that the service lacks."""
    return ", ".join(sorted(name for name in os.environ if API_KEY_NAME.fullmatch(name) and name not in in_service))


def now_running(installation: Installation) -> str:
    if installation.hub_addresses:
        return "The service is running. `relay doctor` checks its link."
    return "The service is running. `relay url` prints the page's address."
