"""Changes the config file, and keeps its comments and layout."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import tomlkit

from relay.common.private_files import replacing
from relay.config import settings


@contextlib.contextmanager
def _editing(path: Path) -> Iterator[tomlkit.TOMLDocument]:
    """Yield the config as a document, and save it afterwards. The old file stays unless the new one is valid."""
    document = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
    yield document
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with replacing(path) as temporary:
        temporary.write_text(tomlkit.dumps(document), encoding="utf-8")
        settings.load(temporary)


def add_admin_and_default(path: Path, admin: str | None, channel: str | None) -> None:
    """Add a person to `admins`, and set `default_channel` unless it is set already."""
    with _editing(path) as document:
        if admin and admin not in map(str.strip, document.get("admins", ())):
            document.setdefault("admins", []).append(admin)
        if channel:
            document.setdefault("default_channel", channel)


def set_notify(path: Path, to: str, more_roots: Sequence[str]) -> None:
    """Set `to` under [notify], and add these folders to `allowed_roots`."""
    with _editing(path) as document:
        for root in more_roots:
            document.setdefault("allowed_roots", []).append(root)
        document.setdefault("notify", tomlkit.table())["to"] = to


def set_in_table(path: Path, table: str, key: str, value: str) -> None:
    """Set one key of a table, such as `public_url` under [web]."""
    with _editing(path) as document:
        document.setdefault(table, tomlkit.table())[key] = value


def set_hub(path: Path, addresses: list[str]) -> None:
    """Set `hub` under [bridge]. The file is not touched if it has these addresses already."""
    if settings.load(path).settings.bridge.hub != addresses:
        with _editing(path) as document:
            document.setdefault("bridge", tomlkit.table())["hub"] = addresses
