"""A loopback Tintwire. Its tools, limits and errors follow the real server's source at commit 4981c93."""

import itertools
import json
import re
import time
from datetime import UTC, datetime
from types import MappingProxyType

from aiohttp import web

from tests.support import chat
from tests.support.chat import LOSE_REQUEST, LOSE_RESPONSE, ChatServer

TOKEN = "twa_loopback-tintwire-secret"
AGENT, OWNER, MEMBER, STRANGER = "usr_agent", "usr_olive", "usr_max", "usr_sam"
NOT_ALLOWED = "This agent is not allowed to act on that channel."
_NAMES = {AGENT: "agent-relay", OWNER: "olive", MEMBER: "max", STRANGER: "sam"}


class ToolFailure(Exception):
    pass


class Said(chat.Said):
    @property
    def id(self):
        return self.raw["id"]

    @property
    def thread(self):
        return self.raw["root_id"]

    @property
    def posts(self):
        return [post for post in self.server.posts() if post["root_id"] == self.thread and post["id"] > self.id]


class Tintwire(ChatServer):
    # Tests that run on every platform use these names.
    name, secrets = "tintwire", MappingProxyType({"TINTWIRE_AGENT_TOKEN": TOKEN})
    DEV, OWNER, MEMBER, STRANGER, MENTION = "dev", OWNER, MEMBER, STRANGER, "@relay"
    POST, LOG_IN, POLL, FORBIDDEN = "messages.publish", "channels.list", "messages.list", NOT_ALLOWED

    def __init__(self):
        super().__init__()
        self.channels, self.operates = ["dev", "general"], {"dev"}
        self.messages, self.cards, self.states = {}, [], []
        self.has_limits, self._windows = True, {}
        self._results, self._numbers = {}, itertools.count(1)
        self.app.router.add_post("/mcp", self._handle)
        self._store("general", MEMBER, "hello")

    @property
    def settings(self):
        return {"url": self.url}

    @property
    def everything_shown(self):
        return [self.posts(), self.cards]

    def id_of(self, post):
        return post["id"]

    def text_of(self, post):
        return post["text"].partition("\n")[2] if post["author_user_id"] == AGENT else post["text"]

    def label_of(self, post):
        return post["text"].partition("\n")[0].strip("*")

    def thread_of(self, post):
        return post["root_id"] if "parent_id" in post else None

    def buttons_of(self, post):
        return {}

    def uploads_of(self, post):
        return {}

    def posts(self, channel=None):
        own = [each for each in self.messages.values() if each["author_user_id"] == AGENT]
        return [each for each in own if channel in (None, each["channel_name"])]

    async def add_channel(self):
        self.channels.append(name := f"channel-{len(self.channels)}")
        self.operates.add(name)
        return name

    async def say(self, text, user=OWNER, channel=DEV, thread=None):
        parent = getattr(thread, "raw", thread)
        channel = parent["channel_name"] if parent else channel
        return Said(self, channel, self._store(channel, user, text, parent))

    async def mention(self, text, *args, **fields):
        return await self.say(f"{self.MENTION} {text}", *args, **fields)

    def _store(self, channel, user, text, parent=None):
        message = {
            "id": (message_id := f"msg_{next(self._numbers):06}"),
            "channel_id": f"chn_{channel}",
            "channel_name": channel,
            "author_user_id": user,
            "author": _NAMES[user],
            "root_id": parent["root_id"] if parent else message_id,
            "text": text.strip(),
            "created_at": datetime.fromtimestamp(time.time(), UTC).isoformat(timespec="milliseconds")[:-6] + "Z",
        }
        self.messages[message_id] = message | ({"parent_id": parent["id"]} if parent else {})
        return self.messages[message_id]

    def _allows(self, key, most):
        began, count = self._windows.get(key, (0, 0))
        self._windows[key] = (began, count + 1) if time.monotonic() - began < 60 else (time.monotonic(), 1)
        return not self.has_limits or self._windows[key][1] <= most

    async def _handle(self, request):
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return web.Response(status=401, text="authentication required")
        call = (await request.json())["params"]
        tool, arguments = call["name"].removesuffix(".v1"), call["arguments"]
        fault = self._note_call(tool, arguments)
        if fault == 429 or not self._allows("", 240):  # Only a proxy would add the header.
            return web.Response(
                status=429, text="agent rate limit exceeded", headers={"Retry-After": str(self.retry_after)}
            )
        if isinstance(fault, int):
            return web.Response(status=fault)
        try:
            if not self._allows(tool, 60):
                self.calls[-1].status = 429
                raise ToolFailure("Tool rate limit exceeded. Retry in less than a minute.")
            if fault not in (None, LOSE_REQUEST, LOSE_RESPONSE):
                raise ToolFailure(fault)
            content = None if fault == LOSE_REQUEST else self._once(tool, arguments)
            result = {"content": [{"type": "text", "text": json.dumps(content)}], "structuredContent": content}
        except ToolFailure as failure:
            result = {"content": [{"type": "text", "text": str(failure)}], "isError": True}
        if fault in (LOSE_REQUEST, LOSE_RESPONSE) and request.transport:
            request.transport.abort()
        return web.json_response({"jsonrpc": "2.0", "id": 1, "result": result})

    def _once(self, tool, arguments):
        run = getattr(self, "_" + tool.replace(".", "_"))
        if tool.endswith(".list"):
            return run(**arguments)
        key, as_sent = arguments.get("idempotency_key", ""), json.dumps([tool, arguments])
        if not re.fullmatch(r"[A-Za-z0-9._:-]{8,128}", key):
            raise ToolFailure("A stable idempotency_key of 8 to 128 characters is required.")
        if key not in self._results:
            if arguments["channel"] not in self.operates:
                raise ToolFailure(NOT_ALLOWED)
            self._results[key] = as_sent, run(**arguments)
        if self._results[key][0] != as_sent:
            raise ToolFailure("This idempotency_key was already used for different arguments.")
        return self._results[key][1]

    def _channels_list(self):
        return {"channels": [{"id": f"chn_{name}", "name": name, "display_name": name} for name in self.channels]}

    def _messages_list(self, channel, limit=50, after=""):
        if channel not in self.channels:
            raise ToolFailure("Channel not found.")
        found = [
            each | {"cursor": f"after-{each['id']}"}
            for each in self.messages.values()
            if each["channel_name"] == channel and each["author_user_id"] != AGENT and f"after-{each['id']}" > after
        ]
        page = found[:limit] if after else found[-limit:]
        return {
            "messages": page,
            "next_cursor": page[-1]["cursor"] if page else after,
            "has_more": bool(after and found[limit:]),
        }

    def _messages_publish(self, channel, text, idempotency_key, parent_id=""):
        if not 0 < len(text.strip().encode()) <= 4000:
            self.violations.append(f"a message has {len(text.encode())} bytes")
            raise ToolFailure("The operation failed.")
        if parent_id and parent_id not in self.messages:
            raise ToolFailure("Message not found.")
        return {"message": self._store(channel, AGENT, text, self.messages.get(parent_id))}

    def _notifications_publish(self, channel, text, idempotency_key):
        self.cards.append(text)
        self.pinged += [user for user, name in _NAMES.items() if text.startswith((f"{name}:", f"{user}:"))]
        return {"id": f"ntf_{len(self.cards)}"}

    def _agents_heartbeat(self, channel, state, idempotency_key):
        assert state in ("ready", "busy", "offline")
        self.states.append((channel, state))
        return {"ttl_seconds": 60}
