"""The browsers that are signed in to the page. Each has a credential of its own, of which only a digest is stored.

They are files beside the page's token, so that the CLI needs no database and a restore brings none back.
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
_NOTED_EVERY_SECONDS = 60  # so that not every call is a write
_BROWSERS = {"Edg": "Edge", "Firefox": "Firefox", "Chrom": "Chrome", "Safari": "Safari"}
_SYSTEMS = {"Android": "Android", "iPhone": "iPhone", "iPad": "iPad", "Mac OS": "macOS", "Windows": "Windows"}


@dataclass(frozen=True, slots=True)
class Device:
    id: str
    browser: str
    signed_in_at: float
    last_used_at: float


def _described(user_agent: str) -> str:
    browser = next((name for sign, name in _BROWSERS.items() if sign in user_agent), "A browser")
    system = next((name for sign, name in (_SYSTEMS | {"Linux": "Linux"}).items() if sign in user_agent), "")
    return f"{browser} on {system}" if system else browser


class Devices:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, user_agent: str) -> str:
        """Returns the new browser's credential."""
        credential = f"{(number := secrets.token_hex(4))}.{secrets.token_hex(24)}"
        record = {"digest": digest_of(credential), "browser": _described(user_agent), "signed_in_at": time.time()}
        write_privately(self.folder / number, json.dumps(record))
        return credential

    def id_of(self, credential: str) -> str | None:
        """None unless it is signed in. It is read each time, so that a revocation holds at once."""
        if not _ID.fullmatch(number := credential.partition(".")[0]):
            return None
        try:
            digest = json.loads((file := self.folder / number).read_bytes())["digest"]
        except (OSError, ValueError):
            return None
        if not hmac.compare_digest(digest, digest_of(credential)):
            return None
        with contextlib.suppress(OSError):
            if time.time() - file.stat().st_mtime > _NOTED_EVERY_SECONDS:
                os.utime(file)
        return number

    def listed(self) -> list[Device]:
        found = []
        for file in self.folder.glob("[0-9a-f]*"):
            with contextlib.suppress(OSError, ValueError):
                record = json.loads(file.read_bytes())
                found.append(Device(file.name, record["browser"], record["signed_in_at"], file.stat().st_mtime))
        return sorted(found, key=lambda device: device.signed_in_at)

    def revoke(self, number: str) -> None:
        if not (_ID.fullmatch(number) and (self.folder / number).exists()):
            raise RelayError(f"No browser has the id '{number}'. `relay devices` lists them.")
        (self.folder / number).unlink(missing_ok=True)

    def revoke_all(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self.folder)
        self.folder.mkdir(mode=0o700, exist_ok=True)
