"""Serve the protocol's calls to bridges on other machines."""

from dataclasses import replace
from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from relay.errors import CallRefused, UsageError
from relay.hub.dispatch import tokens
from relay.hub.dispatch.service import Dispatch
from relay.hub.queue import presence
from relay.protocol import http, messages
from relay.protocol.messages import CallResult, FileRef, Poll, Report, Start
from relay.protocol.terminals import Alert, TerminalStates
from relay.store.backend import UNSTORABLE_VALUE_ERRORS
from relay.web.calls import RELAY, answer, bearer_of, first_fault, read_at_most
from relay.web.limits import Limiter

T = TypeVar("T")

routes = web.RouteTableDef()

CALLER = web.RequestKey("caller", Dispatch)
_LIMITER = web.AppKey("limiter", Limiter)
_CALLS_A_SECOND = 100
_BURST = 300


def add_to(app: web.Application) -> None:
    app[_LIMITER] = Limiter(_CALLS_A_SECOND, _BURST)
    app.middlewares.append(_admit)
    app.add_routes(routes)


@web.middleware
async def _admit(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Check a bridge's token, its rate and its protocol version, before any of the body is read."""
    if not request.path.startswith(http.PREFIX):
        return await handler(request)
    dispatch = request.app[RELAY].dispatch
    digest = http.digest_of(bearer_of(request))
    name = await dispatch.store.run(tokens.bridge_name, digest)
    request.app[_LIMITER].admit(name)
    version = request.headers.get(http.VERSION_HEADER, "")
    if not (version.isascii() and version.isdigit() and len(version) < 10):
        raise UsageError(f"State the protocol's version in the header {http.VERSION_HEADER}.")
    if int(version) != messages.VERSION:
        raise CallRefused(http.MISMATCH, http.mismatch(bridge=int(version)))
    request[CALLER] = replace(dispatch, bridge=name, digest=digest)
    try:
        return await handler(request)
    except (web.HTTPNotFound, web.HTTPMethodNotAllowed):
        raise CallRefused("not_found", "The protocol has no such call.") from None
    except UNSTORABLE_VALUE_ERRORS:
        raise UsageError("The call has a number or a text that cannot be stored.") from None


async def body_of(request: web.Request, kind: type[T]) -> T:
    """Read a request's body as one of the protocol's messages, or refuse the request."""
    try:
        return http.decode(kind, await read_at_most(request, http.MAX_CALL_BYTES))
    except ValidationError as error:
        raise first_fault(error) from None


@routes.post(f"{http.PREFIX}poll")
async def poll(request: web.Request) -> web.Response:
    caller = request[CALLER]
    body = await body_of(request, Poll)
    return answer(await caller.poll(replace(body, bridge=caller.bridge)))  # The token decides which bridge this is.


@routes.post(f"{http.PREFIX}start")
async def start(request: web.Request) -> web.Response:
    return answer(await request[CALLER].start(await body_of(request, Start)))


@routes.post(f"{http.PREFIX}report")
async def report(request: web.Request) -> web.Response:
    return answer(await request[CALLER].report(await body_of(request, Report)))


@routes.post(f"{http.PREFIX}finish_call")
async def finish_call(request: web.Request) -> web.Response:
    await request[CALLER].finish_call(await body_of(request, CallResult))
    return answer(None)


@routes.post(f"{http.PREFIX}mirror")
async def mirror(request: web.Request) -> web.Response:
    body = await body_of(request, http.Mirror)
    return answer(await request[CALLER].mirror(body.watch, body.turn))


@routes.post(f"{http.PREFIX}set_terminals")
async def set_terminals(request: web.Request) -> web.Response:
    await request[CALLER].set_terminals(await body_of(request, TerminalStates))
    return answer(None)


@routes.post(f"{http.PREFIX}alert")
async def alert(request: web.Request) -> web.Response:
    await request[CALLER].alert(await body_of(request, Alert))
    return answer(None)


@routes.post(f"{http.PREFIX}leave")
async def leave(request: web.Request) -> web.Response:
    caller = request[CALLER]
    body = await body_of(request, http.Leave)
    await caller.store.run(presence.leave, caller.bridge, body.life)
    return answer(None)


@routes.get(http.PREFIX + r"files/{id:[\w-]{1,64}}")
async def get_file(request: web.Request) -> web.Response:
    return web.Response(body=await request[CALLER].get_file(request.match_info["id"]))


@routes.put(http.PREFIX + r"files/{id:[\w-]{1,64}}")
async def put_file(request: web.Request) -> web.Response:
    file = FileRef(request.match_info["id"], request.query.get("name", ""))
    await request[CALLER].put_file(file, await read_at_most(request, messages.MAX_FILE_BYTES))
    return answer(None)
