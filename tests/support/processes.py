"""The processes that a test started: only those have its scratch home."""

import contextlib

import psutil


def running(home, *command):
    """With no command, all of them."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            ours = process.environ().get("HOME") == str(home) and process != psutil.Process()
            found += [process] * (ours and (not command or process.cmdline() == list(command)))
    return found
