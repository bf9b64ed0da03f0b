"""Tell a user how to install one of the relay's optional extras.

The relay is in no package index, so the command must not use its name.
"""

import importlib.metadata
import importlib.util
import re
import shlex
import sys
from pathlib import Path


def install_command(extra: str) -> str:
    """Return a command that adds the extra's own packages to the environment that the relay runs in."""
    packages = []
    for requirement in importlib.metadata.requires("agent-relay") or ():
        package, _, marker = requirement.partition(";")
        if re.search(f"extra == .{extra}.", marker):
            packages.append(package.strip())
    if Path(sys.prefix, "pipx_metadata.json").exists():
        return shlex.join(["pipx", "inject", Path(sys.prefix).name, *packages])
    if importlib.util.find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *packages])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *packages])  # uv's environments have no pip
