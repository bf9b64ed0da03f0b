"""The CLI on a bridge's machine, which calls the hub with the bridge's token."""

import asyncio
from typing import TypeVar

from relay.bridge.hub_client.http import RemoteHub
from relay.installation.installation import Installation
from relay.protocol import http
from relay.protocol.messages import HubUnavailable

T = TypeVar("T")


def call(installation: Installation, name: str, value: object, gives: type[T]) -> T:
    token, ca_file = installation.bridge_token(), installation.link.ca_file

    async def run() -> bytes:
        async with RemoteHub.at(installation.hub_addresses, ca_file, token) as hub:
            try:
                return await hub.call(name, value)
            except HubUnavailable as error:
                raise hub.rejection.result() if hub.rejection.done() else error from None

    return http.decode(gives, asyncio.run(run()))


def hello(installation: Installation) -> http.Welcome:
    return call(installation, "hello", None, http.Welcome)
