"""Keeps the list of browsers that are signed in to the page.

Each browser has a credential of its own, of which only a digest is stored. The records are files beside the page's
token, so that the CLI needs no database for them, and restoring a backup brings no revoked browser back.
"""

import contextlib
import hmac
import json
import os
import re
import secrets
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from relay.common.private_files import write_privately
from relay.errors import RelayError
from relay.protocol.http import digest_of

_ID = re.compile(r"[0-9a-f]{8}")
_LAST_USE_PRECISION_SECONDS = 60  # The last use is recorded only this often, so that not every call writes to disk.
# Each key is a piece of a User-Agent header. The first that matches wins, since Edge also claims to be Chrome.
_BROWSERS = {"Edg": "Edge", "Firefox": "Firefox", "Chrom": "Chrome", "Safari": "Safari"}
_SYSTEMS = {
    "Android": "Android",
    "iPhone": "iPhone",
    "iPad": "iPad",
    "Mac OS": "macOS",
    "Windows": "Windows",
    "Linux": "Linux",
}


@dataclass(frozen=True, slots=True)
class Device:
    id: str
    browser: str
    signed_in_at: float
    last_used_at: float


def _describe(user_agent: str) -> str:
    browser = next((name for piece, name in _BROWSERS.items() if piece in user_agent), "A browser")
    system = next((name for piece, name in _SYSTEMS.items() if piece in user_agent), "")
    return f"{browser} on {system}" if system else browser


class Devices:
    """A folder with one file for each signed-in browser. A file's modification time is its browser's last use."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, user_agent: str) -> str:
        """Sign a browser in, and return its new credential."""
        device_id = secrets.token_hex(4)
        credential = f"{device_id}.{secrets.token_hex(24)}"
        record = {"digest": digest_of(credential), "browser": _describe(user_agent), "signed_in_at": time.time()}
        write_privately(self.folder / device_id, json.dumps(record))
        return credential

    def id_of(self, credential: str) -> str | None:
        """Return the id of the browser that has this credential, or None if it is not signed in.

        The file is read each time, so that a revocation takes effect at once.
        """
        device_id = credential.partition(".")[0]
        if not _ID.fullmatch(device_id):
            return None
        file = self.folder / device_id
        try:
            digest = json.loads(file.read_bytes())["digest"]
        except (OSError, ValueError):
            return None
        if not hmac.compare_digest(digest, digest_of(credential)):
            return None
        with contextlib.suppress(OSError):
            if time.time() - file.stat().st_mtime > _LAST_USE_PRECISION_SECONDS:
                os.utime(file)
        return device_id

    def listed(self) -> list[Device]:
        """Return the signed-in browsers, the oldest first."""
        devices = []
        for file in self.folder.glob("[0-9a-f]*"):
            with contextlib.suppress(OSError, ValueError):
                record = json.loads(file.read_bytes())
                devices.append(Device(file.name, record["browser"], record["signed_in_at"], file.stat().st_mtime))
        return sorted(devices, key=lambda device: device.signed_in_at)

    def revoke(self, device_id: str) -> None:
        if not (_ID.fullmatch(device_id) and (self.folder / device_id).exists()):
            raise RelayError(f"No browser has the id '{device_id}'. `relay devices` lists them.")
        (self.folder / device_id).unlink(missing_ok=True)

    def revoke_all(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self.folder)
        self.folder.mkdir(mode=0o700, exist_ok=True)
