"""Where a runtime's socket is, and how its plugin finds it."""

import contextlib
import os
import secrets
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path

from runtimes.system import MAX_SOCKET_PATH_BYTES, short_address

_SHORT_PREFIX = "agent-relay-"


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
    file, published = folder.absolute() / f"{runtime}.sock", address_file(folder, runtime)
    with contextlib.suppress(OSError):  # a relay that was killed may have left these
        _remove_short_link(Path(published.read_text()))
    file.unlink(missing_ok=True)
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        with short_address(file) as short:
            listener.bind(short)
        stack.callback(file.unlink, missing_ok=True)
        file.chmod(0o600)
        listener.listen()
        address = file if len(os.fsencode(file)) <= MAX_SOCKET_PATH_BYTES else _make_short_link(file)
        stack.callback(_remove_short_link, address)
        write_privately(published, str(address))
        stack.callback(published.unlink, missing_ok=True)
        yield listener


def _make_short_link(file: Path) -> Path:
    """Return a short path to the socket, in a new private folder.

    The link's name is secret. So if a reboot empties /tmp, no other user can put a socket at the published address.
    """
    parent = os.environ.get("XDG_RUNTIME_DIR", "")
    if len(os.fsencode(parent)) > MAX_SOCKET_PATH_BYTES // 2 or not os.access(parent, os.W_OK):
        parent = "/tmp"
    link = Path(tempfile.mkdtemp(prefix=_SHORT_PREFIX, dir=parent)) / secrets.token_hex(12)
    link.symlink_to(file)
    return link


def _remove_short_link(address: Path) -> None:
    if address.parent.name.startswith(_SHORT_PREFIX) and address.is_symlink():
        with contextlib.suppress(OSError):
            address.unlink()
            address.parent.rmdir()
