"""Who may reach the page's calls: the right Host, no foreign Origin, and a credential. They are as good as a shell.

No cookie is used, since a browser sends one to every port of its host. The page sends its credential itself.
"""

import hmac
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from relay.common.urls import API_PREFIX, MCP_PATH
from relay.config.page_token import PageAccess
from relay.config.settings import Web
from relay.protocol import http, messages

OPEN_PATHS = ("/", "/healthz", "/readyz")  # and the page's own files, which hold no data
SOCKET_PROTOCOL = "agent-relay"  # a page cannot set a header on a socket, so it offers its credential after this
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_NO_TOKEN = "This needs the relay's token. On its machine, run `relay url`, and open the address that it prints.\n"


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    if request.path.startswith(http.PREFIX):
        response.headers[http.VERSION_HEADER] = str(messages.VERSION)


def _host(request: web.Request) -> tuple[str | None, int | None]:
    try:
        parts = urlsplit(f"//{request.headers.get('Host', '')}")
        return (None, None) if "@" in parts.netloc else (parts.hostname, parts.port)
    except ValueError:
        return None, None


def _same(given: str, token: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), token.encode())


def credential_of(request: web.Request) -> str:
    offered = request.headers.get("Sec-WebSocket-Protocol", "").rpartition(",")[2].strip()
    return request.headers.get("Authorization", "").removeprefix("Bearer ") or offered


def has_the_pages_token(request: web.Request, page_access: PageAccess) -> bool:
    return _same(credential_of(request), page_access.token())


def is_signed_in(request: web.Request, page_access: PageAccess) -> bool:
    if request.path == "/metrics" and _same(credential_of(request), page_access.metrics_token()):
        return True
    return has_the_pages_token(request, page_access) or bool(page_access.devices.id_of(credential_of(request)))


def guard(settings: Web, page_access: PageAccess) -> Middleware:
    public = settings.public_url
    names = {*_LOOPBACK_NAMES, settings.host.lower(), *([urlsplit(public).hostname] if public else [])}

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path.startswith((http.PREFIX, f"{API_PREFIX}/")) or request.path == MCP_PATH:  # by other tokens
            return await handler(request)
        # Another site's name, pointed at this address, would make that site's pages our own origin.
        reached_at = request.get_extra_info("sockname", ("",))[0]
        if _host(request)[0] not in (*names, reached_at):
            raise web.HTTPForbidden(text="The relay does not answer to that host name. Set `public_url` under [web].\n")
        own = f"http://{request.headers['Host']}"
        if request.headers.get("Origin", own) not in (own, public):
            raise web.HTTPForbidden(text="Another site may not call the relay. For a proxy, set `public_url`.\n")
        if not (request.path in OPEN_PATHS or request.path.startswith("/page/") or is_signed_in(request, page_access)):
            raise web.HTTPUnauthorized(text=_NO_TOKEN, headers={"WWW-Authenticate": "Bearer"})
        return await handler(request)

    return check
