"""A loopback Discord's REST API, with its permissions, its limits, and faults that a test can order."""

import json
import time
from collections import defaultdict
from functools import partial

from aiohttp import web

from tests.support import discord_objects as objects
from tests.support import discord_schema
from tests.support.chat import LOSE_REQUEST, LOSE_RESPONSE, ChatServer, Hold, Rates
from tests.support.discord_errors import FORBIDDEN, INVALID_BODY, UNKNOWN_MESSAGE, DiscordError
from tests.support.discord_interactions import Interactions
from tests.support.discord_objects import BOT, DEV, GUILD, MEMBER, OWNER, PERMISSIONS, STRANGER
from tests.support.discord_webhooks import Webhooks

TOKEN = "loopback.discord.bot-secret"
OPS, FORUM = "302", "303"
_ROUTES = {
    "GET /users/@me": "me",
    "GET /oauth2/applications/@me": "application",
    "GET /gateway/bot": "gateway",
    "GET /users/@me/guilds": "guilds",
    "POST /users/@me/channels": "open_direct",
    "GET /users/{user}": "user",
    "GET /guilds/{guild}": "guild",
    "GET /guilds/{guild}/roles": "roles",
    "GET /guilds/{guild}/channels": "guild_channels",
    "GET /guilds/{guild}/members/{user}": "member",
    "GET /guilds/{guild}/threads/active": "active_threads",
    "GET /channels/{channel}": "channel",
    "GET /channels/{channel}/threads/archived/public": "archived_threads",
    "GET /channels/{channel}/users/@me/threads/archived/private": "archived_private_threads",
    "GET /channels/{channel}/messages": "history",
    "POST /channels/{channel}/messages": "post",
    "GET /channels/{channel}/messages/{message}": "message",
    "PATCH /channels/{channel}/messages/{message}": "edit",
    "POST /channels/{channel}/messages/{message}/threads": "start_thread",
    "PUT /channels/{channel}/messages/{message}/reactions/{emoji}/@me": "react",
    "DELETE /channels/{channel}/messages/{message}/reactions/{emoji}/@me": "unreact",
    "GET /applications/{application}/commands": "commands",
    "POST /applications/{application}/commands": "create_command",
    "POST /interactions/{interaction}/{token}/callback": "callback",
    "PATCH /webhooks/{webhook}/{token}/messages/@original": "edit_answer",
    "DELETE /webhooks/{webhook}/{token}/messages/@original": "delete_answer",
    "POST /channels/{channel}/typing": "typing",
    "PUT /channels/{channel}/messages/pins/{message}": "pin",
    "DELETE /channels/{channel}/messages/pins/{message}": "unpin",
    "GET /channels/{channel}/webhooks": "channel_webhooks",
    "POST /channels/{channel}/webhooks": "create_webhook",
    "GET /webhooks/{webhook}": "webhook",
    "GET /webhooks/{webhook}/{token}": "webhook",
    # A test that orders a fault for posts or edits need not know whether they go through a webhook.
    "POST /webhooks/{webhook}/{token}": "post",
    "PATCH /webhooks/{webhook}/{token}/messages/{message}": "edit",
}


def _json(body, status=200, **headers):
    # With a charset after it, the library does not take it for JSON.
    return web.Response(body=json.dumps(body).encode(), status=status, content_type="application/json", headers=headers)


class DiscordApi(Interactions, Webhooks, ChatServer):
    def __init__(self):
        super().__init__()
        names = {OWNER: "Olive Owner", MEMBER: "Max Member", STRANGER: "Sam Stranger"}
        self.users = {each: objects.user(each, name) for each, name in names.items()}
        self.users[BOT] = objects.user(BOT, "relay", bot=True)
        self.channels = {DEV: objects.channel(DEV, "dev"), OPS: objects.channel(OPS, "ops")}
        self.channels[FORUM] = objects.channel(FORUM, "ideas", objects.FORUM)
        self.denied = defaultdict(set)  # channel -> names in PERMISSIONS
        self.messages, self.files, self.commands, self.interactions = {}, {}, {}, {}
        self.not_granted = set()  # names in PERMISSIONS that the bot was invited without
        self.webhooks, self.pictures = {}, {}  # The pictures are by the id of the post.
        self.private_answers = defaultdict(list)  # by person
        self.typing_in = []  # the channel or thread, for each time that the bot was shown as typing
        self.most_upload_bytes = 20 * 2**20
        self.guild_ids = [GUILD]
        self.nonces = {}  # None: each is forgotten at once
        self.identifies = {"total": 1000, "remaining": 1000, "reset_after": 86_400_000, "max_concurrency": 1}
        self.rates = Rates({"post": (1, 5), "edit": (1, 5)}, per_channel=["post", "edit"])
        self.limits_are_global = False
        self.headers = defaultdict(dict)  # method -> those of its answers
        self._last_id = 0
        for route, method in _ROUTES.items():
            verb, path = route.split()
            self.app.router.add_route(verb, f"/api/v10{path}", partial(self._handle, method, path))
        self.app.router.add_get("/files/{file}", self._download)

    def dispatch(self, name, data):
        raise NotImplementedError

    def new_id(self, at=None):
        made = int((at or time.time()) * 1000 - 1_420_070_400_000) << 22
        self._last_id = max(self._last_id + 1, made)
        return str(made + self._last_id % 4096 if at else self._last_id)

    def store(self, channel, user, content, at=None, message_id=None, **fields):
        message = objects.message(message_id or self.new_id(at), channel, self.users[user], content) | fields
        self.messages[message["id"]] = message
        self.channels[channel]["last_message_id"] = message["id"]
        if (metadata := self.channels[channel].get("thread_metadata")) and metadata["archived"]:
            metadata["archived"] = False
            self.dispatch("THREAD_UPDATE", self.channels[channel])
        return message

    def attachment(self, name, content):
        self.files[file := self.new_id()] = content
        url = f"{self.url}/files/{file}"
        return {"id": file, "filename": name, "size": len(content), "url": url, "proxy_url": url}

    def direct_with(self, user):
        direct = {"id": f"4{user}", "type": objects.DIRECT, "flags": 0, "recipients": [self.users[user]]}
        return self.channels.setdefault(direct["id"], direct)["id"]

    def add_thread(self, thread_id, parent, name="a thread", kind=objects.PUBLIC_THREAD):
        self.channels[thread_id] = objects.thread(thread_id, parent, name, kind)
        self.dispatch("THREAD_CREATE", self.channels[thread_id])
        return self.channels[thread_id]

    def as_event(self, message):
        return message | ({"guild_id": GUILD} if "guild_id" in self.channels[message["channel_id"]] else {})

    async def _download(self, request):
        if "Authorization" in request.headers:
            self.violations.append("the token went to the file host")
        if isinstance(fault := self._note_call("download", {}), Hold):
            await fault.wait()
        file = None if fault == 404 else self.files.get(request.match_info["file"])
        return web.Response(body=file, status=404 if file is None else 200)

    async def _handle(self, method, path, request):
        body, uploads = None, {}
        if request.content_type == "multipart/form-data":
            form = await request.post()
            body = json.loads(form["payload_json"])
            uploads = {each.filename: each.file.read() for name, each in form.items() if name.startswith("files[")}
        elif request.can_read_body:
            body = await request.json()
        arguments = {**request.query, **request.match_info, **(body or {}), "uploads": uploads}
        if method == "post" and arguments.get("token") in self.interactions:
            method = "follow_up"
        elif webhook := self.webhooks.get(arguments.get("webhook")):
            arguments["channel"] = arguments.get("thread_id", webhook["channel_id"])
        fault = self._note_call(method, arguments)
        if fault == 429:
            limited = {
                "message": "You are being rate limited.",
                "retry_after": self.retry_after,
                "global": self.limits_are_global,
            }
            return _json(limited, 429, Via="1.1 proxy", **{"Retry-After": str(self.retry_after)})
        if isinstance(fault, int):
            return web.Response(status=fault, text="<html>trouble</html>", content_type="text/html")
        if isinstance(fault, Hold) and not fault.after_effect:
            await fault.wait()
        try:
            if "token" not in arguments and request.headers.get("Authorization") != f"Bot {TOKEN}":
                raise DiscordError(401, 0, "401: Unauthorized")
            if any(len(each) > self.most_upload_bytes for each in uploads.values()):
                raise DiscordError(413, 40005, "Request entity too large")
            if isinstance(fault, DiscordError):
                raise fault
            status = 200
            answer = None if fault == LOSE_REQUEST else getattr(self, f"_{method}")(arguments)
        except DiscordError as error:
            status, answer = error.args[0], {"code": error.args[1], "message": error.args[2]}
        self.violations += discord_schema.violations(request.method, path, request.query, body, status, answer)
        if isinstance(fault, Hold) and fault.after_effect:
            await fault.wait()
        if fault in (LOSE_RESPONSE, LOSE_REQUEST) and request.transport:
            request.transport.abort()
        return web.Response(status=204) if answer is None else _json(answer, status, **self.headers[method])

    def _denied(self, channel):
        not_granted = self.not_granted if "guild_id" in channel else set()
        return self.denied[channel.get("parent_id", channel["id"])] | not_granted

    def _place(self, arguments, *needed, awake=False):
        if not (channel := self.channels.get(arguments["channel"])):
            raise DiscordError(404, 10003, "Unknown Channel")
        if "view" in self._denied(channel):
            raise DiscordError(403, 50001, "Missing Access")
        if self._denied(channel) & set(needed):
            raise FORBIDDEN
        if awake and channel.get("thread_metadata", {}).get("archived"):
            raise DiscordError(400, 50083, "Thread is archived")
        return channel

    def _found(self, arguments, *needed, awake=False):
        channel, message = self._place(arguments, *needed, awake=awake), self.messages.get(arguments["message"])
        if not message or message["channel_id"] != channel["id"]:
            raise UNKNOWN_MESSAGE
        return message

    def _check_content(self, body):
        buttons = [button for row in body.get("components") or () for button in row["components"]]
        mentions = dict(body.get("allowed_mentions") or {})
        self.pinged += (meant := mentions.pop("users", []))
        broken = {
            "a crowded row": any(len(row["components"]) > 5 for row in body.get("components") or ()),
            "over 2,000 characters": len(body.get("content", "")) > 2000,
            "a long nonce": len(body.get("nonce", "")) > 25,
            "a long button": any(len(each["custom_id"]) > 100 or len(each["label"]) > 80 for each in buttons),
            "it could ping": "content" in body and (meant[1:] or mentions != {"parse": [], "replied_user": False}),
        }
        self._refuse_if(broken)

    def _refuse_if(self, broken):
        if found := [name for name, is_broken in broken.items() if is_broken]:
            self.violations += found
            raise INVALID_BODY

    def _me(self, arguments):
        return self.users[BOT] | {"mfa_enabled": False, "locale": "en-US"}

    def _application(self, arguments):
        return objects.application(self.users[OWNER]) | {"flags": self.allows_content << 19}

    def _gateway(self, arguments):
        return {"url": f"ws://127.0.0.1:{self.port}/gateway", "shards": 1, "session_start_limit": self.identifies}

    def _guilds(self, arguments):
        later = [each for each in sorted(self.guild_ids, key=int) if int(each) > int(arguments.get("after", 0))]
        granted = str(sum(bit for name, bit in PERMISSIONS.items() if name not in self.not_granted))
        return [objects.guild() | {"id": each, "owner": False, "permissions": granted} for each in later[:200]]

    def _guild(self, arguments):
        return objects.guild()

    def _roles(self, arguments):
        return objects.ROLES

    def _user(self, arguments):
        if arguments["user"] not in self.users:
            raise DiscordError(404, 10013, "Unknown User")
        return self.users[arguments["user"]]

    def _member(self, arguments):
        return objects.member(self._user(arguments))

    def _open_direct(self, arguments):
        return self.channels[self.direct_with(self._user({"user": arguments["recipient_id"]})["id"])]

    def _channel(self, arguments):
        channel = self._place(arguments)
        denied = sum(PERMISSIONS[name] for name in self._denied(channel))
        overwrite = {"id": BOT, "type": 1, "allow": "0", "deny": str(denied)}
        return channel | ({"permission_overwrites": [overwrite]} if "position" in channel else {})

    def _guild_channels(self, arguments):
        return [each for each in self.channels.values() if "position" in each and "view" not in self._denied(each)]

    def _threads(self, *, archived, parent=None, kind=None, limit=None, before="9"):
        found = [
            each
            for each in self.channels.values()
            if (metadata := each.get("thread_metadata"))
            and (metadata["archived"], parent or each["parent_id"]) == (archived, each["parent_id"])
            and kind in (None, each["type"])
            and metadata["archive_timestamp"] < before
        ]
        found.sort(key=lambda each: each["thread_metadata"]["archive_timestamp"], reverse=True)
        return {"threads": found[:limit], "members": [], "has_more": len(found[:limit]) < len(found)}

    def _active_threads(self, arguments):
        return self._threads(archived=False)

    def _archived_threads(self, arguments, kind=objects.PUBLIC_THREAD):
        parent, before = self._place(arguments, "history")["id"], arguments.get("before", "9")
        return self._threads(archived=True, parent=parent, kind=kind, limit=int(arguments["limit"]), before=before)

    def _archived_private_threads(self, arguments):
        return self._archived_threads(arguments, objects.PRIVATE_THREAD)

    def _history(self, arguments):
        channel, after = self._place(arguments), int(arguments.get("after", 0))
        found = [each for each in self.messages.values() if each["channel_id"] == channel["id"]]
        found = sorted((each for each in found if int(each["id"]) > after), key=lambda each: int(each["id"]))
        if before := arguments.get("before"):
            found = [each for each in found if int(each["id"]) < int(before)][-int(arguments["limit"]) :]
        return [] if "history" in self._denied(channel) else found[: min(int(arguments["limit"]), 100)][::-1]

    def _message(self, arguments):
        return self._found(arguments, "history")

    def _shown(self, arguments):
        files = [self.attachment(*upload) for upload in arguments["uploads"].items()]
        return {"components": objects.components(arguments.get("components")), "attachments": files}

    def _post(self, arguments):
        if "webhook" in arguments:
            return self._post_by_webhook(arguments)
        channel, reference = self._place(arguments), arguments.get("message_reference")
        needed = ["send in threads" if "thread_metadata" in channel else "send"]
        if arguments["uploads"]:
            needed.append("attach")
        if reference:
            needed.append("history")
        self._place(arguments, *needed)
        if channel["type"] == objects.FORUM:
            raise DiscordError(400, 50008, "Cannot send messages in a non-text channel")
        if channel.get("thread_metadata", {}).get("locked"):
            raise DiscordError(403, 160005, "Thread is locked")
        self._check_content(arguments)
        if arguments.get("enforce_nonce") and (earlier := (self.nonces or {}).get(arguments["nonce"])):
            return earlier
        fields = self._shown(arguments)
        if reference and reference["message_id"] in self.messages:
            fields["message_reference"] = {
                "type": 0,
                "channel_id": channel["id"],
                "message_id": reference["message_id"],
            }
        message = self.store(channel["id"], BOT, arguments["content"].strip(), **fields)
        if self.nonces is not None:
            self.nonces[arguments.get("nonce")] = message
        self.dispatch("MESSAGE_CREATE", self.as_event(message))
        return message

    def _edit(self, arguments):
        if "webhook" in arguments:
            return self._edit_by_webhook(arguments)
        message = self._found(arguments, awake=True)
        if message["author"]["id"] != BOT:
            raise DiscordError(403, 50005, "Cannot edit a message authored by another user")
        return self._change(message, arguments)

    def _change(self, message, arguments):
        self._check_content(arguments)
        message["content"] = arguments.get("content", message["content"])
        message["components"] = objects.components(arguments["components"])
        return message

    def _start_thread(self, arguments):
        message = self._found(arguments, "start threads")
        if self.channels[message["channel_id"]]["type"] != objects.TEXT:
            raise DiscordError(400, 50024, "Cannot execute action on this channel type")
        if message["id"] in self.channels:
            raise DiscordError(400, 160004, "A thread has already been created for this message")
        if not 1 <= len(arguments["name"]) <= 100:
            raise INVALID_BODY
        return self.add_thread(message["id"], message["channel_id"], arguments["name"])

    def _react(self, arguments):
        marks = self._found(arguments, "react", "history", awake=True).setdefault("marks", [])
        if arguments["emoji"] not in marks:
            marks.append(arguments["emoji"])

    def _unreact(self, arguments):
        marks = self._found(arguments, awake=True).get("marks", [])
        marks[:] = [mark for mark in marks if mark != arguments["emoji"]]

    def _typing(self, arguments):
        channel = self._place(arguments)
        self._place(arguments, "send in threads" if "thread_metadata" in channel else "send")
        self.typing_in.append(channel["id"])

    def _pin(self, arguments):
        self._found(arguments, "pin", awake=True)["pinned"] = True

    def _unpin(self, arguments):
        self._found(arguments, "pin", awake=True)["pinned"] = False
