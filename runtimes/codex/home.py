"""Where Codex keeps its files, and what they show about its daemon."""

import os
from collections.abc import Mapping
from pathlib import Path


def codex_home(environment: Mapping[str, str] = os.environ) -> Path:
    """Return the folder that Codex uses when it runs with this environment."""
    return Path(environment.get("CODEX_HOME") or Path(environment.get("HOME") or Path.home(), ".codex"))


def daemon_socket() -> Path:
    """Return the path of the daemon's socket. Codex links to it, because a socket's own path must be short."""
    return (codex_home() / "app-server-control" / "app-server-control.sock").resolve()


def may_have_open_sessions() -> bool:
    """Return False if it is certain that no Codex process has a session open."""
    try:
        return any(not lock.name.startswith(".") for lock in (codex_home() / "thread-writer-locks").iterdir())
    except OSError:
        return True
