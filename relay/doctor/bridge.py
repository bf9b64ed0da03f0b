"""Check a bridge's machine: its allowed roots, its hub and its token."""

import contextlib
import time
from collections.abc import Iterator

from relay.bridge.hub_client.journal import Journal
from relay.common.text import count, duration
from relay.doctor.check import Check, failed, failed_if, passed
from relay.errors import RelayError
from relay.installation.installation import Installation
from relay.protocol.http import Welcome
from runtimes.base import Blocked

_EXPIRY_WARNING_SECONDS = 7 * 86400


def check_set_up(installation: Installation) -> Iterator[Check]:
    """Check what needs no hub: the roots, the journal, and that no chat token is on this machine."""
    try:
        roots = installation.bridge_workspace().allowed_roots
        problem = "".join(f"{root} is not a directory. Fix `allowed_roots`. " for root in roots if not root.is_dir())
        yield failed_if("roots", problem, ", ".join(map(str, roots)))
    except RelayError as error:
        yield failed("roots", error)
    if unused := sorted(installation.secrets.keys() - {"RELAY_TOKEN"}):
        yield failed("chat tokens", f"A bridge needs no {', '.join(unused)}. Remove that from this machine.")
    else:
        yield passed("chat tokens", "none here")
    file = installation.bridge_state.path / "journal.db"
    if file.exists():
        try:
            with contextlib.closing(Journal(file)) as journal:
                yield passed("journal", f"{count(len(journal.leases()), 'turn')} with something to deliver")
        except RelayError as error:
            yield failed("journal", error)


def check_welcome(installation: Installation, welcome: Welcome) -> Iterator[Check]:
    """Check what the hub says of this bridge: its token, whether it is online, and its sessions' directories."""
    yield passed("hub", ", ".join(installation.hub_addresses))
    seconds_left = welcome.expires_at - time.time() if welcome.expires_at else None
    if seconds_left is not None and seconds_left < _EXPIRY_WARNING_SECONDS:
        yield failed("token", f"It expires in {duration(seconds_left)}. Ask for `relay token rotate {welcome.name}`.")
    else:
        yield passed("token", f"{welcome.name}, of {welcome.person}")
    if not installation.bridge_state.is_served():
        yield failed("bridge", "It is not running here. Run `relay bridge`, or `relay service install`.")
    elif not welcome.online:
        yield failed("bridge", "It runs, but the hub has not heard from it. See its log.")
    else:
        yield passed("bridge")
    try:
        workspace = installation.bridge_workspace()
    except RelayError:
        return  # There are no roots at all, which `check_set_up` reports.
    for binding in welcome.bindings:
        if binding.directory:
            try:
                workspace.check(binding.directory, "")
            except Blocked as blocked:
                yield failed(f"{binding.channel} directory", blocked)
