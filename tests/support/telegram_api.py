"""A loopback Bot API. Its limits and its errors are those of the official server's source."""

import asyncio
import itertools
import json
import re
import time
from collections import defaultdict

from aiohttp import web

from tests.support import bot_api
from tests.support.chat import LOSE_REQUEST, LOSE_RESPONSE, ChatServer, Hold

TOKEN = "7000000001:loopback-telegram-secret_0123456789"
BOT, OWNER, MEMBER, STRANGER = 7000000001, 101, 102, 103
DEV, FORUM, SMALL = -1000000000501, -1000000000502, -503
USERNAME = "relay_bot"
FORBIDDEN = 403, "Forbidden: bot was kicked from the supergroup chat"
_REACTIONS = "👍👎🔥🤔🎉👀🙈🫡"
_LIMITED = ("sendMessage", "sendDocument", "editMessageText", "editMessageReplyMarkup", "setMessageReaction")
_LIVE_WORD = re.compile(r"(?<![\w/])@\w{4,}|(?<![\w/<>])/\w++(?![/<>])")


class Refusal(Exception):
    def __init__(self, status, description, **parameters):
        self.body = {"ok": False, "error_code": status, "description": description}
        self.body |= {"parameters": parameters} if parameters else {}


def units(text):
    return len(text.encode("utf-16-le")) // 2


def _user(number, first_name, **more):
    return {"id": number, "is_bot": False, "first_name": first_name, **more}


class TelegramApi(ChatServer):
    def __init__(self):
        super().__init__()
        self.users = {
            BOT: _user(BOT, "Relay", username=USERNAME, is_bot=True),
            OWNER: _user(OWNER, "Olive", last_name="Owner", username="olive"),
            MEMBER: _user(MEMBER, "Max", last_name="Member", username="maxm"),
            STRANGER: _user(STRANGER, "Sam", last_name="Stranger"),
        }
        self.chats = {
            DEV: {"id": DEV, "type": "supergroup", "title": "dev"},
            FORUM: {"id": FORUM, "type": "supergroup", "title": "forum", "is_forum": True},
            SMALL: {"id": SMALL, "type": "group", "title": "small"},
        }
        self.have_started = {OWNER, MEMBER}  # A bot can write only to those who have opened it.
        self.is_admin, self.webhook, self.menu = True, "", []
        self.moved = {}  # the new id of each group that has become a supergroup
        self.messages, self.files, self.marks, self.pinned, self.click_answers = {}, {}, {}, set(), {}
        self.updates, self.update_ids, self._news = [], itertools.count(900), asyncio.Event()
        self.numbers = defaultdict(lambda: itertools.count(95))  # They soon get a third digit.
        self.has_limits, self._sent_at = True, defaultdict(list)
        self._last_poll = None, 0
        self.app.router.add_post("/bot{token}/{method}", self._handle)
        self.app.router.add_get("/file/bot{token}/files/{id}", self._download)

    def chat(self, number):
        if number in self.moved:
            raise Refusal(
                400, "Bad Request: group chat was upgraded to a supergroup chat", migrate_to_chat_id=self.moved[number]
            )
        if user := self.users.get(number):
            return {"type": "private"} | {name: value for name, value in user.items() if name != "is_bot"}
        if number not in self.chats:
            raise Refusal(400, "Bad Request: chat not found")
        return self.chats[number]

    def store(self, chat, user, *, topic=None, reply_to=None, **fields):
        message = {"message_id": next(self.numbers[chat]), "date": int(time.time()), "chat": self.chat(chat)}
        message |= {"from": self.users[user]} | {name: value for name, value in fields.items() if value}
        if topic:
            message |= {"message_thread_id": topic, "is_topic_message": True}
        if parent := self.messages.get((chat, reply_to or topic)):
            message["reply_to_message"] = {name: value for name, value in parent.items() if name != "reply_to_message"}
        self.messages[chat, message["message_id"]] = message
        return message

    def add_update(self, **update):
        update = json.loads(json.dumps({"update_id": next(self.update_ids), **update}))
        self.violations += bot_api.violations("Update", update)
        self.updates.append(update)
        self._news.set()

    def add_file(self, content, **fields):
        self.files[file_id := f"file{len(self.files)}"] = content
        return {"file_id": file_id, "file_unique_id": file_id, "file_size": len(content), **fields}

    async def _download(self, request):
        assert request.match_info["token"] == TOKEN
        return web.Response(body=self.files[request.match_info["id"]])

    async def _arguments(self, request):
        if request.content_type == "application/json":
            return await request.json()
        arguments = {}
        for name, value in (await request.post()).items():
            if isinstance(value, web.FileField):
                arguments[name] = self.add_file(value.file.read())["file_id"] + f" {value.filename}"
            else:
                arguments[name] = value if name == "caption" else json.loads(value)
        return arguments

    async def _handle(self, request):
        method, arguments = request.match_info["method"], await self._arguments(request)
        self.violations += bot_api.violations(f"{method} request", arguments)
        fault = self._note_call(method, arguments)
        try:
            if request.match_info["token"] != TOKEN:
                raise Refusal(401, "Unauthorized")
            if isinstance(fault, Hold):
                await fault.wait()
            elif fault == 429 or self._is_too_fast(method, arguments):
                raise Refusal(429, "Too Many Requests: retry later", retry_after=self.retry_after)
            elif isinstance(fault, tuple):
                raise Refusal(*fault)
            elif isinstance(fault, int):
                return web.Response(status=fault, text="Bad Gateway")
            if fault != LOSE_REQUEST:
                result = (
                    await self._poll(request, **arguments) if method == "getUpdates" else self._run(method, arguments)
                )
        except Refusal as refusal:
            return web.json_response(refusal.body, status=refusal.body["error_code"])
        if fault in (LOSE_REQUEST, LOSE_RESPONSE) and request.transport:
            request.transport.abort()
            return web.Response()
        return web.json_response({"ok": True, "result": result})

    def _run(self, method, arguments):
        result = getattr(self, f"_{method}")(**arguments)
        self.violations += bot_api.violations(f"{method} result", result)
        return result

    def _is_too_fast(self, method, arguments):
        if not (self.has_limits and method in _LIMITED and arguments["chat_id"] < 0):
            return False
        recent = [at for at in self._sent_at[arguments["chat_id"]] if at > time.monotonic() - 60]
        if len(recent) >= 20:
            self.calls[-1].status = 429
            return True
        self._sent_at[arguments["chat_id"]] = [*recent, time.monotonic()]
        return False

    async def _poll(self, request, offset=0, limit=100, timeout=0, allowed_updates=()):
        if self.webhook:
            raise Refusal(409, "Conflict: can't use getUpdates method while webhook is active")
        if offset < 0:
            self.violations.append("a negative offset discards the backlog")
        if self._last_poll[0] == offset and time.monotonic() < self._last_poll[1] + 0.5:
            limit = 1
        self._last_poll = offset, time.monotonic()
        self.updates = [
            each for each in self.updates if each["update_id"] >= offset and each.keys() & set(allowed_updates)
        ]
        self.sockets.append(entry := (None, request.transport))
        try:
            if not self.updates and timeout:
                self._news.clear()
                await asyncio.wait_for(self._news.wait(), min(timeout, 50))
        except TimeoutError:
            pass
        finally:
            self.sockets.remove(entry)
        return self.updates[:limit]

    def _check_text(self, text, entities, most):
        if not 0 < units(text.strip()) <= most:
            raise Refusal(400, "Bad Request: message is too long" if text else "Bad Request: message text is empty")
        for each in entities:
            if "url" in each and not re.match(r"https?://[^/]+\.[a-z]", each["url"]):
                raise Refusal(400, f"Bad Request: entity URL '{each['url']}' is invalid: Wrong HTTP URL")
            if each["length"] < 1 or each["offset"] + each["length"] > units(text):
                self.violations.append(f"an entity lies outside the text: {each}")
        inert = [each for each in entities[:100] if each["type"] in ("code", "pre", "text_link", "text_mention")]
        for word in _LIVE_WORD.finditer(text):
            at = units(text[: word.start()])
            if not any(each["offset"] <= at < each["offset"] + each["length"] for each in inert):
                self.violations.append(f"Telegram would make a ping or a command of {word[0]}")

    def _check_keyboard(self, keyboard):
        for row in (keyboard or {}).get("inline_keyboard", []):
            if len(row) > 8 or any(not 0 < len(key["callback_data"].encode()) <= 64 for key in row):
                raise Refusal(400, "Bad Request: BUTTON_DATA_INVALID")

    def _post(self, chat_id, fields, message_thread_id=None, reply_parameters=None, reply_markup=None, **_):
        chat = self.chat(chat_id)
        if chat_id > 0 and chat_id not in self.have_started:
            raise Refusal(403, "Forbidden: bot can't initiate conversation with a user")
        if message_thread_id and not (chat.get("is_forum") and (chat_id, message_thread_id) in self.messages):
            raise Refusal(400, "Bad Request: message thread not found")
        reply = reply_parameters or {"allow_sending_without_reply": True}
        if (chat_id, reply.get("message_id")) not in self.messages and not reply.get("allow_sending_without_reply"):
            raise Refusal(400, "Bad Request: message to be replied not found")
        self._check_keyboard(reply_markup)
        entities = fields.get("entities") or fields.get("caption_entities") or []
        self.pinged += [each["user"]["id"] for each in entities if each["type"] == "text_mention"]
        where = {"topic": message_thread_id, "reply_to": reply.get("message_id")}
        return self.store(chat_id, BOT, reply_markup=reply_markup, **where, **fields)

    def _sendMessage(self, chat_id, text, entities=(), link_preview_options=None, **more):
        self._check_text(text, entities, 4096)
        if not (link_preview_options or {}).get("is_disabled"):
            self.violations.append("Telegram would fetch the post's links")
        return self._post(chat_id, {"text": text.strip(), "entities": entities}, **more)

    def _sendDocument(self, chat_id, document, caption, caption_entities=(), **more):
        self._check_text(caption, caption_entities, 1024)
        file_id, name = document.split()
        file = {"file_id": file_id, "file_unique_id": file_id, "file_name": name}
        return self._post(chat_id, {"document": file, "caption": caption, "caption_entities": caption_entities}, **more)

    def _change(self, chat_id, message_id, reply_markup, **fields):
        if not (message := self.messages.get((self.chat(chat_id)["id"], message_id))):
            raise Refusal(400, "Bad Request: message to edit not found")
        if fields and "text" not in message:
            raise Refusal(400, "Bad Request: there is no text in the message to edit")
        self._check_keyboard(reply_markup)
        changed = message | fields | {"reply_markup": reply_markup}
        if changed == {"reply_markup": {"inline_keyboard": []}} | message:
            raise Refusal(400, "Bad Request: message is not modified")
        message.update(changed)
        return message

    def _editMessageText(self, chat_id, message_id, text, entities, reply_markup, link_preview_options):
        self._check_text(text, entities, 4096)
        return self._change(chat_id, message_id, reply_markup, text=text.strip(), entities=entities)

    def _editMessageReplyMarkup(self, chat_id, message_id, reply_markup):
        return self._change(chat_id, message_id, reply_markup)

    def _setMessageReaction(self, chat_id, message_id, reaction):
        self.chat(chat_id)
        if len(reaction) > 1 or any(each["emoji"] not in _REACTIONS for each in reaction):
            raise Refusal(400, "Bad Request: REACTION_INVALID")
        self.marks[chat_id, message_id] = [each["emoji"] for each in reaction]
        return True

    def _answerCallbackQuery(self, callback_query_id, text="", show_alert=False):
        if units(text) > 200:
            raise Refusal(400, "Bad Request: MESSAGE_TOO_LONG")
        self.click_answers[callback_query_id] = text
        return True

    def _setMyCommands(self, commands):
        is_valid = all(re.fullmatch(r"[a-z0-9_]{1,32}", each["command"]) for each in commands)
        if not is_valid or len(commands) > 100 or any(not 0 < len(each["description"]) <= 256 for each in commands):
            raise Refusal(400, "Bad Request: BOT_COMMAND_INVALID")
        self.menu = [each["command"] for each in commands]
        return True

    def _getMe(self):
        return self.users[BOT] | {"can_read_all_group_messages": False}

    def _getWebhookInfo(self):
        return {"url": self.webhook, "has_custom_certificate": False, "pending_update_count": len(self.updates)}

    def _getChat(self, chat_id):
        gifts = ("unlimited_gifts", "limited_gifts", "unique_gifts", "premium_subscription", "gifts_from_channels")
        rest = {"accent_color_id": 0, "max_reaction_count": 11, "accepted_gift_types": dict.fromkeys(gifts, False)}
        return self.chat(chat_id) | rest

    def _getChatMember(self, chat_id, user_id):
        if not (user_id == BOT and self.is_admin):
            return {"status": "member", "user": self.users[user_id]}
        rights = bot_api.required_in("ChatMemberAdministrator")
        return dict.fromkeys(rights, False) | {"status": "administrator", "user": self.users[BOT]}

    def _getFile(self, file_id):
        if len(self.files[file_id]) > 20 * 2**20:
            raise Refusal(400, "Bad Request: file is too big")
        return {"file_id": file_id, "file_unique_id": file_id, "file_path": f"files/{file_id}"}

    def _sendChatAction(self, chat_id, action, message_thread_id=None):
        return True

    def _pinChatMessage(self, chat_id, message_id, disable_notification):
        self.pinned.add((chat_id, message_id))
        return True

    def _unpinChatMessage(self, chat_id, message_id):
        self.pinned.discard((chat_id, message_id))
        return True
