"""The HTTP listener."""

import contextlib
import errno
from collections.abc import AsyncIterator

from aiohttp import web

from relay.config import Web
from relay.errors import RelayError


async def _health(_: web.Request) -> web.Response:
    return web.Response(text="ok\n")


@contextlib.asynccontextmanager
async def listening(settings: Web) -> AsyncIterator[int]:
    """Gives the port, which the system picks if the setting is 0."""
    app = web.Application()
    app.router.add_get("/healthz", _health)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.host, settings.port).start()
        except (OSError, UnicodeError) as error:
            in_use = isinstance(error, OSError) and error.errno == errno.EADDRINUSE
            cause = "the port is in use" if in_use else error
            raise RelayError(
                f"Cannot listen on {settings.host}:{settings.port}: {cause}. "
                "Set another `port` or `host` under [web]; port 0 picks a free one."
            ) from None
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
