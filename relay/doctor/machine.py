"""The files, the disk and the systemd unit."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping

from relay.doctor import agents
from relay.doctor.check import Check, check
from relay.installation.installation import Installation
from relay.systemd import manager

_LEAST_FREE_BYTES = 200 * 2**20


def of_files(installation: Installation) -> Iterator[Check]:
    state, config = installation.state.path, installation.config.path
    has_password = re.search(r"://[^/@]*:[^/]*@|password=", installation.config.settings.database_url or "")
    masks = {config: (0o077, "600") if has_password else (0o022, "go-w"), state: (0o077, "700")}
    loose = [
        f"chmod {fix} {shlex.quote(str(path))}"
        for path, (mask, fix) in masks.items()
        if path.exists() and path.stat().st_mode & mask
    ]
    yield check("file modes", loose and f"Other accounts can reach the relay's files. Run: {'; '.join(loose)}")
    free = shutil.disk_usage(installation.state.nearest_existing()).free
    low = f"Only {free // 2**20} MiB are free for {state}. Free some space, or set another `state_dir`."
    yield check("disk space", low * (free < _LEAST_FREE_BYTES), f"{free / 2**30:.1f} GiB free")


def _become(environment: Mapping[str, str]) -> None:
    os.environ.clear()
    os.environ.update(environment)


def of_service(installation: Installation, running_with: Mapping[str, str] | None) -> Iterator[Check]:
    """`running_with` is where the running service finds the agents."""
    environment = manager.installed_environment(manager.name_for(installation))
    if environment is not None:
        yield check("lingering", manager.lingering_problem())
    runtimes = installation.runtimes()
    here, there = agents.places(runtimes), running_with
    if there is None and environment is not None:
        own = dict(os.environ)
        try:
            _become(environment)
            there = agents.places(runtimes)
        finally:
            _become(own)
    if there is not None:
        differing = [
            f"{name} is {here.get(name, 'missing')} here and {there.get(name, 'missing')} there"
            for name in sorted({*here, *there})
            if here.get(name) != there.get(name)
        ]
        fix = "Run `relay service install` in this shell, or start `relay serve` from it."
        yield check("service environment", differing and f"{'; '.join(differing)}. {fix}", "the same as this shell's")
