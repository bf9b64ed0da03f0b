"""Open the HTTP listener, and assemble the routes of an active hub or of a standby."""

import contextlib
import errno
import socket
import sys
from collections.abc import AsyncIterator

from aiohttp import web
from aiohttp.typedefs import Handler

from relay.common.urls import API_PREFIX, HOOKS_PREFIX, MCP_PATH
from relay.config.settings import Web
from relay.errors import RelayError, SetUpError
from relay.web import auth, headers, health, page_files
from relay.web.bridge_api import bridges, people
from relay.web.calls import API_LIMITER, MAX_BODY_BYTES, RELAY, Relay, explain_failures, refusal
from relay.web.limits import Limiter
from relay.web.page_api import (
    agent_settings,
    attach,
    automation,
    console,
    needs,
    notifications,
    pairing,
    plugins,
    reading,
    review,
    room_files,
    room_management,
    rooms,
    search,
    signing_in,
)
from runtimes.program import load_module

PAGE_MODULES = (
    agent_settings,
    attach,
    automation,
    console,
    needs,
    notifications,
    pairing,
    plugins,
    reading,
    review,
    room_files,
    room_management,
    rooms,
    search,
    signing_in,
)
_BURST_SECONDS = 4


def check_host(settings: Web) -> None:
    """Raise if the host to listen on does not exist."""
    try:
        socket.getaddrinfo(settings.host, None)
    except (socket.gaierror, UnicodeError) as error:
        if getattr(error, "errno", None) != socket.EAI_AGAIN:  # EAI_AGAIN only means that the network is not up yet.
            raise SetUpError(
                f"Cannot listen on {settings.host}: no such host. Set another `host` under [web]."
            ) from None


def bind(settings: Web) -> socket.socket:
    """Open the listening socket. This is a step of its own, so that a port in use is found before any write."""
    check_host(settings)
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        return socket.create_server((settings.host, settings.port), family=family)
    except (OSError, TypeError) as error:
        in_use = isinstance(error, OSError) and error.errno == errno.EADDRINUSE
        raise RelayError(
            f"Cannot listen on {settings.host}:{settings.port}: {'the port is in use' if in_use else error}. "
            "Set another `port` or `host` under [web]; port 0 picks a free one."
        ) from None


def _lazy_handler(module: str) -> Handler:
    """Return a handler that imports its module at the first request.

    Importing the API's types would add a fifth to the time of every start, and most relays never use them.
    """

    async def serve(request: web.Request) -> web.StreamResponse:
        name = f"relay.web.{module}"
        await load_module(name)
        response: web.StreamResponse = await sys.modules[name].serve(request)
        return response

    return serve


def application(relay: Relay) -> web.Application:
    """Return the application of an active hub."""
    check_access = auth.middleware(relay.installation.config.settings.web, relay.installation.page_access)
    app = web.Application(middlewares=[check_access, explain_failures], client_max_size=MAX_BODY_BYTES)
    app[RELAY] = relay
    for module in (health, people, *PAGE_MODULES):
        app.add_routes(module.routes)
    bridges.add_to(app)
    rate = relay.installation.config.settings.web.calls_a_second
    app[API_LIMITER] = Limiter(rate, max(int(rate * _BURST_SECONDS), 1))
    app.router.add_route("*", API_PREFIX + "/{path:(?s:.*)}", _lazy_handler("public_api.rest"))
    app.router.add_post(HOOKS_PREFIX + "{trigger}", _lazy_handler("public_api.hooks"))
    app.router.add_post(MCP_PATH, _lazy_handler("public_api.mcp"))
    for path in ("/api/streams", "/api/streams/{participant}"):
        app.router.add_get(path, _lazy_handler("page_api.streams"))
    page_files.add_to(app)
    return app


def standby() -> web.Application:
    """Return the application of a standby hub, which is alive but answers 503 to everything else."""

    async def not_ready(request: web.Request) -> web.Response:
        if request.path == "/readyz":
            return web.Response(status=503, text="not ready\n")
        return refusal("unavailable", "This hub is standing by. Use the active one.")

    app = web.Application()
    app.add_routes([web.get("/healthz", health.alive), web.route("*", "/{path:.*}", not_ready)])
    return app


@contextlib.asynccontextmanager
async def serving(listener: socket.socket, app: web.Application) -> AsyncIterator[None]:
    """Serve an application. The listener stays open afterwards, so that a hub can go to standby and back."""
    app.on_response_prepare.append(headers.add_headers)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2)
    await runner.setup()
    try:
        await web.SockSite(runner, listener.dup()).start()
        yield
    finally:
        await runner.cleanup()
