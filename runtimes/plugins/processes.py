"""Check a caller of the socket, for agents that keep no record of which process has which session."""

import contextlib
from pathlib import Path

import psutil


def is_interactive(pid: int) -> bool:
    """Return whether the process reads from a terminal. Raise `OSError` if it has ended."""
    return str(Path(f"/proc/{pid}/fd/0").readlink()).startswith(("/dev/pts/", "/dev/tty"))


def is_terminal_in(pid: int, name: str, directory: str) -> bool:
    """Return whether the process is the named program, and is running interactively in this directory."""
    with contextlib.suppress(OSError, ValueError, psutil.Error):
        process = psutil.Process(pid)
        has_name = process.name().lstrip(".").partition(".")[0] == name
        return has_name and is_interactive(pid) and Path(process.cwd()) == Path(directory).resolve()
    return False
