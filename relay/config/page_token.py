"""The page's token and address, kept in the state folder so that the CLI can find them."""

import secrets

from relay.common.private_files import write_privately
from relay.common.redact import hide
from relay.config.devices import Devices
from relay.config.settings import Web
from relay.config.state_folder import StateFolder
from relay.errors import RelayError

_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def local_address(host: str, port: int) -> str:
    host = _ANY_ADDRESS.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


class PageAccess:
    def __init__(self, state: StateFolder, settings: Web) -> None:
        self._state, self._settings = state, settings
        self._token_file, self._address_file = state.path / "web-token", state.path / "web-address"
        self.devices = Devices(state.path / "devices")

    def token(self) -> str:
        """Read each time, so that a rotation holds at once."""
        try:
            token = self._token_file.read_text(errors="replace").strip()
        except FileNotFoundError:
            token = ""
        # A token with no such folder is from when browsers held it as a cookie, which other servers may have received.
        if not (token and self.devices.folder.exists()):
            return self.rotate()
        hide(token)
        return token

    def rotate(self) -> str:
        self._state.create()
        write_privately(self._token_file, secrets.token_urlsafe(32))
        self.devices.revoke_all()
        return self.token()

    def metrics_token(self) -> str:
        """Good for nothing else, so that a scraper is not given a shell."""
        if not (file := self._state.path / "metrics-token").exists():
            write_privately(file, secrets.token_urlsafe(32))
        return file.read_text().strip()

    def note_port(self, port: int) -> None:
        self._address_file.write_text(local_address(self._settings.host, port))

    def address(self) -> str:
        """Of the running service."""
        if not self._state.ring():
            raise RelayError("The relay is not running. Start it with `relay serve`.")
        return self.noted_address()

    def noted_address(self) -> str:
        return self._address_file.read_text()

    def url(self) -> str:
        settings = self._settings
        planned = not self._state.ring() and settings.port and local_address(settings.host, settings.port)
        return f"{settings.public_url or planned or self.address()}/?token={self.token()}"
