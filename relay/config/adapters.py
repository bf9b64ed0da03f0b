"""Finding adapters by entry point, so that a third party can add one and none is loaded before it is needed."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

PLATFORMS, RUNTIMES = "agent_relay.platforms", "agent_relay.runtimes"
PROTOCOLS = "agent_relay.protocols"  # each makes a runtime's adapter for a config table that names it


@cache
def installed(group: str) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=group)}


@cache
def load(group: str, name: str) -> Any:
    return installed(group)[name].load()
