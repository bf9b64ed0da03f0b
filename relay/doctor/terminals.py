"""Check the plugins that share open terminals, and the folder that holds their sockets."""

import contextlib
import os
import shlex
import socket
from collections.abc import Sequence
from pathlib import Path

from relay.doctor.check import Check, failed, failed_if, passed
from relay.installation.plugins import PluginReport
from runtimes.system import short_address

_NAME = "plugin sockets"


def check_plugins(reports: Sequence[PluginReport], folder: Path) -> list[Check]:
    """Check each agent's plugin. A plugin is optional, so only one that is installed can fail."""
    checks = [
        failed_if(f"{each.runtime} plugin", each.detail if each.state == "broken" else "", each.detail)
        for each in reports
        if each.state != "unavailable"
    ]
    if any(each.state in ("installed", "broken") for each in reports):
        checks.append(_check_socket_folder(folder))
    return checks


def _check_socket_folder(folder: Path) -> Check:
    if not os.path.lexists(folder):
        return passed(_NAME, f"{folder}, once the relay starts")
    try:
        _connect_to_a_new_socket(folder)
    except OSError as error:
        fix = "Remove it, or set `state_dir` to a folder on a local disk and run `relay plugin install` again."
        return failed(_NAME, f"No socket can be used in {folder}: {error.strerror or error}. {fix}")
    if folder.stat().st_mode & 0o077:
        return failed(_NAME, f"Other accounts can reach the folder. Run: chmod 700 {shlex.quote(str(folder))}")
    return passed(_NAME, str(folder))


def _connect_to_a_new_socket(folder: Path) -> None:
    """Listen in the folder, and connect as a plugin does. The running relay's own sockets are left alone."""
    name = f"doctor-{os.getpid()}.sock"
    with contextlib.ExitStack() as stack:
        address = stack.enter_context(short_address(folder / name))
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(address)
        stack.callback((folder / name).unlink)
        listener.listen()
        stack.enter_context(socket.socket(socket.AF_UNIX)).connect(address)
