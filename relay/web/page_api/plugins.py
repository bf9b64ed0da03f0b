"""Serve the page's offer to install the plugins that share open terminals. They are for the hub's own machine."""

from aiohttp import web

from relay.errors import UsageError
from relay.installation import plugins
from relay.web.calls import RELAY, Fields, answer, read

routes = web.RouteTableDef()


class _InstallRequest(Fields):
    runtime: str


@routes.get("/api/plugins")
async def list_plugins(request: web.Request) -> web.Response:
    relay = request.app[RELAY]
    return answer(await plugins.check_all(relay.runtimes, relay.installation.state))


@routes.post("/api/plugins")
async def install(request: web.Request) -> web.Response:
    relay = request.app[RELAY]
    name = (await read(request, _InstallRequest)).runtime
    if name not in relay.runtimes:
        raise UsageError(f"Name a runtime: {', '.join(relay.runtimes)}.")
    return answer({"answer": await plugins.install(name, relay.runtimes[name], relay.installation.state)})
