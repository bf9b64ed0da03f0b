"""What every loopback server shares, and waiting on a condition."""

import asyncio
import inspect

from aiohttp import web


async def until(condition, timeout=30.0, what=None):
    """Return the condition's first truthy value."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + timeout
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        if loop.time() > deadline:
            raise AssertionError(f"never happened: {what or inspect.getsource(condition).strip()}")
        await asyncio.sleep(0.02)


class LoopbackServer:
    def __init__(self):
        self.app = web.Application(client_max_size=64 * 2**20)

    async def __aenter__(self):
        self._runner = web.AppRunner(self.app, shutdown_timeout=0.05, handler_cancellation=True, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()
