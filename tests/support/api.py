"""A client of the public API that holds an agent token."""

import asyncio
import uuid

import aiohttp
import pytest

from relay import api


class Caller:
    def __init__(self, rig, token):
        self._rig, self.token = rig, token

    @property
    def url(self):
        return self._rig.hub.url if getattr(self._rig, "hub", None) else str(self._rig.console.base)

    @property
    def env(self):
        return {"RELAY_HUB": self.url, "RELAY_TOKEN": self.token}

    async def __call__(self, operation, key=None):
        return await asyncio.to_thread(api.Client(self.url, self.token, patience=0), operation, key)

    async def refusal(self, operation, key=None):
        """Make a call that must be refused, and return the error's code and message."""
        with pytest.raises(api.CallRefused) as refused:
            await self(operation, key)
        return f"{refused.value.code}: {refused.value}"

    async def http(self, method, path, headers=(), **body):
        """Make a raw call, and return its status, JSON and headers. A header of None is left out."""
        usual = {"Authorization": f"Bearer {self.token}", "Idempotency-Key": uuid.uuid4().hex}
        sent = {name: value for name, value in (usual | dict(headers)).items() if value is not None}
        async with aiohttp.request(method, self.url + path, headers=sent, **body) as answer:
            return answer.status, await answer.json(), answer.headers


async def caller(rig, name="ci", *options, channel=None):
    """Create an agent token for a channel, by default the rig's usual one, and return a client that holds it."""
    channel = channel or rig.usual_channel
    token = await rig.relay("token", "create", name, "--kind", "agent", "--channel", channel, *options)
    return Caller(rig, token.strip())
