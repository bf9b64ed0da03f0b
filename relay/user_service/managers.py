"""Chooses this machine's service manager. Both kinds have the same methods."""

import shutil

from relay.installation.installation import Installation
from relay.user_service.launchd import Launchd
from relay.user_service.systemd import Systemd

Manager = Systemd | Launchd


def of(*, is_bridge: bool) -> Manager:
    return Launchd(is_bridge=is_bridge) if shutil.which("launchctl") else Systemd(is_bridge=is_bridge)


def needed_by(installation: Installation) -> Manager:
    """Return the service that this machine needs: the bridge's or the hub's."""
    return of(is_bridge=bool(installation.hub_addresses))


def installed(*, wants_bridge: bool) -> Manager:
    """Return the hub's service, unless the bridge's is asked for or is the only one installed."""
    hub, bridge = of(is_bridge=False), of(is_bridge=True)
    return bridge if wants_bridge or (bridge.file.exists() and not hub.file.exists()) else hub
