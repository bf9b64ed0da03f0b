"""Tells the hub's rules what a channel's platform cannot do, so that they can choose another way to inform people."""

from relay.config.addresses import platform_of
from relay.store.database import Transaction


def lacks(tx: Transaction, channel: str, capability: type) -> bool:
    """Return whether the channel's platform is known to lack a capability, such as `EditsPosts`.

    Only the running service has the platforms. Elsewhere this is False, and delivery drops what it cannot send.
    """
    platform = tx.platforms.get(platform_of(channel))
    return platform is not None and not isinstance(platform, capability)


def has(tx: Transaction, channel: str, capability: type) -> bool:
    """Return whether the channel's platform is known to have a capability."""
    return isinstance(tx.platforms.get(platform_of(channel)), capability)
