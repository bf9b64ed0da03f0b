"""People on a real Synapse, and a proxy between it and the relay that injects faults.

What the bot has posted is read from Synapse, and never taken from the proxy's own view.
"""

import asyncio
import json
import re
import secrets
from collections import defaultdict
from urllib.parse import quote

import aiohttp
from aiohttp import web
from yarl import URL

from tests.support import chat
from tests.support.chat import LOSE_REQUEST, LOSE_RESPONSE, ChatServer, Hold
from tests.support.synapse import SERVER_NAME

PASSWORD = "the bot's password"
FORBIDDEN = "M_FORBIDDEN"
_PILL = re.compile(r"<(@[^>]+)>")  # In a test's text, this stands for picking a person from the list.


def _relation(event):
    return event["content"].get("m.relates_to", {})


class Said(chat.Said):
    @property
    def id(self):
        return self.raw["event_id"]

    @property
    def thread(self):
        return self.server.thread_of(self.raw) or self.id

    @property
    def marks(self):
        return self.server.reactions_to(self.raw)

    @property
    def posts(self):
        later = [
            post for post in self.server.posts(self.channel) if post["origin_server_ts"] > self.raw["origin_server_ts"]
        ]
        return [post for post in later if self.server.thread_of(post) == self.thread]


class Matrix(ChatServer):
    # Tests that run on every platform use these names. Each instance has new accounts, and a new room `DEV`.
    name, DONE = "matrix", "✅"
    POST, UPLOAD, LOG_IN, POLL, FORBIDDEN = "post", "post", "whoami", "sync", FORBIDDEN

    def __init__(self, synapse):
        super().__init__()
        self.synapse, self.has_limits = synapse, False
        self.tokens, self.names = {}, {}
        self.events = defaultdict(dict)  # by room, and then by id
        self._read_up_to, self._reading, self._forwarding = {}, asyncio.Lock(), set()
        self.app.router.add_route("*", "/{path:.*}", self._proxy)

    async def __aenter__(self):
        await super().__aenter__()
        self._http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        self.BOT = await self.register("Relay")
        self.OWNER = await self.register("Olive Owner")
        self.MEMBER = await self.register("Max Member")
        self.STRANGER = await self.register("Sam Stranger")
        self.MENTION, self.secrets = f"<{self.BOT}>:", {"MATRIX_TOKEN": self.tokens[self.BOT]}
        self.alias = f"#dev-{secrets.token_hex(3)}"
        self.DEV = await self.add_channel(self.MEMBER, self.STRANGER, name="dev", room_alias_name=self.alias[1:])
        self.alias += f":{SERVER_NAME}"
        return self

    async def __aexit__(self, *_):
        await super().__aexit__()
        await asyncio.gather(*self._forwarding, return_exceptions=True)
        await self._http.close()

    @property
    def settings(self):
        return {"homeserver": self.url} | ({} if self.has_limits else {"events_a_second": 1000})

    @property
    def everything_shown(self):
        return [event for room in self.events.values() for event in room.values() if event["sender"] == self.BOT]

    # What people do

    async def call(self, user, method, path, *parts, **options):
        """Call Synapse itself as this person. A person who meets its rate limit waits."""
        path = path.format(*(quote(each, safe="") for each in parts))
        url = URL(self.synapse + (path if path.startswith("/") else f"/_matrix/client/v3/{path}"), encoded=True)
        headers = {"Authorization": f"Bearer {self.tokens[user]}"} if user else {}
        while True:
            async with self._http.request(method, url, headers=headers, **options) as response:
                answer = await response.json() if response.content_type == "application/json" else await response.read()
                if response.status != 429:
                    assert response.status == 200, answer
                    return answer
            await asyncio.sleep(answer["retry_after_ms"] / 1000)

    async def register(self, name):
        account = {"username": f"{name.split()[0].lower()}-{secrets.token_hex(3)}", "password": PASSWORD}
        made = await self.call(None, "POST", "register", json=account | {"auth": {"type": "m.login.dummy"}})
        user = made["user_id"]
        self.tokens[user], self.names[user] = made["access_token"], name
        await self.call(user, "PUT", "profile/{}/displayname", user, json={"displayname": name})
        return user

    async def make_room(self, creator, *invited, encrypted=False, **fields):
        state = [{"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}] if encrypted else []
        room = {"preset": "private_chat", "invite": invited, "initial_state": state, **fields}
        return (await self.call(creator, "POST", "createRoom", json=room))["room_id"]

    async def add_channel(self, *others, **fields):
        """Make a room of the owner's that the bot and these others have joined."""
        room = await self.make_room(self.OWNER, self.BOT, *others, **fields)
        for user in (self.BOT, *others):
            await self.join(user, room)
        return room

    async def join(self, user, room):
        await self.call(user, "POST", "join/{}", room, json={})

    async def invitations(self, user):
        return list(
            (await self.call(user, "GET", "sync", params={"timeout": secrets.randbelow(9)}))
            .get("rooms", {})
            .get("invite", {})
        )

    async def send(self, user, room, content, kind="m.room.message"):
        sent = await self.call(user, "PUT", "rooms/{}/send/{}/{}", room, kind, secrets.token_hex(8), json=content)
        await self.read(room)
        return Said(self, room, self.events[room][sent["event_id"]])

    def as_element_writes(self, text):
        """Return a text's content. The plain body has only the name of whoever is mentioned."""
        content = {"msgtype": "m.text", "body": _PILL.sub(lambda pill: self.names[pill[1]], text)}
        if mentioned := _PILL.findall(text):
            html = _PILL.sub(lambda pill: f'<a href="https://matrix.to/#/{pill[1]}">{self.names[pill[1]]}</a>', text)
            content |= {"format": "org.matrix.custom.html", "formatted_body": html}
        return content | {"m.mentions": {"user_ids": mentioned}}

    async def say(self, text, user=None, channel=None, thread=None, **fields):
        """Write a message. `thread` is a message or a post in whose thread to reply."""
        content = self.as_element_writes(text)
        if parent := getattr(thread, "raw", thread):
            relation = {"rel_type": "m.thread", "event_id": self.thread_of(parent) or parent["event_id"]}
            fallback = {"is_falling_back": True, "m.in_reply_to": {"event_id": parent["event_id"]}}
            content["m.relates_to"], channel = relation | fallback, parent["room_id"]
        return await self.send(user or self.OWNER, channel or self.DEV, content | fields)

    async def mention(self, text, *args, **fields):
        return await self.say(f"{self.MENTION} {text}", *args, **fields)

    async def file(self, name, content):
        """Upload a file, and return the fields of a message that has it."""
        made = await self.call(self.OWNER, "POST", "/_matrix/media/v3/upload", data=content)
        return {"msgtype": "m.file", "url": made["content_uri"], "filename": name, "info": {"size": len(content)}}

    async def say_aloud(self, recording, *args, **fields):
        voice = await self.file("voice.ogg", recording) | {"msgtype": "m.audio", "org.matrix.msc3245.voice": {}}
        return await self.say("voice.ogg", *args, **voice, **fields)

    async def edit(self, said, text, user=None):
        new = self.as_element_writes(text)
        edit = {
            "body": f"* {new['body']}",
            "m.new_content": new,
            "m.relates_to": {"rel_type": "m.replace", "event_id": said.id},
        }
        await self.send(user or said.raw["sender"], said.channel, new | edit)

    async def delete(self, said):
        await self.call(
            self.OWNER, "PUT", "rooms/{}/redact/{}/{}", said.channel, said.id, secrets.token_hex(8), json={}
        )

    async def react(self, post, key, user=None):
        relation = {"rel_type": "m.annotation", "event_id": post["event_id"], "key": key}
        await self.send(user or self.OWNER, post["room_id"], {"m.relates_to": relation}, "m.reaction")

    # What people see

    async def read(self, room):
        """Add the room's new events to `events`."""
        async with self._reading:
            while True:
                query = {"dir": "f", "limit": 100} | self._read_up_to.get(room, {})
                page = await self.call(self.BOT, "GET", "rooms/{}/messages", room, params=query)
                self.events[room] |= {event["event_id"]: event for event in page["chunk"]}
                if "end" in page:
                    self._read_up_to[room] = {"from": page["end"]}
                if len(page["chunk"]) < 100:
                    return

    def _own(self, room, kind):
        return [each for each in self.events[room].values() if (each["sender"], each["type"]) == (self.BOT, kind)]

    def posts(self, channel=None):
        own = [
            each for room in ([channel] if channel else list(self.events)) for each in self._own(room, "m.room.message")
        ]
        return [each for each in own if _relation(each).get("rel_type") != "m.replace"]

    def content_of(self, post):
        """Return what a post shows after its last edit."""
        edits = [each["content"] for each in self._own(post["room_id"], "m.room.message")]
        replacing = {"rel_type": "m.replace", "event_id": post["event_id"]}
        return [post["content"], *(each["m.new_content"] for each in edits if each.get("m.relates_to") == replacing)][
            -1
        ]

    def reactions_to(self, event):
        removed = {each["content"]["redacts"] for each in self._own(event["room_id"], "m.room.redaction")}
        present = [
            _relation(each) for each in self._own(event["room_id"], "m.reaction") if each["event_id"] not in removed
        ]
        return [each["key"] for each in present if each.get("event_id") == event["event_id"]]

    def id_of(self, post):
        return post["event_id"]

    def _has_a_label(self, post):
        return self.content_of(post).get("formatted_body", "<p><b>").startswith("<p><b>") and post["sender"] == self.BOT

    def text_of(self, post):
        body = self.content_of(post)["body"]
        return body.partition("\n")[2] if self._has_a_label(post) else body

    def label_of(self, post):
        return self.content_of(post)["body"].partition("\n")[0].partition(" · @")[0] if self._has_a_label(post) else ""

    def thread_of(self, post):
        return _relation(post)["event_id"] if _relation(post).get("rel_type") == "m.thread" else None

    def buttons_of(self, post):
        return {}

    def uploads_of(self, post):
        content = self.content_of(post)
        return {content["filename"]: content["url"]} if "url" in content else {}

    async def download(self, address):
        return await self.call(self.OWNER, "GET", f"/_matrix/client/v1/media/download/{address.removeprefix('mxc://')}")

    def direct_rooms(self, user):
        """Return the rooms that the bot has made for this person, as far as it has posted in them."""
        invited = [each for room in list(self.events) for each in self._own(room, "m.room.member")]
        return [each["room_id"] for each in invited if each["state_key"] == user]

    def private_texts(self, user):
        return [self.text_of(post) for room in self.direct_rooms(user) for post in self.posts(room)]

    # The proxy

    def _name_of(self, path, body):
        if "/send/m.room.message/" in path:
            return "edit" if "m.new_content" in json.loads(body) else "post"
        return next((name for name in ("m.reaction", "typing", "receipt") if f"/{name}/" in path), path.split("/")[-1])

    async def _proxy(self, request):
        body = await request.read()
        method = self._name_of(request.path, body)
        fault = self._note_call(method, json.loads(body) if method in ("post", "edit") else dict(request.query))
        call = self.calls[-1]
        if isinstance(fault, Hold):
            await fault.wait()
        elif fault == 429:
            return web.json_response(
                {"errcode": "M_LIMIT_EXCEEDED"}, status=429, headers={"Retry-After": str(self.retry_after)}
            )
        elif fault == FORBIDDEN:
            return web.json_response({"errcode": FORBIDDEN, "error": "You may not post here"}, status=403)
        elif isinstance(fault, int):
            return web.Response(status=fault)
        response = web.Response()
        if fault != LOSE_REQUEST:
            response = await (self._sync(request) if method == "sync" else self._to_the_end(request, body, call))
        if fault in (LOSE_REQUEST, LOSE_RESPONSE) and request.transport:
            request.transport.abort()
        return response

    async def _sync(self, request):
        self.sockets.append(entry := (None, request.transport))
        try:
            return await self._forward(request, b"")
        finally:
            self.sockets.remove(entry)

    async def _to_the_end(self, request, body, call):
        """Forward a call, and read what it has posted, even if the relay is killed meanwhile."""

        async def forward():
            response = await self._forward(request, body)
            call.status = response.status if call.status == 200 else call.status
            if response.status == 200 and (made := re.search(r"/rooms/([^/]+)/(send|redact)/", request.path)):
                await self.read(made[1])
                self.pinged += call.arguments.get("m.mentions", {}).get("user_ids", [])
                if call.method == "post" and "m.mentions" not in call.arguments:
                    self.violations.append("without `m.mentions`, any name in a post pings")
            return response

        self._forwarding.add(task := asyncio.create_task(forward()))
        task.add_done_callback(self._forwarding.discard)
        return await asyncio.shield(task)

    async def _forward(self, request, body):
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type") if name in request.headers}
        url = URL(self.synapse + request.raw_path, encoded=True)
        async with self._http.request(request.method, url, headers=headers, data=body or None) as answer:
            kept = {name: answer.headers[name] for name in ("Content-Type", "Retry-After") if name in answer.headers}
            return web.Response(status=answer.status, body=await answer.read(), headers=kept)
