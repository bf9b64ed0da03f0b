"""The CLI on the hub, asking a bridge about its sessions."""

import time

from relay.cli.app import open_store
from relay.errors import RelayError, UsageError
from relay.hub.admin import bridges
from relay.hub.dispatch import inquiries
from relay.installation.installation import Installation
from relay.protocol.messages import ErrandResult
from runtimes.base import SessionInfo


def inquire(installation: Installation, name: str, runtime: str | None, reference: str = "") -> ErrandResult | None:
    """None if the bridge is offline."""
    with open_store(installation) as store:
        bridge = store.run_now(bridges.find, name)
        if not (bridge.is_online and installation.wake_hub(store)):
            return None
        number, deadline = (
            store.run_now(inquiries.ask, bridge.name, runtime or "", reference),
            time.monotonic() + inquiries.LONGEST_SECONDS,
        )
        installation.wake_hub(store)
        while not (result := store.run_now(inquiries.take, number)):
            if time.monotonic() > deadline or not store.run_now(bridges.find, name).is_online:
                return None
            time.sleep(0.1)
    if result.outcome != "done":
        raise RelayError(f"The bridge {bridge.name} says: {result.text}")
    return result


def choose(installation: Installation, name: str, runtime: str | None, session: str | None) -> tuple[str, SessionInfo]:
    if not session:
        raise UsageError(f"With --bridge, give --session ID. `relay sessions --bridge {name}` lists the ids.")
    if (result := inquire(installation, name, runtime, session)) and result.found:
        found = result.found[0]
        return found.runtime, SessionInfo(found.reference, found.directory, found.permissions, result.text)
    if not runtime:
        raise UsageError(f"The bridge {name} is offline. Start it, or give --runtime and the session's whole id.")
    unchecked = "The session was not checked. The bridge does that at the first message."
    return runtime, SessionInfo(session, "", "whatever the session allows, which its first turn will show", unchecked)
