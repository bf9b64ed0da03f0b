"""Offers the API's operations as the tools of an MCP server."""

import inspect
import json
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any

from mcp import types
from mcp.server import Server
from pydantic import ValidationError

from relay.api.base import KEY_PATTERN, MOST_REQUEST_BYTES, OPERATIONS, Error, Operation, Result, refusal_of
from relay.api.messages import CheckHealth, FileData, Health, Trouble
from relay.errors import CallRefused, RelayError

KEY_FIELD = "idempotency_key"
Call = Callable[[Operation[Any], str], Awaitable[Result]]

_KEY_SCHEMA = {
    "type": "string",
    "pattern": KEY_PATTERN,
    "description": "A new one for each change, and the same for a retry.",
}
_INSTRUCTIONS = "Post to chat, and hand jobs to other agents. Begin with channels_list_v1. If a call fails, use health."


def tool_name(kind: type[Operation[Any]]) -> str:
    """Return the name of an operation's tool.

    Dots become underscores. Claude Code and Codex would make that change anyway, and other clients refuse a dot.
    """
    return "health" if kind is CheckHealth else kind.operation.replace(".", "_")


_BY_NAME = {tool_name(kind): kind for kind in OPERATIONS.values()} | OPERATIONS


@cache
def _tool(kind: type[Operation[Any]]) -> types.Tool:
    schema = kind.model_json_schema()
    if kind.is_change():
        schema["properties"][KEY_FIELD] = _KEY_SCHEMA
        schema["required"] = [*schema.get("required", ()), KEY_FIELD]
    return types.Tool(
        name=tool_name(kind),
        title=kind.operation,
        description=inspect.getdoc(kind),
        input_schema={name: value for name, value in schema.items() if name != "description"},
        output_schema=kind.gives.model_json_schema(mode="serialization"),
        annotations=types.ToolAnnotations(read_only_hint=not kind.is_change(), idempotent_hint=True),
    )


async def _perform(call: Call, name: str, arguments: dict[str, Any]) -> Result:
    """Validate a tool's arguments, and call its operation. The health tool reports an unusable hub as its result."""
    if not (kind := _BY_NAME.get(name)):
        raise CallRefused("not_found", "There is no such tool. List them again.")
    key = arguments.pop(KEY_FIELD, None)
    if kind.is_change() and not (key and isinstance(key, str)):
        raise CallRefused("malformed", f"A change needs an `{KEY_FIELD}`: a text that is new for each change.")
    encoded = json.dumps(arguments, ensure_ascii=False).encode(errors="replace")
    if len(encoded) > MOST_REQUEST_BYTES:
        raise CallRefused("too_large", "A call may have 256 KiB. `relay route` can send a larger file.")
    try:
        result = await call(kind.model_validate_json(encoded), key if kind.is_change() else "")
    except ValidationError as error:
        raise refusal_of(error) from None
    except RelayError as error:
        if kind is not CheckHealth:
            raise
        return Health(ok=False, token="", problems=[Trouble(what="The hub cannot be used.", fix=str(error))])
    if isinstance(result, FileData) and len(result.data) > MOST_REQUEST_BYTES:
        raise CallRefused("too_large", "That file is over 256 KiB. `relay route files.get` can save it.")
    return result


def server(call: Call) -> Server[Any]:
    """Return an MCP server whose tools go through `call`, which is given an operation and its idempotency key."""

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_tool(kind) for kind in OPERATIONS.values()])

    async def call_tool(_: object, request: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            result = await _perform(call, request.name, dict(request.arguments or {}))
        except RelayError as error:
            refusal = Error(code=error.code, error=str(error))
            return types.CallToolResult(content=[types.TextContent(text=refusal.model_dump_json())], is_error=True)
        text = types.TextContent(text=result.model_dump_json())
        return types.CallToolResult(content=[text], structured_content=result.model_dump(mode="json"))

    return Server(
        "agent-relay", version="1", instructions=_INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool
    )
