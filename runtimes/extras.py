"""Tell a user how to install one of the relay's optional extras.

The relay is in no package index, so the command must not ask one for it by name.
"""

import importlib.metadata
import importlib.util
import json
import re
import shlex
import sys
import tomllib
from pathlib import Path


def _source() -> str:
    """Return the address from which the relay was installed, as its installer has recorded it."""
    recorded = json.loads(importlib.metadata.distribution("agent-relay").read_text("direct_url.json") or "{}")
    if repository := recorded.get("vcs_info"):
        revision = f"@{repository['requested_revision']}" if "requested_revision" in repository else ""
        return f"{repository['vcs']}+{recorded['url']}{revision}"
    return str(recorded.get("url", ""))


def install_command(extra: str) -> str:
    """Return a command that adds the extra's own packages to the environment that the relay runs in."""
    packages = []
    for requirement in importlib.metadata.requires("agent-relay") or ():
        package, _, marker = requirement.partition(";")
        if re.search(f"extra == .{extra}.", marker):
            packages.append(package.strip())
    if Path(sys.prefix, "pipx_metadata.json").exists():
        return shlex.join(["pipx", "inject", Path(sys.prefix).name, *packages])
    if (receipt := Path(sys.prefix, "uv-receipt.toml")).exists() and (source := _source()):
        # An upgrade would remove whatever this command does not name.
        asked = tomllib.loads(receipt.read_text())["tool"]["requirements"][0]
        extras = ",".join(sorted({extra, *asked.get("extras", ())}))
        return shlex.join(["uv", "tool", "install", f"agent-relay[{extras}] @ {source}"])
    if importlib.util.find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *packages])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *packages])  # uv's environments have no pip
