"""Tells cheaply whether anything in a small directory has changed, so that a checkpoint need not ask git."""

import hashlib
import os
import time
from collections.abc import Iterable
from pathlib import Path

MOST_ENTRIES = 1_000  # With more, git is quicker.
# Some disks keep times in whole seconds, so a second change to something this new could leave its status the same.
RECENT_SECONDS = 2


def exact_status(status: os.stat_result) -> str:
    return f"{status.st_ctime_ns} {status.st_mtime_ns} {status.st_size} {status.st_mode} {status.st_ino}"


def of(directory: Path, folders: Iterable[str], settings: str) -> str:
    """Return a digest of the settings, and of the status of everything in the directory and these folders of it.

    Return "" if there is too much, or if something has changed too recently to be trusted.
    """
    since_ns = time.time_ns() - RECENT_SECONDS * 10**9
    rows = [settings]
    try:
        rows.append(exact_status(directory.stat()))  # This shows a file that has come and gone.
        for folder in ("", *sorted(folders)):
            with os.scandir(f"{directory}/{folder}") as entries:
                for entry in entries:
                    if entry.name == ".git":  # A checkpoint records only that it exists.
                        rows.append(entry.path)
                        continue
                    status = entry.stat(follow_symlinks=False)
                    if status.st_ctime_ns >= since_ns or len(rows) > MOST_ENTRIES:
                        return ""
                    rows.append(f"{entry.path}\0{exact_status(status)}")
    except OSError:
        return ""
    return hashlib.sha256(os.fsencode("\0".join(rows))).hexdigest()
