"""Trading the page's token for a browser's own credential, and giving that up again."""

from aiohttp import web

from relay.errors import CallRefused
from relay.store.database import Topic
from relay.web import auth
from relay.web.calls import RELAY, answer

routes = web.RouteTableDef()


@routes.post("/api/sign-in")
async def sign_in(request: web.Request) -> web.Response:
    page_access = request.app[RELAY].installation.page_access
    if not auth.has_the_pages_token(request, page_access):  # or a revoked browser could have left itself another
        raise CallRefused("forbidden", "Only the address that `relay url` prints signs a browser in.")
    return answer({"credential": page_access.devices.add(request.headers.get("User-Agent", ""))})


@routes.post("/api/sign-out")
async def sign_out(request: web.Request) -> web.Response:
    relay = request.app[RELAY]
    devices = relay.installation.page_access.devices
    if number := devices.id_of(auth.credential_of(request)):
        devices.revoke(number)
        relay.store.wake(Topic.VIEWS)  # which closes its sockets
    return answer({})
