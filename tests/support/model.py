"""A scripted model. Codex reaches it through the Responses API, and the other agents through the Messages API."""

import asyncio
import base64
import itertools
import json
from dataclasses import dataclass, field

from aiohttp import web

from tests.support import messages_api
from tests.support.loopback import LoopbackServer

_ids = itertools.count()


def say(text, phase="final_answer"):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "role": "assistant", "id": f"msg_{next(_ids)}", "content": content, "phase": phase}


def call(name, namespace=None, **arguments):
    item = {"type": "function_call", "name": name, "call_id": f"call_{next(_ids)}", "arguments": json.dumps(arguments)}
    return item | ({"namespace": namespace} if namespace else {})


def shell(command, escalate=False, wait_ms=10_000):
    extra = {"sandbox_permissions": "require_escalated", "justification": "It needs more room."} if escalate else {}
    return call("exec_command", cmd=command, yield_time_ms=wait_ms, login=False, **extra)


def patch(path, line):
    text = f"*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch"
    return {"type": "custom_tool_call", "name": "apply_patch", "call_id": f"call_{next(_ids)}", "input": text}


@dataclass
class Refuse:
    status: int
    error: dict = field(default_factory=lambda: {"message": "refused by the script"})
    retry: bool = False  # agents that heed the header for it would otherwise try for minutes


@dataclass
class FailInStream:
    code: str


class Gate:
    """Holds a model request until the test opens it."""

    def __init__(self, *then):
        self.then = list(then)
        self.reached, self._opened, self.dropped = asyncio.Event(), asyncio.Event(), asyncio.Event()

    def open(self):
        self._opened.set()

    async def hold(self):
        self.reached.set()
        try:
            await self._opened.wait()
        except asyncio.CancelledError:
            self.dropped.set()
            raise
        return self.then


@dataclass
class Request:
    body: dict
    key: str

    @property
    def said(self):
        """The texts that people sent, oldest first, without the notes that Codex adds in the user's role."""
        texts = [
            "".join(part.get("text", "") for part in item["content"])
            for item in self.body["input"]
            if item.get("role") == "user"
        ]
        return [text for text in texts if not text.startswith(("<environment_context", "<turn_aborted", "<subagent"))]

    @property
    def prompt(self):
        return self.said[-1] if self.said else ""

    @property
    def opens_turn(self):
        return not self.body["input"][-1].get("type", "").endswith("_output")

    @property
    def tool_output(self):
        return json.dumps([item["output"] for item in self.body["input"] if "output" in item][-1])


class Model(LoopbackServer):
    """Answers `echo: <last line of the prompt>` unless a script matches the prompt."""

    def __init__(self):
        super().__init__()
        self.requests = []
        self.override = None  # a step, or a function of the request, that stands in for every script
        self.image = b""  # what it generates
        self._scripts = {}
        self.app.router.add_post("/v1/images/generations", self._draw)
        self.app.router.add_post("/v1/responses", self._respond)
        self.app.router.add_post("/v1/messages", self._respond_with_a_message)

    def on(self, words, *steps):
        """Give one step to each request whose prompt holds `words`: an item, a list of them, a Gate or a failure."""
        self._scripts[words] = list(steps)

    def hold(self, words, *then):
        gate = Gate(*(then or [say(f"finished {words}")]))
        self.on(words, gate)
        return gate

    def turns(self, words=""):
        """Return the requests that began a turn whose prompt contains `words`."""
        return [request for request in self.requests if request.opens_turn and words in request.prompt]

    def _next_step(self, request):
        if step := self.override(request) if callable(self.override) else self.override:
            return step
        for words, steps in self._scripts.items():
            if words in request.prompt and steps:
                return steps.pop(0)
        return say("echo: " + request.prompt.rpartition("\n")[2])

    async def _step(self, request):
        self.requests.append(request)
        step = self._next_step(request)
        return await step.hold() if isinstance(step, Gate) else step

    async def _draw(self, http):
        return web.json_response({"created": 0, "data": [{"b64_json": base64.b64encode(self.image).decode()}]})

    async def _respond_with_a_message(self, http):
        request = messages_api.Request(await http.json(), http.headers.get("x-api-key", ""))
        step = say("A title") if request.is_aside else await self._step(request)
        if isinstance(step, Refuse):
            return messages_api.refusal(step)
        return messages_api.answer(request, step if isinstance(step, list) else [step])

    async def _respond(self, http):
        key = http.headers.get("Authorization", "").removeprefix("Bearer ")
        request = Request(await http.json(), key)
        is_aside = "format" in (request.body.get("text") or {})  # the terminal asks for a title
        step = say('{"title": "A title"}') if is_aside else await self._step(request)
        if isinstance(step, Refuse):
            return web.json_response({"error": step.error}, status=step.status)
        response = {"id": f"resp_{next(_ids)}"}
        if isinstance(step, FailInStream):
            error = {"code": step.code, "message": step.code}
            events = [{"type": "response.failed", "response": response | {"error": error}}]
        else:
            items = step if isinstance(step, list) else [step]
            events = [{"type": "response.output_item.done", "item": item} for item in items]
            usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
            events.append({"type": "response.completed", "response": response | {"usage": usage}})
        stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        return web.Response(text=stream, content_type="text/event-stream")
