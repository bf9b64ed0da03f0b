"""Install and remove a launchd agent on macOS."""

import os
import plistlib
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from xml.parsers.expat import ExpatError

from relay.common.private_files import write_privately
from relay.config import secrets
from relay.errors import RelayError
from relay.installation.installation import Installation
from relay.user_service import set_up
from relay.user_service.notify import UNDER_LAUNCHD

_WAIT_SECONDS = 90


def _launchctl(*arguments: str) -> None:
    result = subprocess.run(["launchctl", *arguments], capture_output=True, text=True)
    if result.returncode:
        fix = "Log in at the Mac's own screen as this user, or run `relay serve` by hand."
        raise RelayError(f"`launchctl {arguments[0]}` failed: {result.stderr.strip()} {fix}")


def _wait_until(condition: Callable[[], bool], what_else: str) -> None:
    deadline = time.monotonic() + _WAIT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise RelayError(f"The service has not {what_else} in {_WAIT_SECONDS} seconds. See `relay service logs`.")
        time.sleep(0.1)


class Launchd:
    """The hub's launchd agent, or the bridge's."""

    def __init__(self, *, is_bridge: bool) -> None:
        self.is_bridge = is_bridge
        self._label = "agent-relay-bridge" if is_bridge else "agent-relay"
        self._domain = f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{self._label}"
        self._log = Path.home() / "Library" / "Logs" / "agent-relay" / f"{self._label}.log"
        self.file = Path.home() / "Library" / "LaunchAgents" / f"{self._label}.plist"

    def environment(self) -> dict[str, str]:
        """Return the environment that the installed file sets."""
        try:
            variables = plistlib.loads(self.file.read_bytes()).get("EnvironmentVariables", {})
        except (ExpatError, ValueError) as error:
            raise RelayError(f"{self.file} cannot be read: {error}. Correct it, or delete it.") from None
        return {"HOME": str(Path.home())} | dict(variables)

    def install(self, installation: Installation) -> Iterator[str]:
        """Write the agent's file, and start or restart it. Yield a line for each step."""
        set_up.refuse_if_run_by_hand(installation)
        from_shell = set_up.environment(installation)
        earlier = self.environment() if self.file.exists() else {}
        added_by_hand = {name: value for name, value in earlier.items() if set_up.API_KEY_NAME.fullmatch(name)}
        if tokens := installation.secrets:
            yield f"The tokens are in {secrets.save(installation.config.path, tokens)}, with mode 0600."
        else:
            yield set_up.NO_TOKENS
        self._log.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_privately(self.file, self._text(installation, from_shell | added_by_hand))
        yield f"Wrote {self.file}, with this shell's {', '.join(from_shell)}."
        if keys := set_up.keys_left_out(added_by_hand):
            yield f"Left out: {keys}. If an agent needs one, add it to that file's variables, and run this again."
        self.stop()
        _launchctl("enable", self._target)
        _launchctl("bootstrap", self._domain, str(self.file))
        _wait_until(set_up.state_of(installation).is_served, "started")
        yield set_up.now_running(installation)

    def _text(self, installation: Installation, environment: dict[str, str]) -> str:
        settings = {
            "Label": self._label,
            "ProgramArguments": [*set_up.relay_command(installation), "bridge" if self.is_bridge else "serve"],
            "EnvironmentVariables": environment | {UNDER_LAUNCHD: "1"},
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ExitTimeOut": round(installation.config.settings.queue.shutdown_grace) + 30,
            "AbandonProcessGroup": True,  # The agents' turns go on when the relay stops.
            "ProcessType": "Interactive",  # Otherwise macOS throttles the agents' use of the processor and the disk.
            "SoftResourceLimits": {"Core": 0, "NumberOfFiles": 4096},  # A core dump would hold the tokens.
            "StandardOutPath": str(self._log),
            "StandardErrorPath": str(self._log),
        }
        try:
            return plistlib.dumps(settings).decode()
        except ValueError:
            raise RelayError("A path or a variable has a control character, which launchd cannot take.") from None

    def _is_loaded(self) -> bool:
        return subprocess.run(self.status_command(), capture_output=True).returncode == 0

    def stop(self) -> None:
        if self._is_loaded():
            # This may return, or even report an error, while the service is still stopping.
            subprocess.run(["launchctl", "bootout", self._target], capture_output=True)
            _wait_until(lambda: not self._is_loaded(), "stopped")

    def uninstall(self) -> None:
        self.stop()
        self.file.unlink(missing_ok=True)

    def status_command(self) -> list[str]:
        return ["launchctl", "print", self._target]

    def logs_command(self, lines: int, *, follow: bool) -> list[str]:
        if not self._log.exists():
            raise RelayError("The service has no log yet. Run `relay service install`.")
        return ["tail", "-n", str(lines), *(["-F"] if follow else []), str(self._log)]
