"""Installing the unit, and asking the user's systemd."""

import getpass
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from relay.common.private_files import write_privately
from relay.config import sealed, secrets
from relay.config.settings import usual_path
from relay.errors import RelayError
from relay.installation.installation import Installation
from relay.systemd import unit
from runtimes.base import Diagnoses

_CARRIED = (
    "PATH",
    "LANG",
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "HTTPS_PROXY",
    "https_proxy",
    "NO_PROXY",
    "no_proxy",
)
_FOLDERS = tuple(f"XDG_{kind}_HOME" for kind in ("CONFIG", "STATE", "CACHE", "DATA"))
_AGENTS_KEY = re.compile(r"\w+_(API_KEY|AUTH_TOKEN|OAUTH_TOKEN)")


def unit_file(name: str) -> Path:
    return platformdirs.user_config_path() / "systemd" / "user" / name


def name_for(installation: Installation) -> str:
    return unit.BRIDGE if installation.hub_addresses else unit.NAME


def installed_name(*, of_bridge: bool) -> str:
    """The hub's, unless the bridge's is asked for or is the only one."""
    is_alone = unit_file(unit.BRIDGE).exists() and not unit_file(unit.NAME).exists()
    return unit.BRIDGE if of_bridge or is_alone else unit.NAME


def systemctl(*arguments: str) -> str:
    try:
        ran = subprocess.run(["systemctl", "--user", *arguments], capture_output=True, text=True)
    except FileNotFoundError:
        raise RelayError("This machine has no systemd. Run `relay serve` under its own service manager.") from None
    if ran.returncode and "connect to" in ran.stderr:
        fix = "Log in as this user, not through sudo or su, or run `relay serve` by hand."
        raise RelayError(f"Your systemd user manager cannot be reached ({ran.stderr.strip()}). {fix}")
    if ran.returncode:
        raise RelayError(f"`systemctl --user {arguments[0]}` failed: {ran.stderr.strip()} See `relay service logs`.")
    return ran.stdout.strip()


def installed_environment(name: str) -> dict[str, str] | None:
    if not unit_file(name).exists():
        return None
    files = [unit_file(name), *sorted(Path(f"{unit_file(name)}.d").glob("*.conf"))]
    return {"HOME": str(Path.home())} | unit.environment_in("\n".join(file.read_text() for file in files))


def lingering_problem() -> str:
    user = getpass.getuser()
    if Path("/var/lib/systemd/linger", user).exists():
        return ""
    return f"The service stops when you log out, and does not start at boot. Run: loginctl enable-linger {user}"


def install(installation: Installation) -> Iterator[str]:
    """And start it, or start it again. Yields what it has done."""
    version = int(re.findall(r"\d+", systemctl("show", "--property=Version", "--value"))[0])
    name, config = name_for(installation), installation.config
    state = installation.bridge_state if name == unit.BRIDGE else installation.state
    if state.ring() and not state.is_served_by_systemd():
        raise RelayError(
            f"`relay {'bridge' if name == unit.BRIDGE else 'serve'}` is running by hand. Stop it, and run this again."
        )
    names = [*_CARRIED, *_FOLDERS]
    names += [one for each in installation.runtimes().values() if isinstance(each, Diagnoses) for one in each.variables]
    environment = {each: os.environ[each] for each in names if os.environ.get(each)}
    yield _keep_secrets(installation)
    command = [
        sys.executable,
        "-P",
        "-m",
        "relay",
        *(["--config", str(config.path)] if config.path != usual_path() else []),
    ]
    grace = config.settings.queue.shutdown_grace
    if unit_file(name).is_symlink():  # to the checked-in unit
        unit_file(name).unlink()
    write_privately(
        unit_file(name), unit.for_this_shell(command, environment, sealed.files(config.path), version, grace, name)
    )
    yield f"Wrote {unit_file(name)}, with this shell's {', '.join(environment)}."
    if keys := sorted(filter(_AGENTS_KEY.fullmatch, os.environ.keys() - (installed_environment(name) or {}).keys())):
        yield f"Left out: {', '.join(keys)}. If an agent needs one: `systemctl --user edit {Path(name).stem}`."
    systemctl("daemon-reload")
    systemctl("enable", name)
    systemctl("restart", name)
    then = "`relay doctor` checks its link" if name == unit.BRIDGE else "`relay url` prints the page's address"
    yield f"The service is running. {then}."
    yield lingering_problem()


def _keep_secrets(installation: Installation) -> str:
    path, tokens = installation.config.path, installation.secrets
    if not tokens:
        return "There are no tokens, so only the room is on. `relay init` adds Slack or Discord."
    if sealed.write(path, tokens):
        secrets.save(path, dict.fromkeys(tokens))
        return (
            f"The tokens are encrypted credentials, in {sealed.files(path)[0].parent}, and no longer in a plain file."
        )
    for stale in sealed.files(path):
        if stale.stem in tokens:
            stale.unlink()
    file = secrets.save(path, tokens)
    return f"This systemd cannot encrypt a user's credentials, so the tokens are in {file}, with mode 0600."


def uninstall(name: str) -> str:
    if not unit_file(name).exists():
        return "The service is not installed."
    systemctl("disable", "--now", name)
    unit_file(name).unlink(missing_ok=True)
    systemctl("daemon-reload")
    return "The service has been stopped and removed. Its config, tokens and state stay."
