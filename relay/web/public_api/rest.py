"""Serve the API's operations as REST routes."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from aiohttp import web
from pydantic import ValidationError
from pydantic_core import from_json

from relay.api import openapi
from relay.api.base import KEY_HEADER, MOST_REQUEST_BYTES, OPERATIONS, Operation, Result, refusal_of
from relay.api.messages import FileData, UploadFile
from relay.common.urls import API_PREFIX
from relay.errors import CallRefused, UsageError
from relay.hub.api.gateway import Gateway
from relay.protocol import http
from relay.protocol.messages import MAX_FILE_BYTES
from relay.web.calls import API_LIMITER, RELAY, bearer_of, read_at_most, refusal


async def admit(request: web.Request) -> Callable[[Operation[Any], str], Awaitable[Result]]:
    """Check the request's token and its rate, before any of the body is read. Return a function that calls as it."""
    if not (token := bearer_of(request)):
        raise CallRefused(http.TOKEN_REFUSED, "Send an agent token, in the header `Authorization: Bearer TOKEN`.")
    relay = request.app[RELAY]
    digest = http.digest_of(token)
    roots = relay.installation.config.settings.allowed_roots
    connected = dict.fromkeys(relay.platforms, True) | {name: link.up for name, link in relay.links.items()}
    gateway = Gateway(
        relay.store,
        relay.dispatch.policy,
        roots,
        relay.runtimes,
        connected,
        relay.stopping,
        relay.dispatch.open_sessions,
    )
    request.app[API_LIMITER].admit(await gateway.run(digest, lambda caller: caller.id))
    return partial(gateway.call, digest, is_gone=lambda: not request.transport or request.transport.is_closing())


async def _read(kind: type[Operation[Any]], request: web.Request, in_path: dict[str, str]) -> Operation[Any]:
    """Build the operation from the path, and from the query or the body."""
    if kind is UploadFile:
        return kind.model_validate({**request.query, "data": await read_at_most(request, MAX_FILE_BYTES)})
    if not kind.is_change():
        return kind.model_validate({**request.query, **in_path})
    body = await read_at_most(request, MOST_REQUEST_BYTES)
    try:
        fields = from_json(body or b"{}", allow_inf_nan=False)
    except ValueError as error:
        raise UsageError(f"The body is not JSON in UTF-8: {error}.") from None
    if request.query or not isinstance(fields, dict) or fields.keys() & in_path.keys():
        raise UsageError("Send the fields as one JSON object in the body, but for those in the path.")
    return kind.model_validate(fields | in_path)


async def _call(kind: type[Operation[Any]], request: web.Request) -> web.Response:
    call = await admit(request)
    try:
        operation = await _read(kind, request, dict(await _ROUTER.resolve(request)))
    except ValidationError as error:
        raise refusal_of(error) from None
    result = await call(operation, request.headers.get(KEY_HEADER, ""))
    if isinstance(result, FileData):
        return web.Response(body=result.data)
    return web.Response(text=result.model_dump_json(), content_type="application/json")


async def _document(_: web.Request) -> web.Response:
    return web.json_response(openapi.document())


_ROUTER = web.UrlDispatcher()
_ROUTER.add_get(f"{API_PREFIX}/openapi.json", _document)
for _kind in OPERATIONS.values():
    _ROUTER.add_route(_kind.method, API_PREFIX + _kind.path.replace("}", ":[^/]+}"), partial(_call, _kind))


async def serve(request: web.Request) -> web.StreamResponse:
    """Route a request under the API's prefix to its operation."""
    match = await _ROUTER.resolve(request)
    missed = match.http_exception
    if not missed:
        return await match.handler(request)
    code = "wrong_method" if "Allow" in missed.headers else "not_found"
    response = refusal(code, f"The API has no such operation. {API_PREFIX}/openapi.json lists them.")
    if "Allow" in missed.headers:
        response.headers["Allow"] = missed.headers["Allow"]
    return response
