"""Finds the processes that a test started. Only those have its scratch home."""

import contextlib

import psutil


def running(home, *command):
    """Return the processes with this home that run `command`, or all of them if no command is given."""
    processes = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            ours = process.environ().get("HOME") == str(home) and process != psutil.Process()
            if ours and (not command or process.cmdline() == list(command)):
                processes.append(process)
    return processes


def running_keepers(home):
    keepers = []
    for process in running(home):
        with contextlib.suppress(psutil.Error):
            if "".join(process.cmdline()).endswith("keeper/program.py"):
                keepers.append(process)
    return keepers
