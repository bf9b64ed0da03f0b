"""A platform's adapter, listening to its loopback service, with no hub."""

import asyncio
import contextlib
import time
from dataclasses import dataclass

from platforms.base import ControlUsage, Outgoing, Part, Place
from relay.common import tasks
from relay.config import adapters
from tests.support.discord import Discord
from tests.support.loopback import until
from tests.support.slack import Slack

SERVERS = {"slack": Slack, "discord": Discord}


class Inbox:
    controls = (ControlUsage("status", "", "show the state"), ControlUsage("cancel", "[ID|all]", "drop a message"))

    def __init__(self):
        self.heard, self.messages, self.changes, self.in_channel = [], [], [], []
        self.storing, self.failing = asyncio.Event(), False
        self.storing.set()

    def connected(self):
        self.heard.append("connected")

    async def message(self, message):
        self.heard.append(message.text)
        self.messages.append(message)
        await self.storing.wait()
        if self.failing:
            raise OSError("the disk is full")

    async def edited(self, message):
        self.changes.append((message.channel, message.id, message.text))

    async def deleted(self, channel, message_id):
        self.changes.append((channel, message_id, None))

    async def thread_deleted(self, channel):
        self.changes.append((channel, None, None))

    async def invoked(self, invocation):
        await self.storing.wait()
        return f"{invocation.author} said {invocation.text} ({invocation.token})"

    async def answer_in_channel(self, invocation, answer):
        self.in_channel.append(answer)


@dataclass
class Bench:
    platform: object
    server: object
    inbox: Inbox
    channel: str
    listening: asyncio.Task

    def outgoing(self, text, thread=None, key="key", channel=None):
        return Outgoing(key, Place(channel or self.channel, thread), "agent", Part(text), time.time())

    async def hear(self, *args, **fields):
        """What the adapter makes of a message."""
        said = await self.server.say(*args, **fields)
        return await until(lambda: next((each for each in self.inbox.messages if each.id == said.id), None))


@contextlib.asynccontextmanager
async def open_bench(name):
    adapter, inbox = adapters.load(adapters.PLATFORMS, name), Inbox()
    async with SERVERS[name]() as server:
        server.heartbeat_ms = 5_000
        platform = adapter.create(adapter.settings(**server.settings), server.secrets)
        listening = asyncio.create_task(platform.listen(inbox))
        try:
            await until(lambda: inbox.heard or (listening.done() and listening.result()))
            yield Bench(platform, server, inbox, f"{name}:{server.DEV}", listening)
        finally:
            await tasks.cancel([listening])
            await platform.close()
        assert server.violations == []
