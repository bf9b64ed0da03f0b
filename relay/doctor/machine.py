"""Check the machine: file modes, disk space and the service."""

import contextlib
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping

from relay.doctor import agents
from relay.doctor.check import Check, failed, failed_if, passed
from relay.installation.installation import Installation
from relay.user_service import managers, systemd

_MIN_FREE_BYTES = 200 * 2**20


def check_files(installation: Installation) -> Iterator[Check]:
    """Check that other accounts cannot reach the relay's files, and that the disk has room."""
    if fixes := _chmod_commands(installation):
        yield failed("file modes", f"Other accounts can reach the relay's files. Run: {'; '.join(fixes)}")
    else:
        yield passed("file modes")
    free = shutil.disk_usage(installation.state.nearest_existing()).free
    if free < _MIN_FREE_BYTES:
        fix = "Free some space, or set another `state_dir`."
        yield failed("disk space", f"Only {free // 2**20} MiB are free for {installation.state.path}. {fix}")
    else:
        yield passed("disk space", f"{free / 2**30:.1f} GiB free")


def check_service(installation: Installation, in_service: Mapping[str, str] | None) -> Iterator[Check]:
    """Check that the service keeps running after a logout, and finds the same agents as this shell.

    `in_service` is where the running service finds the agents. If it is None, the installed unit's environment is used.
    """
    manager = managers.needed_by(installation)
    unit_environment = manager.environment() if manager.file.exists() else None
    if unit_environment is not None and isinstance(manager, systemd.Systemd):
        yield failed_if("lingering", systemd.lingering_problem())
    runtimes = installation.runtimes()
    in_shell = agents.locations(runtimes)
    if in_service is None:
        if unit_environment is None:
            return
        with _environment_replaced(unit_environment):
            in_service = agents.locations(runtimes)
    differences = [
        f"{name} is {in_shell.get(name, 'missing')} here and {in_service.get(name, 'missing')} there"
        for name in sorted({*in_shell, *in_service})
        if in_shell.get(name) != in_service.get(name)
    ]
    if differences:
        fix = "Run `relay service install` in this shell, or start `relay serve` from it."
        yield failed("service environment", f"{'; '.join(differences)}. {fix}")
    else:
        yield passed("service environment", "the same as this shell's")


def _chmod_commands(installation: Installation) -> list[str]:
    """Return the commands that would protect the config and the state folder.

    Others may read the config, unless its database URL holds a password.
    """
    has_password = re.search(r"://[^/@]*:[^/]*@|password=", installation.config.settings.database_url or "")
    rules = {
        installation.config.path: (0o077, "600") if has_password else (0o022, "go-w"),
        installation.state.path: (0o077, "700"),
    }
    return [
        f"chmod {mode} {shlex.quote(str(path))}"
        for path, (forbidden_bits, mode) in rules.items()
        if path.exists() and path.stat().st_mode & forbidden_bits
    ]


@contextlib.contextmanager
def _environment_replaced(environment: Mapping[str, str]) -> Iterator[None]:
    original = dict(os.environ)
    try:
        os.environ.clear()
        os.environ.update(environment)
        yield
    finally:
        os.environ.clear()
        os.environ.update(original)
