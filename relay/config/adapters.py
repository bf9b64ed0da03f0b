"""Finds adapters by entry point, so that a third party can add one, and none is imported before it is needed."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from relay.errors import SetUpError

PLATFORMS = "agent_relay.platforms"
RUNTIMES = "agent_relay.runtimes"
# Each entry here makes a runtime's adapter for a config table that names it as its `protocol`.
PROTOCOLS = "agent_relay.protocols"


@cache
def installed(group: str) -> dict[str, EntryPoint]:
    """Return a group's entry points by name, without importing them."""
    return {entry.name: entry for entry in entry_points(group=group)}


@cache
def load(group: str, name: str) -> Any:
    """Import and return one adapter."""
    entry = installed(group)[name]
    try:
        return entry.load()
    except Exception as error:
        package = entry.dist.name if entry.dist else entry.module
        raise SetUpError(
            f"The adapter for {name} cannot be loaded: {type(error).__name__}: {error}. "
            f"Repair or uninstall the package {package}."
        ) from error
