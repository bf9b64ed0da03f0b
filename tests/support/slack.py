"""A loopback Slack: Socket Mode on top of the Web API, and the people who type in it."""

import asyncio
import contextlib
import itertools
import json
import time
from types import MappingProxyType

from aiohttp import WSMsgType, web

from tests.support import chat
from tests.support.loopback import until
from tests.support.slack_api import APP_TOKEN, BOT, BOT_TOKEN, WORKSPACE, SlackApi

MENTION = f"<@{BOT}>"


def text_of(post):
    markdown = [block["text"] for block in post.get("blocks") or () if block["type"] == "markdown"]
    return "".join(markdown) or post["text"]


def label_of(post):
    return post["blocks"][0]["elements"][0]["text"]


def buttons_of(post):
    actions = [block for block in post.get("blocks") or () if block["type"] == "actions"]
    return {button["text"]["text"]: button for block in actions for button in block["elements"]}


class Said(chat.Said):
    @property
    def ts(self):
        return self.raw["ts"]

    id = ts

    @property
    def thread(self):
        return self.raw.get("thread_ts", self.ts)

    @property
    def link(self):
        return f"{WORKSPACE}/archives/{self.channel}/p{self.ts.replace('.', '')}"

    @property
    def acked(self):
        return self.envelope["envelope_id"] in self.server.acks

    @property
    def posts(self):
        return [
            post
            for post in self.server.posts(self.channel)
            if post.get("thread_ts") == self.thread and float(post["ts"]) > float(self.ts)
        ]


class Slack(SlackApi):
    # Tests that run on every platform use these names.
    name, secrets = "slack", MappingProxyType({"SLACK_BOT_TOKEN": BOT_TOKEN, "SLACK_APP_TOKEN": APP_TOKEN})
    DEV, OWNER, MEMBER, MENTION, DONE = "C1", "UOWNER", "UMEMBER", MENTION, "white_check_mark"
    STRANGER, EDIT = "USTRANGER", "chat.update"
    POST, UPLOAD, LOG_IN, FORBIDDEN = "chat.postMessage", "files.completeUploadExternal", "auth.test", "not_in_channel"
    text_of, label_of, buttons_of = staticmethod(text_of), staticmethod(label_of), staticmethod(buttons_of)

    def __init__(self):
        super().__init__()
        self.hellos, self.envelopes, self.acks = 0, {}, {}
        self._tickets, self._ids = set(), itertools.count(1)
        self._sending = set()
        self.app.router.add_get("/link/{ticket}", self._socket)

    @property
    def settings(self):
        return {"api_url": f"{self.url}/api/"}

    @property
    def everything_shown(self):
        return [self.posts(), self.private, self.acks]

    def id_of(self, post):
        return post["ts"]

    def thread_of(self, post):
        return post.get("thread_ts")

    def with_files(self, **files):
        """Return the fields of a message that has these files."""
        return {"subtype": "file_share", "files": [self.shared(name, content) for name, content in files.items()]}

    def with_voice_clip(self, heard, *, has_more=False):
        """Return the fields of a message that is a voice clip. `heard` is None if Slack has no transcript yet."""
        transcription = {"status": "processing"}
        if heard is not None:
            transcription = {"status": "complete", "preview": {"content": heard, "has_more": has_more}}
        clip = self.shared("audio_message.m4a", b"sound") | {"subtype": "slack_audio", "transcription": transcription}
        return {"subtype": "file_share", "files": [clip]}

    def uploads_of(self, post):
        return {file["name"]: file["content"].encode(errors="surrogateescape") for file in post.get("files", ())}

    def alert(self, headline, details):
        attachments = [{"title": "Details", "text": details}]
        return self.write(headline, user=None, bot_id="B2", username="Monitor", attachments=attachments)

    def add_channel(self):
        channel = f"C{len(self.channels) + 1}"
        self.channels[channel] = channel.lower()
        return channel

    async def taken_in(self, said):
        await self.acked(said.envelope)

    def posts(self, channel=None):
        return [each for (at, _), each in self.messages.items() if each.get("user") == BOT and channel in (None, at)]

    def private_texts(self, user):
        return [post["text"] for post in self.private if post["user"] == user]

    def write(self, text, user="UOWNER", channel="C1", thread=None, **fields):
        """Put a message in the history, with no event."""
        if text.startswith("/") and "bot_id" not in fields:
            raise AssertionError(f"Slack's client takes {text!r} for a slash command, and does not send it.")
        thread_ts = thread.thread if thread else None
        return Said(self, channel, self.store(channel, user=user, text=text, thread_ts=thread_ts, **fields))

    def deliver(self, said):
        said.envelope = self.event(said.raw | {"channel": said.channel})
        return said

    async def say(self, text, *args, **fields):
        """Write a message, and wait until the relay has acknowledged it."""
        said = self.deliver(self.write(text, *args, **fields))
        await self.acked(said.envelope)
        return said

    async def mention(self, text, *args, **fields):
        return await self.say(f"{MENTION} {text}", *args, **fields)

    async def edit(self, said, text, *, deliver=True):
        said.raw.update(text=text, edited={"user": said.raw["user"], "ts": f"{time.time():.6f}"})
        if deliver:
            await self._change(said, subtype="message_changed", message=said.raw)

    async def delete(self, said, *, deliver=True):
        if "latest_reply" in said.raw:
            said.raw.update(subtype="tombstone", text="This message was deleted.", user="USLACKBOT")
            change = {"subtype": "message_changed", "message": said.raw}
        else:
            del self.messages[said.channel, said.ts]
            change = {"subtype": "message_deleted", "deleted_ts": said.ts}
        if deliver:
            await self._change(said, **change)

    def send_slash(self, text, user="UOWNER", channel="C1"):
        payload = {"command": "/agent", "text": text, "user_id": user, "channel_id": channel, "team_id": "T1"}
        return self._send("slash_commands", payload | {"trigger_id": f"trigger-{next(self._ids)}"})

    async def slash(self, text, user="UOWNER", channel="C1"):
        """Use the slash command, and return its private answer."""
        return (await self.acked(self.send_slash(text, user, channel)))["payload"]["text"]

    async def click(self, post, button, user="UOWNER", channel="C1"):
        """Click, and return the private answer. `button` is a label, or a button that the post once had."""
        before = len(self.private_texts(user))
        payload = {
            "type": "block_actions",
            "trigger_id": f"trigger-{next(self._ids)}",
            "team": {"id": "T1"},
            "user": {"id": user},
            "channel": {"id": channel},
            "message": post,
            "actions": [(buttons_of(post)[button] if isinstance(button, str) else button) | {"block_id": "b"}],
        }
        await self.acked(self._send("interactive", payload))
        return (await until(lambda: self.private_texts(user)[before:]))[0]

    def event(self, event):
        callback = {"type": "event_callback", "team_id": "T1", "event_id": f"Ev{next(self._ids)}", "event": event}
        return self._send("events_api", callback)

    def redeliver(self, envelope):
        return self._send(envelope["type"], envelope["payload"], envelope["retry_attempt"] + 1)

    async def acked(self, envelope):
        return await until(lambda: self.acks.get(envelope["envelope_id"]), what="an acknowledgement")

    async def ask_to_reconnect(self, reason="refresh_requested"):
        await self.sockets[-1][0].send_json({"type": "disconnect", "reason": reason})

    def posted(self, channel, **content):
        message = super().posted(channel, **content)
        self.event(message | {"channel": channel})
        return message

    async def _change(self, said, **change):
        event = {"type": "message", "channel": said.channel, "ts": f"{time.time():.6f}", "hidden": True}
        await self.acked(self.event(event | change))

    def _send(self, kind, payload, attempt=0):
        envelope = {"envelope_id": f"envelope-{next(self._ids)}", "type": kind, "retry_attempt": attempt}
        envelope |= {"payload": json.loads(json.dumps(payload)), "accepts_response_payload": kind != "events_api"}
        self.envelopes[envelope["envelope_id"]] = envelope
        if self.sockets and self.sockets[-1][0] not in self.deaf:
            self._sending.add(task := asyncio.create_task(self._write(self.sockets[-1][0], envelope)))
            task.add_done_callback(self._sending.discard)
        return envelope

    async def _write(self, socket, envelope):
        with contextlib.suppress(ConnectionError):
            await socket.send_json(envelope)

    def _apps_connections_open(self, arguments):
        self._tickets.add(ticket := str(next(self._ids)))
        return {"url": f"ws://127.0.0.1:{self.port}/link/{ticket}"}

    async def _socket(self, request):
        known = request.match_info["ticket"] in self._tickets
        self._tickets.discard(request.match_info["ticket"])
        if not known or self.refuse_handshakes:
            self.refuse_handshakes -= known
            raise web.HTTPForbidden
        socket = web.WebSocketResponse(autoping=False, autoclose=False, max_msg_size=0)
        await socket.prepare(request)
        self.sockets.append(entry := (socket, request.transport))
        try:
            await socket.send_json({"type": "hello", "num_connections": len(self.sockets)})
            self.hellos += 1
            async for frame in socket:
                if socket in self.deaf:
                    continue
                if frame.type is WSMsgType.PING:
                    await socket.pong(frame.data)
                elif frame.type is WSMsgType.TEXT:
                    self.acks[frame.json()["envelope_id"]] = frame.json()
        except ConnectionError:
            pass
        finally:
            self.sockets.remove(entry)
        return socket
