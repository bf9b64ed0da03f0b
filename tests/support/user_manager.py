"""Runs a real systemd user manager for one test, with a mount namespace and a control group of its own."""

import asyncio
import contextlib
import os
import secrets
from pathlib import Path

import pytest

from tests.support.loopback import until

# The manager starts only if the machine seems to have been booted by systemd. The new /run is seen by it alone.
_SCRIPT = """
mount -t tmpfs none /run && mkdir -p /run/systemd/system || exit
for group in "$@"; do echo $$ > "$group/cgroup.procs" || exit; done
exec /lib/systemd/systemd --user --unit=basic.target
"""


def _own_control_groups():
    """Return this process's folders in the hierarchies that systemd uses."""
    root = Path("/sys/fs/cgroup")
    mounts = {"name=systemd": root / "systemd", "": root / "unified" if (root / "unified").exists() else root}
    entries = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    return [mounts[kind] / path.lstrip("/") for _, kind, path in entries if kind in mounts]


@contextlib.asynccontextmanager
async def user_manager(home, runtime_folder):
    """Yield the variables by which `systemctl --user` finds the manager."""
    groups = [parent / f"relay-test-{secrets.token_hex(4)}" for parent in _own_control_groups()]
    if os.geteuid() != 0 or not all(os.access(group.parent, os.W_OK) for group in groups):
        pytest.skip("a user manager of its own needs root, and control groups that can be written")
    runtime_folder.mkdir(mode=0o700)
    variables = {"XDG_RUNTIME_DIR": str(runtime_folder)}
    for group in groups:
        group.mkdir()
    environment = {"HOME": str(home), "PATH": "/usr/bin:/bin"} | variables
    manager = await asyncio.create_subprocess_exec(
        "unshare", "--mount", "sh", "-c", _SCRIPT, "sh", *groups, env=environment
    )
    try:
        await until(lambda: (runtime_folder / "systemd" / "private").exists() or manager.returncode is not None)
        assert manager.returncode is None, "the user manager did not start"
        yield variables
    finally:
        with contextlib.suppress(ProcessLookupError):
            manager.terminate()
        await manager.wait()
        await until(lambda: all(map(_try_to_remove, groups)))


def _try_to_remove(group):
    for folder, _, _ in os.walk(group, topdown=False):
        with contextlib.suppress(OSError):  # A process in it has not ended yet.
            Path(folder).rmdir()
    return not group.exists()
