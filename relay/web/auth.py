"""Decide who may call the page's routes, which give as much power as a shell.

A request needs the right Host, no foreign Origin, and a credential. No cookie is used, since a browser sends cookies to
every port of a host. The page sends its credential itself.
"""

import hmac
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from relay.common.urls import API_PREFIX, HOOKS_PREFIX, MCP_PATH
from relay.config.page_token import PageAccess
from relay.config.settings import Web
from relay.protocol import http
from relay.room.viewers import OPERATOR, viewer_for
from relay.web.calls import CHECK_AGAIN, RELAY, explain_failures
from relay.web.viewers import DEVICE, VIEWER, check_role

OPEN_PATHS = ("/", "/healthz", "/readyz")  # The page's own files are open too, since they hold no data.
SIGN_IN_PATH = "/api/sign-in"  # It takes a pairing code, which it checks itself.
# A page cannot set a header on a WebSocket, so it offers this subprotocol and then its credential as a second one.
SOCKET_PROTOCOL = "agent-relay"
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_NO_TOKEN = "This needs the relay's token. On its machine, run `relay url`, and open the address that it prints.\n"


def _host_name(request: web.Request) -> str | None:
    """Return the name in the Host header, or None if the header is malformed."""
    try:
        parts = urlsplit(f"//{request.headers.get('Host', '')}")
        _ = parts.port  # This raises for a port that is not valid.
    except ValueError:
        return None
    return None if "@" in parts.netloc else parts.hostname


def _matches(given: str, token: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), token.encode())


def credential_of(request: web.Request) -> str:
    """Return the request's credential, from its Authorization header or its WebSocket subprotocols."""
    offered = request.headers.get("Sec-WebSocket-Protocol", "").rpartition(",")[2].strip()
    return request.headers.get("Authorization", "").removeprefix("Bearer ") or offered


def has_the_pages_token(request: web.Request, page_access: PageAccess) -> bool:
    return _matches(credential_of(request), page_access.token())


def is_signed_in(request: web.Request, page_access: PageAccess) -> bool:
    """Return whether the request has the page's token or a browser's credential. /metrics has its own token too."""
    if request.path == "/metrics" and _matches(credential_of(request), page_access.metrics_token()):
        return True
    return has_the_pages_token(request, page_access) or bool(page_access.devices.id_of(credential_of(request)))


async def check_again(request: web.Request) -> None:
    """Raise if the caller has been signed out, or has lost their role, since a long request began."""
    if not is_signed_in(request, request.app[RELAY].installation.page_access):
        raise _not_signed_in()
    await check_role(request)


def _not_signed_in() -> web.HTTPUnauthorized:
    return web.HTTPUnauthorized(text=_NO_TOKEN, headers={"WWW-Authenticate": "Bearer"})


def middleware(settings: Web, page_access: PageAccess) -> Middleware:
    """Return the middleware that refuses requests which may not use the page's routes."""
    names = {*_LOOPBACK_NAMES, settings.host.lower()}

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path.startswith((http.PREFIX, f"{API_PREFIX}/", HOOKS_PREFIX)) or request.path == MCP_PATH:
            return await handler(request)  # These routes check tokens of their own.
        # This stops DNS rebinding: another site's name, pointed at this address, would give its pages our origin.
        reached_at = request.get_extra_info("sockname", ("",))[0]
        public = page_access.public_url()
        host = _host_name(request)
        if not host or host not in (*names, reached_at, urlsplit(public or "").hostname):
            raise web.HTTPForbidden(text="The relay does not answer to that host name. Set `public_url` under [web].\n")
        own = f"http://{request.headers['Host']}"
        if request.headers.get("Origin", own) not in (own, public):
            raise web.HTTPForbidden(text="Another site may not call the relay. For a proxy, set `public_url`.\n")
        if request.path in (*OPEN_PATHS, SIGN_IN_PATH) or request.path.startswith("/page/"):
            return await handler(request)
        if device := page_access.devices.identify(credential_of(request)):
            request[VIEWER] = viewer_for(request.app[RELAY].installation.policy, device.person)
        elif is_signed_in(request, page_access):
            request[VIEWER] = OPERATOR
        else:
            raise _not_signed_in()
        request[DEVICE] = device.id if device else ""
        request[CHECK_AGAIN] = check_again
        if request.method == "POST" and (zone := request.headers.get("X-Time-Zone")):
            request.app[RELAY].room.time_zones[request[VIEWER].person] = zone

        async def if_permitted(request: web.Request) -> web.StreamResponse:
            await check_role(request)
            return await handler(request)

        return await explain_failures(request, if_permitted)

    return check
