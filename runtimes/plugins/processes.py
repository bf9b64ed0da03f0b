"""Ask the kernel about a caller of the socket."""

import contextlib
import os
import re
from collections.abc import Collection
from pathlib import Path

import psutil

from runtimes import system
from runtimes.process import marker_of


def _executable_of(pid: int) -> str:
    """Return the first word in the name of the file that the process runs.

    The rest differs between packages, as in `opencode.exe`, `.opencode-wrapped` and `node-22`, and after an update.
    """
    word = re.search(r"[a-z]+", system.executable_of(pid).name)
    return word[0] if word else ""


def is_terminal_in(pid: int, name: str, directory: str, interpreters: Collection[str] = ()) -> bool:
    """Return whether the process is the named program, and is in the foreground of a terminal in this directory."""
    with contextlib.suppress(OSError, ValueError, psutil.Error):
        process = psutil.Process(pid)
        return (
            system.title_of(process).lstrip(".").partition(".")[0] == name
            and _executable_of(pid) in (name, *interpreters)
            and system.is_interactive(pid)
            and not system.is_in_the_background(pid)
            and Path(process.cwd()) == Path(directory).resolve()
        )
    return False


def was_started_by_an_agent(pid: int, terminals: Collection[int]) -> bool:
    """Return whether an agent that a relay runs, or another of these terminals, has started the process."""
    others = set(terminals) - {pid}
    try:
        process = psutil.Process(pid)
        if marker_of(process) or any(parent.pid in others for parent in process.parents()):
            return True
        group = os.getpgid(pid)
    except (OSError, psutil.Error):
        return True
    return group in others  # a command that has outlived its shell has lost its ancestors, but may keep its group
