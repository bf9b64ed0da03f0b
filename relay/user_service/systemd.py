"""Install and remove the unit, and talk to the user's systemd."""

import getpass
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from relay.common.private_files import write_privately
from relay.config import secrets
from relay.errors import RelayError
from relay.installation.installation import Installation
from relay.user_service import set_up, systemd_unit


def _systemctl(*arguments: str) -> str:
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


class Systemd:
    """The hub's unit, or the bridge's."""

    def __init__(self, *, is_bridge: bool) -> None:
        self.is_bridge = is_bridge
        self._name = systemd_unit.BRIDGE if is_bridge else systemd_unit.NAME
        self.file = platformdirs.user_config_path() / "systemd" / "user" / self._name

    def environment(self) -> dict[str, str]:
        """Return the environment that the installed unit and its drop-in files set."""
        files = [self.file, *sorted(Path(f"{self.file}.d").glob("*.conf"))]
        return {"HOME": str(Path.home())} | systemd_unit.environment_in("\n".join(file.read_text() for file in files))

    def install(self, installation: Installation) -> Iterator[str]:
        """Write the unit, and start or restart it. Yield a line for each step that the operator should know of."""
        version = int(re.findall(r"\d+", _systemctl("show", "--property=Version", "--value"))[0])
        set_up.refuse_if_run_by_hand(installation)
        environment = set_up.environment(installation)
        yield _save_secrets(installation)

        text = systemd_unit.for_this_shell(
            self._name,
            command=set_up.relay_command(installation),
            environment=environment,
            credentials=secrets.encrypted_files(installation.config.path),
            systemd_version=version,
            shutdown_grace=installation.config.settings.queue.shutdown_grace,
        )
        if self.file.is_symlink():  # It links to the unit in the repository, which must not be overwritten.
            self.file.unlink()
        write_privately(self.file, text)
        yield f"Wrote {self.file}, with this shell's {', '.join(environment)}."

        if keys := set_up.keys_left_out(self.environment()):
            yield f"Left out: {keys}. If an agent needs one: `systemctl --user edit {self.file.stem}`."
        _systemctl("daemon-reload")
        _systemctl("enable", self._name)
        _systemctl("restart", self._name)
        yield set_up.now_running(installation)
        yield lingering_problem()

    def stop(self) -> None:
        _systemctl("stop", self._name)

    def uninstall(self) -> None:
        _systemctl("disable", "--now", self._name)
        self.file.unlink(missing_ok=True)
        _systemctl("daemon-reload")

    def status_command(self) -> list[str]:
        return ["systemctl", "--user", "status", "--no-pager", self._name]

    def logs_command(self, lines: int, *, follow: bool) -> list[str]:
        command = ["journalctl", f"--user-unit={self._name}", "--no-pager", f"--lines={lines}"]
        return [*command, "--follow"] if follow else command


def lingering_problem() -> str:
    """Return advice if the user's services stop at logout, and otherwise an empty string."""
    user = getpass.getuser()
    if Path("/var/lib/systemd/linger", user).exists():
        return ""
    return f"The service stops when you log out, and does not start at boot. Run: loginctl enable-linger {user}"


def _save_secrets(installation: Installation) -> str:
    """Save the tokens for the service, encrypted if this systemd can do that. Return a line that says where."""
    path = installation.config.path
    tokens = installation.secrets
    if not tokens:
        return set_up.NO_TOKENS
    if secrets.save_encrypted(path, tokens):
        secrets.save(path, dict.fromkeys(tokens))
        folder = secrets.encrypted_files(path)[0].parent
        return f"The tokens are encrypted credentials, in {folder}, and no longer in a plain file."
    for stale in secrets.encrypted_files(path):
        if stale.stem in tokens:
            stale.unlink()
    file = secrets.save(path, tokens)
    return f"This systemd cannot encrypt a user's credentials, so the tokens are in {file}, with mode 0600."
