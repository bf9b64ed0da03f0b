"""Changing the config file, with its comments kept."""

from pathlib import Path

import tomlkit

from relay import config
from relay.private_files import replacing


def add_admin_and_default(path: Path, admin: str | None, channel: str | None) -> None:
    """The new file is loaded before it replaces the old. A default channel that is set stays."""
    document = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
    if admin and admin not in map(str.strip, document.get("admins", ())):
        document.setdefault("admins", []).append(admin)
    if channel:
        document.setdefault("default_channel", channel)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with replacing(path) as fresh:
        fresh.write_text(tomlkit.dumps(document), encoding="utf-8")
        config.load(fresh)
