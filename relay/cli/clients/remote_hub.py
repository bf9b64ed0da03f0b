"""Call the hub from the CLI on a bridge's machine, with the bridge's token."""

import asyncio
from typing import TypeVar

from relay.bridge.hub_client.http import RemoteHub
from relay.installation.installation import Installation
from relay.protocol import http
from relay.protocol.messages import HubUnavailable

T = TypeVar("T")


def call(installation: Installation, name: str, value: object, result_type: type[T]) -> T:
    """Make one call of the bridge protocol, and return its result."""
    token = installation.bridge_token()
    ca_file = installation.link.ca_file

    async def run() -> bytes:
        async with RemoteHub.at(installation.hub_addresses, ca_file, token) as hub:
            try:
                return await hub.call(name, value)
            except HubUnavailable:
                if hub.rejection.done():  # The hub was reached, but refused the token or the protocol's version.
                    raise hub.rejection.result() from None
                raise

    return http.decode(result_type, asyncio.run(run()))


def hello(installation: Installation) -> http.Welcome:
    """Ask the hub what it knows of this bridge."""
    return call(installation, "hello", None, http.Welcome)
