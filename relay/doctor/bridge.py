"""A bridge's machine: its roots, its hub and its token."""

import contextlib
import time
from collections.abc import Iterator

from relay.bridge.hub_client.journal import Journal
from relay.common.text import count, duration
from relay.doctor.check import Check, check
from relay.errors import RelayError
from relay.installation.installation import Installation
from relay.protocol.http import Welcome
from runtimes.base import Blocked

_SOON_SECONDS = 7 * 86400


def of_set_up(installation: Installation) -> Iterator[Check]:
    try:
        roots = installation.bridge_workspace().allowed_roots
        missing = "".join(f"{root} is no directory. Mend `allowed_roots`. " for root in roots if not root.is_dir())
        yield check("roots", missing, ", ".join(map(str, roots)))
    except RelayError as error:
        yield check("roots", error)
    unused = ", ".join(sorted(installation.secrets.keys() - {"RELAY_TOKEN"}))
    yield check("chat tokens", unused and f"A bridge needs no {unused}. Remove that from this machine.", "none here")
    if (file := installation.bridge_state.path / "journal.db").exists():
        try:
            with contextlib.closing(Journal(file)) as journal:
                yield check("journal", "", f"{count(len(journal.leases()), 'turn')} with something to deliver")
        except RelayError as error:
            yield check("journal", error)


def of_welcome(installation: Installation, welcome: Welcome) -> Iterator[Check]:
    yield check("hub", "", ", ".join(installation.hub_addresses))
    left = welcome.expires_at and welcome.expires_at - time.time()
    soon = (
        f"It expires in {duration(left)}. Ask for `relay token rotate {welcome.name}`."
        if left and left < _SOON_SECONDS
        else ""
    )
    yield check("token", soon, f"{welcome.name}, of {welcome.person}")
    if not installation.bridge_state.ring():
        yield check("bridge", "It is not running here. Run `relay bridge`, or `relay service install`.")
    else:
        yield check("bridge", "" if welcome.online else "It runs, but the hub has not heard from it. See its log.")
    for binding in welcome.bindings:
        with contextlib.suppress(RelayError):  # it has no roots at all, which is said above
            try:
                installation.bridge_workspace().check(binding.directory or "/", "")
            except Blocked as blocked:
                yield from [check(f"{binding.channel} directory", blocked)] * bool(binding.directory)
