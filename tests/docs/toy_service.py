"""A fake of the imaginary chat service in docs/adding-a-platform.md, as a server on loopback."""

import itertools
import time

from aiohttp import web
from aiohttp.test_utils import TestServer

from platforms.testing import RETRY_AFTER_SECONDS, FakeService, Fault, SeenPost

_STATUSES = {Fault.SERVER_ERROR: 503, Fault.RATE_LIMIT: 429, Fault.REFUSE: 403}
_NAMES = {"-1001234": "dev", "@ann:example.org": "Ann", "@bob:example.org": "Bob"}


class FakeToy(FakeService):
    channel = "toy:-1001234"
    person = "toy:@ann:example.org"
    other_person = "toy:@bob:example.org"
    other_name = "Bob"

    async def start(self):
        self._posts, self._sockets, self._fault = [], [], None
        self._ids = itertools.count(1)
        app = web.Application()
        app.router.add_get("/me", self._serve_me)
        app.router.add_get("/names/{id}", self._serve_name)
        app.router.add_get("/events", self._serve_events)
        app.router.add_post("/messages", self._serve_post)
        self._server = TestServer(app, host="127.0.0.1")
        await self._server.start_server()
        self.settings = {"url": f"http://127.0.0.1:{self._server.port}"}
        self.secrets = {"TOY_TOKEN": "toy-secret"}

    async def stop(self):
        await self.drop_connection()
        await self._server.close()

    async def say(self, text, *, thread=None, to_bot=False):
        return await self._publish(f"<bot> {text}" if to_bot else text, thread, by_bot=False)

    def mention(self, person):
        return f"<{person.removeprefix('toy:')}>"

    async def posts(self):
        return [SeenPost(post["id"], post["thread"], post["text"]) for post in self._posts]

    async def pinged(self):
        return [f"toy:{post['notify']}" for post in self._posts if post["notify"]]

    def fail_next_post(self, fault, *, as_file=False):
        self._fault = fault

    async def drop_connection(self):
        for socket in list(self._sockets):
            await socket.close()

    async def _publish(self, text, thread, *, by_bot):
        event = {"id": str(next(self._ids)), "channel": "-1001234", "author": "@ann:example.org", "time": time.time()}
        for socket in self._sockets:
            await socket.send_json(event | {"text": text, "thread": thread, "by_bot": by_bot})
        return event["id"]

    async def _serve_me(self, request):
        return web.json_response({})

    async def _serve_name(self, request):
        return web.json_response({"name": _NAMES[request.match_info["id"]]})

    async def _serve_events(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self._sockets.append(socket)
        try:
            await socket.receive()
        finally:
            self._sockets.remove(socket)
        return socket

    async def _serve_post(self, request):
        fault, self._fault = self._fault, None
        if fault in _STATUSES:
            return web.Response(status=_STATUSES[fault], headers={"Retry-After": str(RETRY_AFTER_SECONDS)})
        post = await request.json()
        if fault is not Fault.LOSE_REQUEST:
            post["id"] = await self._publish(post["text"], post["thread"], by_bot=True)
            self._posts.append(post)
        if fault:
            request.transport.abort()
        return web.json_response(post)
