"""Serve the scripted model's steps over OpenAI's Responses API, as a stream."""

import json
import uuid
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from runtimes.testing.steps import FailInStream, Item

_NOTES = ("<environment_context", "<turn_aborted", "<subagent")


@dataclass
class Request:
    """A request that an agent made of the model."""

    body: dict[str, Any]
    key: str

    @property
    def asks_for_title(self) -> bool:
        """Whether the request is for a session's title, which Codex's terminal asks for."""
        return "format" in (self.body.get("text") or {})

    @property
    def said(self) -> list[str]:
        """The texts that people sent, oldest first, without the notes that Codex adds in the user's role."""
        texts = [
            "".join(part.get("text", "") for part in item["content"])
            for item in self.body["input"]
            if item.get("role") == "user"
        ]
        return [text for text in texts if not text.startswith(_NOTES)]

    @property
    def prompt(self) -> str:
        return self.said[-1] if self.said else ""

    @property
    def opens_turn(self) -> bool:
        return not self.body["input"][-1].get("type", "").endswith("_output")

    @property
    def tool_output(self) -> str:
        return json.dumps([item["output"] for item in self.body["input"] if "output" in item][-1])


def answer(step: list[Item] | FailInStream) -> web.Response:
    response: Item = {"id": f"resp_{uuid.uuid4().hex}"}
    if isinstance(step, FailInStream):
        error = {"code": step.code, "message": step.code}
        events = [{"type": "response.failed", "response": response | {"error": error}}]
    else:
        events = [{"type": "response.output_item.done", "item": item} for item in step]
        usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
        events.append({"type": "response.completed", "response": response | {"usage": usage}})
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return web.Response(text=stream, content_type="text/event-stream")
