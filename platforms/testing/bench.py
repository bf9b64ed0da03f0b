"""Connects an adapter to its fake service, with a recording inbox in place of the hub."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from typing import TypeVar, cast

import pytest

from platforms.base import KeepsRecords, Message, Outgoing, Part, Place, Platform, PlatformAdapter
from platforms.testing.inbox import MemoryRecords, RecordingInbox
from platforms.testing.service import FakeService

T = TypeVar("T")


async def until(condition: Callable[[], T | None], what: str, timeout: float = 30) -> T:
    """Wait until `condition` returns a true value, and return that. `what` describes it for the failure message."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout:g} seconds for {what}.")
        await asyncio.sleep(0.02)
    return value


class Bench:
    """An adapter's platform, its fake service, and the inbox that it delivers to."""

    def __init__(self, adapter: PlatformAdapter, service: FakeService) -> None:
        self._adapter = adapter
        self.service = service
        self.records = MemoryRecords()
        self.platform = self._create()
        self.inbox = RecordingInbox()
        self.inbox.attached = [service.channel]
        self.inbox.people_with_a_role = {service.person}
        self.listening: asyncio.Task[None] | None = None

    def _create(self) -> Platform:
        platform = self._adapter.create(self._adapter.settings(**self.service.settings), self.service.secrets)
        if isinstance(platform, KeepsRecords):
            platform.use_records(self.records)
        return platform

    async def close(self) -> None:
        """Stop listening, and close the platform."""
        await self.stop_listening()
        await self.platform.close()

    async def restart(self) -> None:
        """Replace the platform with a new one that has the same records. It is not listening yet."""
        await self.close()
        self.platform = self._create()

    async def listen(self) -> None:
        """Start `Platform.listen`, and wait until it has connected. If it fails first, raise its error."""
        connections = self.inbox.heard.count("connected")
        self.listening = task = asyncio.create_task(self.platform.listen(self.inbox))
        await until(lambda: task.done() or self.inbox.heard.count("connected") > connections, "`inbox.connected()`")
        if task.done():
            task.result()
            raise AssertionError("`listen` returned, though it must run until it is cancelled.")

    async def stop_listening(self) -> None:
        """Cancel `Platform.listen`, and wait until it has ended."""
        if self.listening:
            self.listening.cancel()
            await asyncio.gather(self.listening, return_exceptions=True)

    def require(self, capability: Callable[..., T]) -> T:
        """Return the platform as this capability, or skip the test if the adapter does not declare it."""
        assert isinstance(capability, type)
        if not isinstance(self.platform, capability):
            pytest.skip(f"the adapter does not declare {capability.__name__}")
        return cast(T, self.platform)

    def outgoing(self, text: str, thread: str | None = None, key: str = "key", channel: str | None = None) -> Outgoing:
        """Return a post with the label "agent", by default for the service's channel."""
        return Outgoing(key, Place(channel or self.service.channel, thread), "agent", Part(text), time.time())

    async def heard(self, message_id: str) -> Message:
        """Wait until a message has reached the inbox, and return what the adapter made of it."""
        messages = self.inbox.messages
        return await until(lambda: next((each for each in messages if each.id == message_id), None), "the message")

    async def new_thread(self) -> str:
        """Write a message to reply to, and return its id. Skip the test if the service has no threads."""
        if not self.service.has_threads:
            pytest.skip("the service has no threads")
        return await self.service.say("parent")


@contextlib.asynccontextmanager
async def open_bench(adapter: PlatformAdapter, service: FakeService) -> AsyncIterator[Bench]:
    """Start the service, and yield a bench whose platform is listening to it."""
    async with contextlib.AsyncExitStack() as stack:
        await service.start()
        stack.push_async_callback(service.stop)
        bench = Bench(adapter, service)
        stack.push_async_callback(bench.close)
        await bench.listen()
        yield bench
