"""A loopback Slack's Web API, with faults that a test can order."""

import json
import re
import time
from pathlib import Path

from aiohttp import web

from tests.support import slack_limits
from tests.support.chat import LOSE_REQUEST, LOSE_RESPONSE, ChatServer, Hold, Rates

BOT_TOKEN, APP_TOKEN = "xoxb-1111-loopback-bot-secret", "xapp-1-A1-loopback-app-secret"
BOT, BOT_ID = "UBOT", "B1"
WORKSPACE = "https://example.slack.com"
MANIFEST = json.loads((Path(__file__).parents[2] / "deploy" / "slack-manifest.json").read_text())


class SlackError(Exception):
    pass


class SlackApi(ChatServer):
    def __init__(self):
        super().__init__()
        self.channels = {"C1": "dev", "C2": "ops", "D1": None}
        self.names = {"UOWNER": "Olive Owner", "UMEMBER": "Max Member", "UOPERATOR": "Opal Operator", BOT: "relay"}
        self.messages = {}  # (channel, ts) -> message
        self.private, self.files = [], {}
        self.triggers = {}  # the person behind each trigger id that has not been used
        self.response_urls = {}  # the person and the channel behind each
        self.forms, self.homes = [], {}  # the dialogs that were opened, and each person's Home tab
        self.scopes, self.left = list(MANIFEST["oauth_config"]["scopes"]["bot"]), set()  # channels without the bot
        self.rates = Rates(slack_limits.RATES, per_channel=["chat.postMessage"])
        self.page_size, self._last_ts = 1000, 0.0
        self.redirects, self.redirects_to = 0, ""  # how often a download is redirected, as on Enterprise Grid
        self.app.router.add_route("*", "/api/{method}", self._handle)
        self.app.router.add_post("/upload/{file}", self._receive_upload)
        self.app.router.add_post("/respond/{trigger}", self._receive_response)
        self.app.router.add_get("/download/{file}", self._download)

    def store(self, channel, ts=None, **fields):
        self._last_ts = max(time.time(), self._last_ts + 0.000002)
        message = {"type": "message", "ts": ts or f"{self._last_ts:.6f}"}
        message |= {key: value for key, value in fields.items() if value is not None}
        self.messages[channel, message["ts"]] = message
        if parent := self.messages.get((channel, message.get("thread_ts"))):
            parent.update(thread_ts=parent["ts"], latest_reply=message["ts"])
            parent["reply_users"] = list(
                dict.fromkeys([*parent.get("reply_users", []), message.get("user") or message.get("bot_id")])
            )
        return message

    async def _handle(self, request):
        method, arguments = request.match_info["method"], dict(request.query)
        if request.can_read_body:
            arguments |= await (request.json() if request.content_type == "application/json" else request.post())
        fault = self._note_call(method, arguments)
        if fault == 429:
            limited = {"ok": False, "error": "ratelimited"}
            return web.json_response(limited, status=429, headers={"Retry-After": str(self.retry_after)})
        if isinstance(fault, int):
            return web.Response(status=fault, text="<html>trouble</html>", content_type="text/html")
        if isinstance(fault, Hold) and not fault.after_effect:
            await fault.wait()
        try:
            self._authorize(method, request.headers.get("Authorization", "").removeprefix("Bearer "))
            if isinstance(fault, str) and fault not in (LOSE_RESPONSE, LOSE_REQUEST):
                raise SlackError(fault)
            effect = getattr(self, "_" + method.replace(".", "_"))
            body = {"ok": True} | ({} if fault == LOSE_REQUEST else effect(arguments) or {})
        except SlackError as error:
            body = {"ok": False, "error": str(error)}
        if isinstance(fault, Hold) and fault.after_effect:
            await fault.wait()
        if fault in (LOSE_RESPONSE, LOSE_REQUEST) and request.transport:
            request.transport.abort()
        return web.json_response(body, headers={"X-OAuth-Scopes": ",".join(self.scopes)})

    def _authorize(self, method, token):
        if token != (APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN):
            raise SlackError("invalid_auth")
        if slack_limits.SCOPES.get(method, "commands") not in self.scopes:
            raise SlackError("missing_scope")

    def _channel(self, arguments):
        if arguments["channel"] not in self.channels:
            raise SlackError("channel_not_found")
        return arguments["channel"]

    def _message(self, arguments, key, error="message_not_found"):
        if not (message := self.messages.get((self._channel(arguments), arguments[key]))):
            raise SlackError(error)
        return message

    def _check_content(self, arguments):
        if error := slack_limits.broken_limit(arguments):
            self.violations.append(error)
            raise SlackError(error)
        shown = json.dumps([arguments.get("text"), arguments.get("blocks")], ensure_ascii=False)
        if meant := re.match(r"<@(\w+)> ", arguments.get("text", "")):  # once in the preview, and once beside the label
            self.pinged.append(meant[1])
            shown = shown.replace(meant[0].strip(), "", 2)
        if ping := slack_limits.PING.search(shown):
            self.violations.append(f"pinged with {ping[0]}")

    def _page(self, items, arguments, field):
        start = int(arguments.get("cursor") or 0)
        end = start + min(int(arguments.get("limit", 100)), self.page_size)
        return {field: items[start:end], "response_metadata": {"next_cursor": str(end) if end < len(items) else ""}}

    def _read(self, arguments, wanted):
        channel, oldest = self._channel(arguments), float(arguments.get("oldest", 0))
        if "oldest" in arguments and arguments["oldest"] != "0" and oldest <= 0:
            raise SlackError("invalid_ts_oldest")
        latest = float(arguments.get("latest", "inf"))
        ends = (oldest, latest) if arguments.get("inclusive") in ("1", "true") else ()
        found = [each for (place, _), each in self.messages.items() if place == channel]
        found = [each for each in found if oldest < float(each["ts"]) < latest or float(each["ts"]) in ends]
        found = sorted(filter(wanted, found), key=lambda each: float(each["ts"]))
        if arguments.get("include_all_metadata") in ("1", "true"):
            return found
        return [{key: value for key, value in each.items() if key != "metadata"} for each in found]

    def _auth_test(self, arguments):
        return {"user_id": BOT, "user": "agent_relay", "bot_id": BOT_ID, "team_id": "T1", "url": f"{WORKSPACE}/"}

    def _chat_postMessage(self, arguments):
        self._check_content(arguments)
        if arguments.get("thread_ts"):
            self._message(arguments, "thread_ts", "thread_not_found")
        content = {key: arguments.get(key) for key in ("text", "blocks", "metadata", "thread_ts")}
        if arguments.get("username") and "chat:write.customize" in self.scopes:
            content |= {"subtype": "bot_message", "user": None, "username": arguments["username"]}
            content["icons"] = {"emoji": arguments.get("icon_emoji")}
        return {"ts": self.posted(self._channel(arguments), **content)["ts"]}

    def posted(self, channel, **content):
        return self.store(channel, **{"user": BOT, "bot_id": BOT_ID, "app_id": "A1"} | content)

    def _chat_postEphemeral(self, arguments):
        if arguments["channel"] in self.left:
            raise SlackError("channel_not_found")
        parent = self.messages.get((arguments["channel"], arguments.get("thread_ts")))
        if parent and "latest_reply" not in parent:
            self.violations.append("a private message is not shown in a thread that has no replies")
        self.show_privately(arguments)

    def show_privately(self, message):
        if error := slack_limits.broken_limit(message):
            self.violations.append(error)
            raise SlackError(error)
        self.private.append(message)

    async def _receive_response(self, request):
        message, fault = await request.json(), self._note_call("response_url", {})
        if fault or any(block["type"] == "markdown" for block in message.get("blocks", ())):
            return web.Response(status=fault or 500)
        if message.get("replace_original", True) or message.get("response_type") != "ephemeral":
            self.violations.append("a response replaced the message that was clicked, or was public")
        self.show_privately(message | self.response_urls[request.match_info["trigger"]])
        return web.Response(text="ok")

    def _checked_view(self, arguments):
        if not slack_limits.is_valid_view(arguments["view"]):
            self.violations.append("an invalid view")
            raise SlackError("invalid_arguments")
        return arguments["view"]

    def _views_open(self, arguments):
        if not (user := self.triggers.pop(arguments["trigger_id"], None)):
            raise SlackError("invalid_trigger_id")
        self.forms.append(self._checked_view(arguments) | {"id": f"V{len(self.forms)}", "user": user})

    def _views_publish(self, arguments):
        self.homes[arguments["user_id"]] = self._checked_view(arguments)

    def _pins_add(self, arguments):
        message = self._message(arguments, "timestamp")
        if message.get("pinned_to"):
            raise SlackError("already_pinned")
        message["pinned_to"] = [arguments["channel"]]

    def _pins_remove(self, arguments):
        if not self._message(arguments, "timestamp").pop("pinned_to", None):
            raise SlackError("no_pin")

    def _chat_update(self, arguments):
        self._check_content(arguments)
        self._message(arguments, "ts").update(text=arguments["text"], blocks=arguments.get("blocks"))

    def _reactions_add(self, arguments):
        reactions = self._message(arguments, "timestamp").setdefault("marks", [])
        if arguments["name"] in reactions:
            raise SlackError("already_reacted")
        reactions.append(arguments["name"])

    def _reactions_remove(self, arguments):
        reactions = self._message(arguments, "timestamp").get("marks", [])
        if arguments["name"] not in reactions:
            raise SlackError("no_reaction")
        reactions.remove(arguments["name"])

    def _conversations_history(self, arguments):
        top_level = self._read(arguments, lambda each: each.get("thread_ts", each["ts"]) == each["ts"])
        return self._page(top_level[::-1], arguments, "messages")

    def _conversations_replies(self, arguments):
        parent = self._message(arguments, "ts", "thread_not_found")
        replies = self._read(arguments, lambda each: each.get("thread_ts") == parent["ts"] != each["ts"])
        return self._page([parent, *replies], arguments, "messages")

    def _describe(self, channel):
        name = self.channels[channel]
        return (
            {"id": channel, "name": name, "is_member": channel not in self.left}
            if name
            else {"id": channel, "is_im": True}
        )

    def _conversations_info(self, arguments):
        return {"channel": self._describe(self._channel(arguments))}

    def _conversations_list(self, arguments):
        return self._page([self._describe(each) for each, name in self.channels.items() if name], arguments, "channels")

    def _users_conversations(self, arguments):
        own = [{"id": each, "name": name} for each, name in self.channels.items() if name and each not in self.left]
        return self._page(own, arguments, "channels")

    def _conversations_open(self, arguments):
        return {"channel": {"id": "D1"}}

    def _users_info(self, arguments):
        if arguments["user"] not in self.names:
            raise SlackError("user_not_found")
        profile = {"display_name": self.names[arguments["user"]]}
        return {"user": {"id": arguments["user"], "profile": profile, "tz": "Asia/Kolkata"}}

    def shared(self, name, content):
        """Store a file, and return it as a message shows it."""
        file = f"F{len(self.files)}"
        self.files[file] = {"id": file, "name": name, "size": len(content), "bytes": content}
        self.files[file]["url_private_download"] = f"{self.url}/download/{file}"
        return {"id": file, "name": name, "size": len(content)}

    def _files_info(self, arguments):
        if arguments["file"] not in self.files:
            raise SlackError("file_not_found")
        return {"file": {key: value for key, value in self.files[arguments["file"]].items() if key != "bytes"}}

    async def _download(self, request):
        file, fault = self.files[request.match_info["file"]], self._note_call("download", {})
        if fault or request.headers.get("Authorization") != f"Bearer {BOT_TOKEN}":
            return web.Response(text="<html>Sign in to Slack</html>", content_type="text/html")
        if (hops := int(request.query.get("hops", 0))) < self.redirects:
            raise web.HTTPFound(f"{self.redirects_to}{request.path}?hops={hops + 1}")
        return web.Response(body=file["bytes"])

    def _files_getUploadURLExternal(self, arguments):
        file = f"F{len(self.files)}"
        self.files[file] = {"id": file, "name": arguments["filename"]}
        return {"file_id": file, "upload_url": f"{self.url}/upload/{file}"}

    async def _receive_upload(self, request):
        self.files[request.match_info["file"]]["content"] = (await request.read()).decode(errors="surrogateescape")
        return web.Response(text="OK")

    def _files_completeUploadExternal(self, arguments):
        files = [self.files[each["id"]] for each in json.loads(arguments["files"])]
        comment, thread = arguments.get("initial_comment"), arguments.get("thread_ts")
        self.posted(arguments["channel_id"], text=comment, thread_ts=thread, files=files)
        return {"files": [{"id": file["id"]} for file in files]}
