"""A scripted model on a loopback port. It speaks OpenAI's Responses API and Anthropic's Messages API."""

import base64
from collections.abc import Callable
from typing import Self

from aiohttp import web

from runtimes.testing import messages_api, responses_api
from runtimes.testing.steps import FailInStream, Gate, Item, ModelStep, Refuse, say

ModelRequest = responses_api.Request | messages_api.Request


class Model:
    """Answers `echo: <last line of the prompt>`, unless a script matches the prompt. Start it with `async with`.

    Each answer counts as 10 input tokens and 5 output tokens.
    """

    def __init__(self) -> None:
        self.requests: list[ModelRequest] = []
        # A step, or a function that may return one, which is used in place of every script.
        self.override: ModelStep | Callable[[ModelRequest], ModelStep | None] | None = None
        self.image = b""  # what the model generates when asked for an image
        self._scripts: dict[str, list[ModelStep]] = {}
        self.app = web.Application(client_max_size=64 * 2**20)
        self.app.router.add_post("/v1/images/generations", self._serve_image)
        self.app.router.add_post("/v1/responses", self._serve_responses_api)
        self.app.router.add_post("/v1/messages", self._serve_messages_api)

    async def __aenter__(self) -> Self:
        self._runner = web.AppRunner(self.app, shutdown_timeout=0.05, handler_cancellation=True, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.port: int = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    def on(self, words: str, *steps: ModelStep) -> None:
        """Answer each request whose prompt contains `words` with the next of these steps."""
        self._scripts[words] = list(steps)

    def hold(self, words: str, *then: Item) -> Gate:
        """Hold the next request whose prompt contains `words`, until the returned gate is opened."""
        gate = Gate(*(then or [say(f"finished {words}")]))
        self.on(words, gate)
        return gate

    def turns(self, words: str = "") -> list[ModelRequest]:
        """Return the requests that began a turn whose prompt contains `words`."""
        return [request for request in self.requests if request.opens_turn and words in request.prompt]

    def _next_step(self, request: ModelRequest) -> ModelStep:
        override = self.override(request) if callable(self.override) else self.override
        if override:
            return override
        for words, steps in self._scripts.items():
            if words in request.prompt and steps:
                return steps.pop(0)
        return say("echo: " + request.prompt.rpartition("\n")[2])

    async def _take_step(self, request: ModelRequest) -> list[Item] | Refuse | FailInStream:
        self.requests.append(request)
        step = self._next_step(request)
        if isinstance(step, Gate):
            return await step.hold()
        return [step] if isinstance(step, dict) else step

    async def _serve_image(self, http: web.Request) -> web.Response:
        return web.json_response({"created": 0, "data": [{"b64_json": base64.b64encode(self.image).decode()}]})

    async def _serve_messages_api(self, http: web.Request) -> web.Response:
        request = messages_api.Request(await http.json(), http.headers.get("x-api-key", ""))
        step = [say("A title")] if request.asks_for_title else await self._take_step(request)
        if isinstance(step, FailInStream):
            raise TypeError("FailInStream works only over the Responses API. Use Refuse.")
        return messages_api.refusal(step) if isinstance(step, Refuse) else messages_api.answer(request, step)

    async def _serve_responses_api(self, http: web.Request) -> web.Response:
        key = http.headers.get("Authorization", "").removeprefix("Bearer ")
        request = responses_api.Request(await http.json(), key)
        step = [say('{"title": "A title"}')] if request.asks_for_title else await self._take_step(request)
        if isinstance(step, Refuse):
            return web.json_response({"error": step.error}, status=step.status)
        return responses_api.answer(step)
