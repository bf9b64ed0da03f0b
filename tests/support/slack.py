"""A loopback Slack: Socket Mode on top of the Web API, and the people who type in it."""

import asyncio
import contextlib
import itertools
import json
import time
from types import MappingProxyType

from aiohttp import WSMsgType, web

from tests.support import chat, slack_limits
from tests.support.loopback import until
from tests.support.slack_api import APP_TOKEN, BOT, BOT_ID, BOT_TOKEN, MANIFEST, WORKSPACE, SlackApi
from tests.support.slack_blocks import shown

MENTION = f"<@{BOT}>"
_ANSWER_SECONDS, _ANSWER_AFTER_EDIT_SECONDS = 5, 0.3


def text_of(post):
    texts = [shown(block, {}) for block in post.get("blocks") or () if block["type"] in ("markdown", "rich_text")]
    return ("bot_id" in post and "".join(texts)) or post["text"]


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
        self.dead_sockets = 0  # those that Slack still counts, though their program has lost them
        self.last_slash_answer = None
        self.app.router.add_get("/link/{ticket}", self._socket)

    @property
    def settings(self):
        return {"api_url": f"{self.url}/api/"}

    @property
    def everything_shown(self):
        return [self.posts(), self.private, self.acks, self.forms, self.homes]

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
        return [
            each for (at, _), each in self.messages.items() if each.get("bot_id") == BOT_ID and channel in (None, at)
        ]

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

    def use_the_first_manifest(self):
        """Take away the scopes that an app made from the first manifest lacks."""
        self.scopes = [scope for scope in self.scopes if scope not in ("chat:write.customize", "pins:write")]

    def notices(self, user="UOWNER"):
        """Return the private messages that a person has seen. `shown`, `buttons_of` and `click` take them."""
        return [post for post in self.private if post["user"] == user]

    private_notices = notices  # This is its name on Discord.

    def direct_with(self, user):
        """Return the owner's direct conversation with the bot, which is the only one here."""
        assert user == self.OWNER
        return "D1"

    def send_slash(self, text, user="UOWNER", channel="C1"):
        payload = {"command": "/agent", "text": text, "user_id": user, "channel_id": channel, "team_id": "T1"}
        return self._send("slash_commands", payload | self._trigger(user, channel))

    async def slash(self, text, user="UOWNER", channel="C1"):
        """Use the slash command, and return its private answer's text. `last_slash_answer` then has all of it."""
        answer = (await self.acked(self.send_slash(text, user, channel))).get("payload")
        if not answer:
            return ""
        assert not slack_limits.broken_limit(answer)
        self.last_slash_answer = answer | {"user": user, "channel": channel}
        return answer["text"]

    async def press(self, post, button, user="UOWNER", channel="C1"):
        """Click, and wait only for the acknowledgement. `button` is a label, or a button that the post once had."""
        is_private = "ts" not in post
        container = {"type": "message", "is_ephemeral": is_private}
        if post.get("thread_ts"):
            container["thread_ts"] = post["thread_ts"]
        action = (buttons_of(post)[button] if isinstance(button, str) else button) | {"block_id": "b"}
        fields = {"container": container, "actions": [action]} | ({} if is_private else {"message": post})
        await self._interact("block_actions", user, post["channel"] if is_private else channel, fields)

    async def click(self, post, button, user="UOWNER", channel="C1"):
        """Click, and return the private answer, or "" if there is none. `form_of` returns a form that it opened."""
        return await self._answer_to(self.press(post, button, user, channel), user)

    async def use_shortcut(self, said, user="UOWNER"):
        """Choose "Ask the agent" on a message, and return the private answer, or "" if a form opened."""
        (shortcut,) = MANIFEST["features"]["shortcuts"]
        fields = {"callback_id": shortcut["callback_id"], "message": said.raw, "message_ts": said.ts}
        return await self._answer_to(self._interact("message_action", user, said.channel, fields), user)

    def form_of(self, user="UOWNER"):
        """Return the form that a person has open, or None."""
        return next((form for form in reversed(self.forms) if form["user"] == user and "closed" not in form), None)

    async def send_form(self, form, text):
        """Fill in a form and send it. Return the error that keeps it open, or "" if it has closed."""
        (field,) = form["blocks"]
        values = {field["block_id"]: {field["element"]["action_id"]: {"type": "plain_text_input", "value": text}}}
        ack = await self._interact(
            "view_submission", form["user"], None, {"view": form | {"state": {"values": values}}}
        )
        if errors := ack.get("payload", {}).get("errors"):
            return errors[field["block_id"]]
        form["closed"] = True
        return ""

    async def submit(self, text, user="UOWNER"):
        """Send the form that a person has open, and return the private answer, or "" if there is none."""
        form = await until(lambda: self.form_of(user), what="a form")
        return await self._answer_to(self.send_form(form, text), user)

    async def open_home(self, user="UOWNER"):
        """Open the app's Home tab, and return its text."""
        self.homes.pop(user, None)
        await self.acked(self.event({"type": "app_home_opened", "user": user, "channel": "D1", "tab": "home"}))
        return shown(await until(lambda: self.homes.get(user), what="the Home tab"), self.names | self.channels)

    def shown(self, message):
        """Return a private message or a form as a person reads it."""
        return shown(message, self.names | self.channels)

    def _trigger(self, user, channel):
        trigger = f"trigger-{next(self._ids)}"
        self.triggers[trigger] = user
        if not channel:
            return {"trigger_id": trigger}
        self.response_urls[trigger] = {"user": user, "channel": channel}
        return {"trigger_id": trigger, "response_url": f"{self.url}/respond/{trigger}"}

    async def _interact(self, kind, user, channel, fields):
        payload = {"type": kind, "team": {"id": "T1"}, "user": {"id": user}} | self._trigger(user, channel)
        if channel:
            payload["channel"] = {"id": channel}
        return await self.acked(self._send("interactive", payload | fields))

    async def _answer_to(self, action, user):
        """Do something, and return the private answer to it.

        An action whose effect shows in a post gets no answer, so the wait for one ends soon after an edit.
        """
        notices, forms, edits = len(self.notices(user)), len(self.forms), len(self.calls_to(self.EDIT))
        if isinstance(error := await action, str) and error:
            return error
        deadline = time.monotonic() + _ANSWER_SECONDS
        while len(self.notices(user)) == notices and len(self.forms) == forms and time.monotonic() < deadline:
            if len(self.calls_to(self.EDIT)) > edits:
                deadline = min(deadline, time.monotonic() + _ANSWER_AFTER_EDIT_SECONDS)
            await asyncio.sleep(0.02)
        return next(iter(self.private_texts(user)[notices:]), "")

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
        event = message | {"channel": channel}
        if "files" in event:  # Slack sends a file's description, and never its content.
            event["files"] = [{key: each[key] for key in each if key != "content"} for each in event["files"]]
        self.event(event)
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
            await socket.send_json({"type": "hello", "num_connections": len(self.sockets) + self.dead_sockets})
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
