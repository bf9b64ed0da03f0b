"""Serve the API's tools over MCP's streamable HTTP, without MCP sessions."""

import asyncio
from collections.abc import MutableMapping
from typing import Any

from aiohttp import web
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from relay.api import tools
from relay.api.base import MOST_REQUEST_BYTES
from relay.errors import CallRefused
from relay.web.calls import RELAY, read_at_most
from relay.web.public_api import rest


async def serve(request: web.Request) -> web.Response:
    if request.headers.get("Origin") not in (None, request.app[RELAY].installation.config.settings.web.public_url):
        raise CallRefused("forbidden", "A web page may not call the relay's MCP server.")
    call = await rest.admit(request)
    response = web.Response(body=b"")
    received = asyncio.Queue[dict[str, Any]]()
    received.put_nowait({"type": "http.request", "body": await read_at_most(request, MOST_REQUEST_BYTES)})

    async def send(message: MutableMapping[str, Any]) -> None:
        if message["type"] == "http.response.start":
            response.set_status(message["status"])
            response.headers.update({name.decode(): value.decode() for name, value in message["headers"]})
        else:
            response.body += message.get("body", b"")

    # The MCP library's server speaks ASGI, so the request is translated for it.
    headers = [(name.lower(), value) for name, value in request.raw_headers]
    scope = {"type": "http", "method": "POST", "path": request.path, "query_string": b"", "headers": headers}
    manager = StreamableHTTPSessionManager(tools.server(call), json_response=True, stateless=True)
    async with manager.run():
        await manager.handle_request(scope, received.get, send)
    return response
