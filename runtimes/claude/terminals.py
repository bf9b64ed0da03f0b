"""Follow Claude Code's open terminals through the file that each keeps about itself. This starts no process."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path

import psutil

from runtimes.base import OpenTerminal
from runtimes.claude.history import config_folder
from runtimes.claude.records.mod import SessionEntry
from runtimes.plugins.registry import TerminalRegistry
from runtimes.process import marker_of
from runtimes.system import identity_of, runs_since

_POLL_SECONDS = 1


def _read(file: Path) -> SessionEntry | None:
    """Return the file's entry if its process is still running. A killed one leaves its file."""
    with contextlib.suppress(OSError, ValueError):
        entry = SessionEntry.model_validate_json(file.read_bytes())
        if runs_since(entry.pid, entry.proc_start):
            return entry
    return None


def _is_terminal(entry: SessionEntry) -> bool:
    with contextlib.suppress(psutil.Error):
        return entry.kind == "interactive" and entry.entrypoint == "cli" and not marker_of(psutil.Process(entry.pid))
    return False


def running() -> list[SessionEntry]:
    """Return the entries of all Claude Code's processes, whether or not they are terminals."""
    return [entry for file in sorted(config_folder().glob("sessions/*.json")) if (entry := _read(file))]


def is_only_holder(pid: int | None, session_id: str) -> bool:
    """Return whether the files show that no other process has this one's session. If in doubt, return False."""
    try:
        files = config_folder().glob("sessions/*.json")
        listed = [SessionEntry.model_validate_json(file.read_bytes()) for file in files]
    except (OSError, ValueError):  # A file is being written, or has a form that only Claude Code can read.
        return False
    return [entry.pid for entry in listed if entry.session_id == session_id and psutil.pid_exists(entry.pid)] == [pid]


def entries() -> list[SessionEntry]:
    """Return the entries of the terminals."""
    return [entry for entry in running() if _is_terminal(entry)]


def entry_of(pid: int) -> SessionEntry | None:
    """Return the process's entry, if it is a terminal."""
    entry = _read(config_folder() / "sessions" / f"{pid}.json")
    return entry if entry and entry.pid == pid and _is_terminal(entry) else None


def as_open_terminal(entry: SessionEntry) -> OpenTerminal:
    if entry.status == "idle" or entry.waiting_for == "dialog open":  # an open menu asks nobody for anything
        return OpenTerminal(entry.session_id, entry.cwd, "idle")
    return OpenTerminal(entry.session_id, entry.cwd, "waiting" if entry.status == "waiting" else "busy")


async def observe(
    registry: TerminalRegistry, folder: Path, on_change: Callable[[Sequence[OpenTerminal]], None]
) -> None:
    """Report every terminal. One that has the plugin speaks for itself, and the rest are read from their files."""
    listed: list[SessionEntry] = []
    published: list[OpenTerminal] = []

    def publish() -> None:
        nonlocal published
        connected = {terminal.pid for terminal in registry.connected}
        terminals = [terminal.as_open_terminal() for terminal in registry.connected]
        terminals += [as_open_terminal(entry) for entry in listed if entry.pid not in connected]
        if terminals != published:
            published = terminals
            on_change(terminals)

    def on_plugin_change(terminals: Sequence[OpenTerminal]) -> None:
        # Otherwise a terminal that has just ended would be reported once more, from the file that was read earlier.
        listed[:] = [entry for entry in listed if identity_of(entry.pid)]
        publish()

    async with asyncio.TaskGroup() as group:
        group.create_task(registry.serve(folder, on_plugin_change))
        while True:
            listed[:] = await asyncio.to_thread(entries)
            publish()
            await asyncio.sleep(_POLL_SECONDS)
