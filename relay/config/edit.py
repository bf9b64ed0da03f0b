"""Changing the config file, with its comments kept."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import tomlkit

from relay.common.private_files import replacing
from relay.config import settings


@contextlib.contextmanager
def _editing(path: Path) -> Iterator[tomlkit.TOMLDocument]:
    """The new file is loaded before it replaces the old."""
    yield (document := tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else ""))
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with replacing(path) as fresh:
        fresh.write_text(tomlkit.dumps(document), encoding="utf-8")
        settings.load(fresh)


def add_admin_and_default(path: Path, admin: str | None, channel: str | None) -> None:
    """A default channel that is set stays."""
    with _editing(path) as document:
        if admin and admin not in map(str.strip, document.get("admins", ())):
            document.setdefault("admins", []).append(admin)
        if channel:
            document.setdefault("default_channel", channel)


def set_hub(path: Path, addresses: list[str]) -> None:
    if settings.load(path).settings.bridge.hub != addresses:
        with _editing(path) as document:
            document.setdefault("bridge", tomlkit.table())["hub"] = addresses
