"""Serve the scripted model's steps over Anthropic's Messages API, as a stream."""

import json
import uuid
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from runtimes.testing.steps import Item, Refuse

_NOTES = ("<system-reminder>", "[Request interrupted")
_ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}


def _blocks(message: Item) -> list[Item]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


@dataclass
class Request:
    """A request that an agent made of the model."""

    body: dict[str, Any]
    key: str

    @property
    def asks_for_title(self) -> bool:
        """Whether the request is for a session's title, which OpenCode asks for beside the first turn."""
        return "title generator" in json.dumps(self.body.get("system"))

    @property
    def _from_user(self) -> list[Item]:
        blocks = []
        for message in self.body["messages"]:
            if message["role"] == "user":
                blocks += _blocks(message)
        return [block for block in blocks if not block.get("text", "").lstrip().startswith(_NOTES)]

    @property
    def said(self) -> list[str]:
        """The texts that people sent, oldest first, without the notes that agents add as a user."""
        return [block["text"].strip() for block in self._from_user if block["type"] == "text"]

    @property
    def prompt(self) -> str:
        return self.said[-1] if self.said else ""

    @property
    def opens_turn(self) -> bool:
        return not self._from_user or self._from_user[-1]["type"] != "tool_result"

    @property
    def tool_output(self) -> str:
        return json.dumps([block.get("content") for block in self._from_user if block["type"] == "tool_result"][-1])

    @property
    def tools(self) -> list[str]:
        return [tool["name"] for tool in self.body.get("tools", [])]


def refusal(step: Refuse) -> web.Response:
    error = {"type": _ERROR_TYPES.get(step.status, "api_error")} | step.error
    headers = {} if step.retry else {"x-should-retry": "false", "retry-after-ms": "1"}
    return web.json_response({"type": "error", "error": error}, status=step.status, headers=headers)


def _block_and_delta(request: Request, item: Item) -> tuple[Item, Item]:
    if item["type"] == "message":
        return {"type": "text", "text": ""}, {"type": "text_delta", "text": item["content"][0]["text"]}
    name, arguments = item["name"], json.loads(item["arguments"])
    if name == "exec_command":
        name = "Bash" if "Bash" in request.tools else "bash"
        arguments = {"command": arguments["cmd"]}
    block = {"type": "tool_use", "id": item["call_id"], "name": name, "input": {}}
    return block, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}


def answer(request: Request, items: list[Item]) -> web.Response:
    usage = {"input_tokens": 10, "output_tokens": 5}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "content": [], "usage": usage}
    events: list[Item] = [{"type": "message_start", "message": message | {"model": request.body["model"]}}]
    for index, item in enumerate(items):
        block, delta = _block_and_delta(request, item)
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    reason = "end_turn" if all(item["type"] == "message" for item in items) else "tool_use"
    events += [{"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}, {"type": "message_stop"}]
    stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return web.Response(text=stream, content_type="text/event-stream")
