"""Loopback servers and links for tests, and waiting on a condition."""

import asyncio
import contextlib
import inspect
import random
import socket

from aiohttp import web


async def until(condition, timeout=30.0, what=None):
    """Call `condition` until it returns a truthy value, and return that. `what` names it if it times out."""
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


def free_port():
    """Return a port for a server that must come back on it. The kernel hands out only higher ones meanwhile."""
    while True:
        with (
            contextlib.suppress(OSError),
            socket.create_server(("127.0.0.1", random.SystemRandom().randrange(20_000, 32_000))) as server,
        ):
            return server.getsockname()[1]


class Link:
    """A TCP proxy to a port. A test can cut it, or silence it as a laptop's closed lid would."""

    def __init__(self, port):
        self._port, self._transports, self._passing, self._refusing = port, [], asyncio.Event(), False
        self._passing.set()
        self.sent = b""

    async def open(self):
        self._server = await asyncio.start_server(self._carry, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    def cut(self):
        self._refusing = True
        for transport in self._transports:
            transport.abort()

    def silence(self):
        self._passing.clear()

    def mend(self):
        self._refusing = False
        self._passing.set()

    def close(self):
        self.mend()
        self.cut()
        self._server.close()

    async def _carry(self, reader, writer):
        self._transports.append(writer.transport)
        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.closing(writer):
            if not self._refusing:
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
                self._transports.append(far_writer.transport)
                await asyncio.gather(self._pass(reader, far_writer, record=True), self._pass(far_reader, writer))

    async def _pass(self, reader, writer, record=False):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while True:
                data = await reader.read(2**16)
                await self._passing.wait()  # A silenced link holds back the end of the stream too.
                if not data:
                    return
                if record:
                    self.sent += data
                writer.write(data)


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
