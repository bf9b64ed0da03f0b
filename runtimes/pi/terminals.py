"""Telling whether a terminal has a pi session. pi takes no lock, and hides its arguments, so this is a guess."""

import contextlib
from pathlib import Path

import psutil

from runtimes.base import Blocked, Cause, Terminal
from runtimes.pi.folder import Folder
from runtimes.pi.history import Stored
from runtimes.process import marker_of


def _open_in(directory: Path) -> int:
    found = set()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.name() == "pi" and Path(process.cwd()) == directory and not marker_of(process):
                found.add(process)
    return len(found)


def check_free(folder: Folder, stored: Stored) -> None:
    """With N terminals in a directory, they are taken to have the N sessions last typed in there."""
    if not (terminals := _open_in(Path(stored.directory).resolve())) or not (typed_at := stored.last_typed_at()):
        return
    beside = (each for each in folder.sessions() if each.directory == stored.directory and each.id != stored.id)
    if sum(each.last_typed_at() > typed_at for each in beside) < terminals:
        raise Blocked(
            Cause.BUSY,
            "pi is open in another program in the session's directory, probably on this session. Quit it there, "
            "or give it a prompt in another session.",
            Terminal(),
        )
