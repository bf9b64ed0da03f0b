"""The page's token and address, kept in the state folder so that the CLI can find them."""

import os
import secrets
import tempfile
from pathlib import Path

from relay.config import Web
from relay.errors import RelayError
from relay.redact import hide
from relay.state_folder import StateFolder

_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def local_address(host: str, port: int) -> str:
    host = _ANY_ADDRESS.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


class Entrance:
    def __init__(self, state: StateFolder, settings: Web) -> None:
        self._state, self._settings = state, settings
        self._token_file, self._address_file = state.path / "web-token", state.path / "web-address"

    def token(self) -> str:
        """Read each time, so that a rotation holds at once."""
        try:
            token = self._token_file.read_text(errors="replace").strip()
        except FileNotFoundError:
            token = ""
        if not token:
            return self.rotate()
        hide(token, "secret")
        return token

    def rotate(self) -> str:
        self._state.create()
        descriptor, fresh = tempfile.mkstemp(dir=self._state.path)  # with mode 0600
        with os.fdopen(descriptor, "w") as file:
            file.write(secrets.token_urlsafe(32))
        Path(fresh).replace(self._token_file)
        return self.token()

    def note_port(self, port: int) -> None:
        self._address_file.write_text(local_address(self._settings.host, port))

    def address(self) -> str:
        """Of the running service."""
        if not self._state.ring():
            raise RelayError("The relay is not running. Start it with `relay serve`.")
        return self._address_file.read_text()

    def url(self) -> str:
        settings = self._settings
        planned = not self._state.ring() and settings.port and local_address(settings.host, settings.port)
        return f"{settings.public_url or planned or self.address()}/?token={self.token()}"
