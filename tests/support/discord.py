"""A loopback Discord: the gateway on top of the REST API, and the people who type in it."""

import asyncio
import contextlib
import json
from dataclasses import dataclass, field
from types import MappingProxyType

from aiohttp import WSMsgType, web

from tests.support import chat
from tests.support import discord_objects as objects
from tests.support.discord_api import DEV, FORBIDDEN, FORUM, MEMBER, OPS, OWNER, STRANGER, TOKEN, DiscordApi
from tests.support.discord_interactions import buttons_of
from tests.support.discord_objects import APPLICATION, BOT, GUILD
from tests.support.loopback import until

MENTION = f"<@{BOT}>"
_DISPATCH, _HEARTBEAT, _IDENTIFY, _RESUME = 0, 1, 2, 6
_RECONNECT, _INVALID_SESSION, _HELLO, _HEARTBEAT_ACK = 7, 9, 10, 11
_MESSAGE_CONTENT = 1 << 15
_COMPONENTS_V2 = 1 << 15


def text_of(post):
    return post["content"].partition("\n")[2] if post["content"].startswith("-# ") else post["content"]


def label_of(post):
    """Return the label. In a post that has the agent's own name, this begins with that name."""
    label = post["content"].partition("\n")[0].removeprefix("-# ").rpartition(" · ")[0]
    return f"{post['author']['username']} · {label}" if "webhook_id" in post and label.startswith("#") else label


class Said(chat.Said):
    acked = False  # Discord takes no acknowledgement

    @property
    def id(self):
        return self.raw["id"]

    @property
    def thread(self):
        return self.id if self.raw["channel_id"] == self.channel else self.raw["channel_id"]

    @property
    def link(self):
        return f"https://discord.com/channels/{GUILD}/{self.raw['channel_id']}/{self.id}"

    @property
    def posts(self):
        later = [post for post in self.server.posts(self.channel) if int(post["id"]) > int(self.id)]
        return [post for post in later if self.server.thread_of(post) == self.thread]


@dataclass
class Session:
    id: str
    events: list = field(default_factory=list)
    outbox: asyncio.Queue | None = None  # its socket's


class Discord(DiscordApi):
    # Tests that run on every platform use these names.
    name, secrets = "discord", MappingProxyType({"DISCORD_TOKEN": TOKEN})
    DEV, OWNER, MEMBER, MENTION, DONE = DEV, OWNER, MEMBER, MENTION, "✅"
    STRANGER, EDIT = STRANGER, "edit"
    POST, UPLOAD, LOG_IN, FORBIDDEN = "post", "post", "me", FORBIDDEN
    text_of, label_of, buttons_of = staticmethod(text_of), staticmethod(label_of), staticmethod(buttons_of)

    def __init__(self):
        super().__init__()
        self.session, self.resumes = None, 0
        self.allows_content, self.heartbeat_ms = True, 41_250
        self.app.router.add_get("/gateway", self._socket)

    @property
    def settings(self):
        return {"api_url": f"{self.url}/api/v10", "gateway_url": f"ws://127.0.0.1:{self.port}/gateway"}

    @property
    def everything_shown(self):
        return [self.posts(), [each["answers"] for each in self.interactions.values()]]

    def id_of(self, post):
        return post["id"]

    def name_of(self, post):
        """Return the name that the post is shown under."""
        return post["author"]["username"]

    def thread_of(self, post):
        """Return the post's thread, or else the message that it replies to."""
        in_thread = "parent_id" in self.channels.get(post["channel_id"], ())
        return post["channel_id"] if in_thread else post.get("message_reference", {}).get("message_id")

    def with_files(self, **files):
        return {"attachments": [self.attachment(name, content) for name, content in files.items()]}

    def uploads_of(self, post):
        return {file["filename"]: self.files[file["id"]] for file in post["attachments"]}

    def alert(self, headline, details):
        self.users["900"] = objects.user("900", "Monitor", bot=True)
        return self.write(headline, user="900", embeds=[{"type": "rich", "title": "Details", "description": details}])

    def components_alert(self, *components):
        """Write an alert in Components V2, which has neither content nor embeds."""
        self.users["900"] = objects.user("900", "Monitor", bot=True)
        return self.write("", user="900", flags=_COMPONENTS_V2, components=list(map(objects.in_full, components)))

    def forward(self, text, **fields):
        """Return the fields of a message that forwards another. Discord does not say who wrote that one."""
        copy = objects.message("1", OPS, None, text) | fields
        snapshot = {name: value for name, value in copy.items() if name not in ("id", "channel_id", "author")}
        # The real one also has a `message_reference` of type 1, which Discord's OpenAPI document does not list.
        return {"message_snapshots": [{"message": snapshot}]}

    def media(self, name, content):
        """Return an image or file as an embed or a component has it: its own address, and that of Discord's copy."""
        copy = self.attachment(name, content)["url"]
        return {"id": self.new_id(), "url": f"https://example.com/{name}?v=1", "proxy_url": copy}

    def add_channel(self):
        channel = str(500 + len(self.channels))
        self.channels[channel] = objects.channel(channel, f"channel-{channel}")
        return channel

    async def taken_in(self, said):
        await until(lambda: said.marks, what="a reaction")

    def posts(self, channel=None):
        return [
            each
            for each in self.messages.values()
            if (each["author"]["id"] == BOT or each.get("application_id") == APPLICATION)
            and channel in (None, each["channel_id"], self.channels[each["channel_id"]].get("parent_id"))
        ]

    def private_texts(self, user):
        return [post["content"] for post in self.posts(f"4{user}")]

    def write(self, text, user=OWNER, channel=DEV, thread=None, **fields):
        """Put a message in the history, with no event."""
        if thread and thread.thread not in self.channels:
            self.add_thread(thread.thread, channel)
        if channel == FORUM and not thread:
            post = self.add_thread(self.new_id(), FORUM)["id"]
            return Said(self, channel, self.store(post, user, text, message_id=post, **fields))
        return Said(self, channel, self.store(thread.thread if thread else channel, user, text, **fields))

    def private_thread(self, channel=DEV):
        """Create a private thread, and return a value to pass as `thread`."""
        made = self.add_thread(self.new_id(), channel, kind=objects.PRIVATE_THREAD)["id"]
        return Said(self, channel, {"id": made, "channel_id": made})

    def archive(self, said, **more):
        self.channels[said.thread]["thread_metadata"].update(archived=True, archive_timestamp=objects.now(), **more)

    def deliver(self, said):
        said.envelope = self.as_event(said.raw)
        self.dispatch("MESSAGE_CREATE", said.envelope)
        return said

    def redeliver(self, envelope):
        self.dispatch("MESSAGE_CREATE", envelope)
        return envelope

    async def say(self, text, *args, **fields):
        await asyncio.sleep(0.002)  # an id tells the time only to the millisecond
        return self.deliver(self.write(text, *args, **fields))

    async def mention(self, text, *args, **fields):
        return await self.say(f"{MENTION} {text}", *args, **fields)

    async def edit(self, said, text, *, deliver=True):
        said.raw.update(content=text, edited_timestamp=objects.now())
        if deliver:
            self.dispatch("MESSAGE_UPDATE", self.as_event(said.raw))

    async def delete(self, said, *, deliver=True):
        del self.messages[said.id]
        if deliver:
            self.dispatch("MESSAGE_DELETE", self.as_event({"id": said.id, "channel_id": said.raw["channel_id"]}))

    async def ask_to_reconnect(self):
        await self.sockets[-1][0].send_json({"op": _RECONNECT, "d": None})

    def dispatch(self, name, data):
        if session := self.session:
            session.events.append(json.dumps({"op": _DISPATCH, "t": name, "s": len(session.events) + 1, "d": data}))
            session.outbox.put_nowait(session.events[-1])

    async def _socket(self, request):
        if self.refuse_handshakes:
            self.refuse_handshakes -= 1
            raise web.HTTPServiceUnavailable
        socket, outbox = web.WebSocketResponse(max_msg_size=0), asyncio.Queue()
        await socket.prepare(request)
        self.sockets.append(entry := (socket, request.transport))
        writing = asyncio.create_task(self._write(socket, outbox))
        outbox.put_nowait(json.dumps({"op": _HELLO, "d": {"heartbeat_interval": self.heartbeat_ms}}))
        try:
            async for frame in socket:
                if frame.type is WSMsgType.TEXT and (close_code := self._hear(frame.json(), outbox)):
                    await socket.close(code=close_code)
        finally:
            writing.cancel()
            self.sockets.remove(entry)
        return socket

    async def _write(self, socket, outbox):
        with contextlib.suppress(ConnectionError):
            while frame := await outbox.get():
                if socket not in self.deaf:
                    await socket.send_str(frame)

    def _hear(self, frame, outbox):
        said = frame["d"]
        if frame["op"] == _HEARTBEAT:
            outbox.put_nowait(json.dumps({"op": _HEARTBEAT_ACK}))
        elif frame["op"] == _IDENTIFY:
            self.identifies["remaining"] -= 1
            if said["token"] != TOKEN or (said["intents"] & _MESSAGE_CONTENT and not self.allows_content):
                return 4004 if said["token"] != TOKEN else 4014
            self.session = Session(self.new_id(), outbox=outbox)
            ready = {"v": 10, "user": self.users[BOT], "guilds": [{"id": GUILD, "unavailable": True}]}
            resuming = {"session_id": self.session.id, "resume_gateway_url": self.settings["gateway_url"]}
            self.dispatch("READY", ready | resuming)
            listed = {"channels": self._guild_channels({}), "threads": self._active_threads({})["threads"]}
            self.dispatch("GUILD_CREATE", objects.guild() | listed)
        elif frame["op"] == _RESUME and self.session and said["session_id"] == self.session.id:
            self.session.outbox, self.resumes = outbox, self.resumes + 1
            for missed in self.session.events[said["seq"] :]:
                outbox.put_nowait(missed)
            self.dispatch("RESUMED", {})
        elif frame["op"] == _RESUME:
            outbox.put_nowait(json.dumps({"op": _INVALID_SESSION, "d": False}))
        return None
