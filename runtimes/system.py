"""Asks the operating system about processes, files and sockets. This is the only module that reads `/proc`.

Each function has a way for Linux, and a portable one for macOS. Set `IS_LINUX` to False to try the portable ones.
"""

import contextlib
import os
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import psutil

IS_LINUX = sys.platform == "linux"
MAX_SOCKET_PATH_BYTES = 100  # Linux takes 107, macOS 103, and Claude Code a few less.
_LINUX_CREDENTIALS = struct.Struct("iII")  # These are the pid, the uid and the gid.
_SOL_LOCAL, _LOCAL_PEERPID = 0, 2  # These are from macOS's <sys/un.h>.


def _status_fields(pid: int) -> list[str]:
    """Return the fields of Linux's `stat` file that follow the process's name."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def identity_of(pid: int) -> str:
    """Return an id for a live process, or an empty text if it has ended.

    The id includes the start time, so that a later process with the same pid has another id.
    """
    if IS_LINUX:
        with contextlib.suppress(OSError):
            fields = _status_fields(pid)
            return "" if fields[0] == "Z" else f"{pid}.{fields[19]}"
    else:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            # psutil shifts the whole seconds when the clock is set, so only their fraction counts.
            return "" if process.status() == psutil.STATUS_ZOMBIE else f"{pid}.{int(process.create_time() % 1 * 1e6)}"
    return str(pid) if psutil.pid_exists(pid) else ""


def is_alive(identity: str) -> bool:
    return identity_of(int(identity.partition(".")[0])) == identity


def runs_since(pid: int, linux_ticks: str) -> bool:
    """Return whether the process is running and, on Linux, whether it started at this time."""
    identity = identity_of(pid)
    return identity in (f"{pid}.{linux_ticks}", str(pid)) if IS_LINUX else bool(identity)


def title_of(process: psutil.Process) -> str:
    """Return the name that the process has given itself."""
    return process.name() if IS_LINUX else Path(next(iter(process.cmdline()), "")).name.strip()


def executable_of(pid: int) -> Path:
    """Return the file that the process runs. Unlike its title, a script cannot set it."""
    return Path(f"/proc/{pid}/exe").readlink() if IS_LINUX else Path(psutil.Process(pid).exe())


def command_line_length(pid: int) -> int | None:
    """Return the length of the process's command line, even after it has been wiped. Only Linux tells."""
    return len(Path(f"/proc/{pid}/cmdline").read_bytes()) if IS_LINUX else None


def _from_ps(pid: int, *columns: str) -> list[str]:
    options = [word for column in columns for word in ("-o", f"{column}=")]
    values = subprocess.run(["/bin/ps", *options, "-p", str(pid)], capture_output=True, text=True).stdout.split()
    if len(values) != len(columns):
        raise ProcessLookupError(pid)
    return values


def is_interactive(pid: int) -> bool:
    """Return whether the process reads from a terminal, or elsewhere has one. Raise `OSError` if it has ended."""
    if IS_LINUX:
        return str(Path(f"/proc/{pid}/fd/0").readlink()).startswith(("/dev/pts/", "/dev/tty"))
    return not _from_ps(pid, "tty")[0].startswith("?")


def is_in_the_background(pid: int) -> bool:
    """Return whether another job is in the foreground of the process's controlling terminal."""
    if IS_LINUX:
        fields = _status_fields(pid)
        group, foreground_group = fields[2], fields[5]
    else:
        group, foreground_group = _from_ps(pid, "pgid", "tpgid")
    return foreground_group not in (group, "-1")


def peer_of(connection: socket.socket) -> int | None:
    """Return the pid at the other end of a Unix socket, or None unless that is one of this user's processes."""
    with contextlib.suppress(OSError, psutil.Error):
        if hasattr(socket, "SO_PEERCRED"):
            credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _LINUX_CREDENTIALS.size)
            pid, uid, _ = _LINUX_CREDENTIALS.unpack(credentials)
        else:
            pid = connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)
            uid = psutil.Process(pid).uids().effective
        if uid == os.getuid() and pid > 0:  # The pid is 0 for a process in another namespace.
            return int(pid)
    return None


@contextlib.contextmanager
def short_address(file: Path) -> Iterator[str]:
    """Yield an address by which to bind or connect to a socket's file, however long its path is."""
    if len(os.fsencode(file)) <= MAX_SOCKET_PATH_BYTES:
        yield str(file)
    elif IS_LINUX:
        folder = os.open(file.parent, os.O_RDONLY | os.O_DIRECTORY)
        try:
            yield f"/proc/self/fd/{folder}/{file.name}"
        finally:
            os.close(folder)
    else:
        with tempfile.TemporaryDirectory(dir="/tmp") as private:  # The usual folder has a long path on macOS.
            Path(private, "to").symlink_to(file.parent)
            yield f"{private}/to/{file.name}"


def path_of_open_file(descriptor: int) -> Path | None:
    """Return the real path of an ordinary file that this process has open, or None if the system does not tell."""
    if IS_LINUX:
        link = Path(f"/proc/self/fd/{descriptor}")
        return link.readlink() if link.is_symlink() else None
    return next((Path(file.path) for file in psutil.Process().open_files() if file.fd == descriptor), None)


def machine_id() -> str:
    """Return an id that no other machine has, or "" where the system keeps none in a file."""
    file = Path("/etc/machine-id")
    return file.read_text() if IS_LINUX and file.exists() else ""
