"""Where a runtime's socket is, and how its plugin finds it."""

import contextlib
import os
import socket
from collections.abc import Iterator
from pathlib import Path

_MAX_PATH_BYTES = 100  # the kernel takes 107, and Claude Code a few less


def address_file(folder: Path, runtime: str) -> Path:
    """Return the file that holds the socket's path while a relay listens. A plugin is installed with this path."""
    return folder.absolute() / f"{runtime}.address"


def write_privately(file: Path, text: str) -> None:
    """Replace a file in one step, so that a reader never sees half of it."""
    draft = file.with_name(f"{file.name}.new")
    draft.touch(0o600)
    draft.write_text(text)
    draft.replace(file)


@contextlib.contextmanager
def bound_socket(folder: Path, runtime: str) -> Iterator[socket.socket]:
    """Listen on the runtime's socket in `folder`, and publish its address. The caller holds the runtime's lock."""
    file = folder.absolute() / f"{runtime}.sock"
    with contextlib.ExitStack() as stack:
        address = str(file)
        if len(os.fsencode(address)) > _MAX_PATH_BYTES:
            # This is a short way into the same folder. In /tmp, another user could take the name while we are down.
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, descriptor)
            address = f"/proc/{os.getpid()}/fd/{descriptor}/{file.name}"
        file.unlink(missing_ok=True)
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(address)
        stack.callback(file.unlink, missing_ok=True)
        file.chmod(0o600)
        listener.listen()
        write_privately(address_file(folder, runtime), address)
        stack.callback(address_file(folder, runtime).unlink, missing_ok=True)
        yield listener
