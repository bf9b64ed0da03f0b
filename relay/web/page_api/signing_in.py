"""Sign a browser in, by exchanging the page's token for a credential of its own, and sign it out."""

from aiohttp import web

from relay.errors import CallRefused
from relay.store.database import Topic
from relay.web import auth
from relay.web.calls import RELAY, answer

routes = web.RouteTableDef()


@routes.post("/api/sign-in")
async def sign_in(request: web.Request) -> web.Response:
    page_access = request.app[RELAY].installation.page_access
    # A browser's credential is not enough, or a browser could keep a spare one for when it is revoked.
    if not auth.has_the_pages_token(request, page_access):
        raise CallRefused("forbidden", "Only the address that `relay url` prints signs a browser in.")
    return answer({"credential": page_access.devices.add(request.headers.get("User-Agent", ""))})


@routes.post("/api/sign-out")
async def sign_out(request: web.Request) -> web.Response:
    relay = request.app[RELAY]
    devices = relay.installation.page_access.devices
    if device_id := devices.id_of(auth.credential_of(request)):
        devices.revoke(device_id)
        relay.store.wake(Topic.VIEWS)  # This closes the browser's sockets.
    return answer({})
