"""Install and remove the unit, and talk to the user's systemd."""

import getpass
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from relay.common.private_files import write_privately
from relay.config import secrets
from relay.config.settings import usual_path
from relay.errors import RelayError
from relay.installation.installation import Installation
from relay.systemd import unit
from runtimes.base import Diagnoses

# The unit gets these variables from the shell that installs it.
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
_API_KEY_NAME = re.compile(r"\w+_(API_KEY|AUTH_TOKEN|OAUTH_TOKEN)")


def unit_file(name: str) -> Path:
    return platformdirs.user_config_path() / "systemd" / "user" / name


def name_for(installation: Installation) -> str:
    """Return the name of the unit that this machine needs: the bridge's or the hub's."""
    return unit.BRIDGE if installation.hub_addresses else unit.NAME


def installed_name(*, of_bridge: bool) -> str:
    """Return the name of the hub's unit, unless the bridge's is asked for or is the only one installed."""
    is_alone = unit_file(unit.BRIDGE).exists() and not unit_file(unit.NAME).exists()
    return unit.BRIDGE if of_bridge or is_alone else unit.NAME


def systemctl(*arguments: str) -> str:
    """Run `systemctl --user`, and return its output. A failure is raised with advice."""
    try:
        result = subprocess.run(["systemctl", "--user", *arguments], capture_output=True, text=True)
    except FileNotFoundError:
        raise RelayError("This machine has no systemd. Run `relay serve` under its own service manager.") from None
    if result.returncode and "connect to" in result.stderr:
        fix = "Log in as this user, not through sudo or su, or run `relay serve` by hand."
        raise RelayError(f"Your systemd user manager cannot be reached ({result.stderr.strip()}). {fix}")
    if result.returncode:
        raise RelayError(f"`systemctl --user {arguments[0]}` failed: {result.stderr.strip()} See `relay service logs`.")
    return result.stdout.strip()


def installed_environment(name: str) -> dict[str, str] | None:
    """Return the environment that the unit and its drop-in files set, or None if it is not installed."""
    if not unit_file(name).exists():
        return None
    files = [unit_file(name), *sorted(Path(f"{unit_file(name)}.d").glob("*.conf"))]
    return {"HOME": str(Path.home())} | unit.environment_in("\n".join(file.read_text() for file in files))


def lingering_problem() -> str:
    """Return advice if the user's services stop at logout, and otherwise an empty string."""
    user = getpass.getuser()
    if Path("/var/lib/systemd/linger", user).exists():
        return ""
    return f"The service stops when you log out, and does not start at boot. Run: loginctl enable-linger {user}"


def install(installation: Installation) -> Iterator[str]:
    """Write the unit, and start or restart it. Yield a line for each step that the operator should know of."""
    version = int(re.findall(r"\d+", systemctl("show", "--property=Version", "--value"))[0])
    name = name_for(installation)
    is_bridge = name == unit.BRIDGE
    config = installation.config
    state = installation.bridge_state if is_bridge else installation.state
    if state.is_served() and not state.is_served_by_systemd():
        program = "relay bridge" if is_bridge else "relay serve"
        raise RelayError(f"`{program}` is running by hand. Stop it, and run this again.")
    environment = _environment_for_unit(installation)
    yield _save_secrets(installation)

    command = [sys.executable, "-P", "-m", "relay"]
    if config.path != usual_path():
        command += ["--config", str(config.path)]
    text = unit.for_this_shell(
        name,
        command=command,
        environment=environment,
        credentials=secrets.encrypted_files(config.path),
        systemd_version=version,
        shutdown_grace=config.settings.queue.shutdown_grace,
    )
    file = unit_file(name)
    if file.is_symlink():  # It links to the unit in the repository, which must not be overwritten.
        file.unlink()
    write_privately(file, text)
    yield f"Wrote {file}, with this shell's {', '.join(environment)}."

    in_unit = installed_environment(name) or {}
    if keys := sorted(each for each in os.environ if _API_KEY_NAME.fullmatch(each) and each not in in_unit):
        yield f"Left out: {', '.join(keys)}. If an agent needs one: `systemctl --user edit {Path(name).stem}`."
    systemctl("daemon-reload")
    systemctl("enable", name)
    systemctl("restart", name)
    next_step = "`relay doctor` checks its link" if is_bridge else "`relay url` prints the page's address"
    yield f"The service is running. {next_step}."
    yield lingering_problem()


def _environment_for_unit(installation: Installation) -> dict[str, str]:
    """Return the variables of this shell that the service needs, including those that locate the agents' settings."""
    names = [*_SHELL_VARIABLES, *_FOLDER_VARIABLES]
    for runtime in installation.runtimes().values():
        if isinstance(runtime, Diagnoses):
            names += runtime.variables
    return {name: os.environ[name] for name in names if os.environ.get(name)}


def _save_secrets(installation: Installation) -> str:
    """Save the tokens for the service, encrypted if this systemd can do that. Return a line that says where."""
    path = installation.config.path
    tokens = installation.secrets
    if not tokens:
        return "There are no tokens, so only the room is on. `relay init` adds a chat service."
    if secrets.save_encrypted(path, tokens):
        secrets.save(path, dict.fromkeys(tokens))
        folder = secrets.encrypted_files(path)[0].parent
        return f"The tokens are encrypted credentials, in {folder}, and no longer in a plain file."
    for stale in secrets.encrypted_files(path):
        if stale.stem in tokens:
            stale.unlink()
    file = secrets.save(path, tokens)
    return f"This systemd cannot encrypt a user's credentials, so the tokens are in {file}, with mode 0600."


def uninstall(name: str) -> str:
    """Stop and remove the unit, and return what to tell the operator."""
    if not unit_file(name).exists():
        return "The service is not installed."
    systemctl("disable", "--now", name)
    unit_file(name).unlink(missing_ok=True)
    systemctl("daemon-reload")
    return "The service has been stopped and removed. Its config, tokens and state stay."
