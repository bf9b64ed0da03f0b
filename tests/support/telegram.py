"""A loopback Telegram: the people who type in it, on top of the Bot API."""

import re
import time
from types import MappingProxyType

from tests.support import chat
from tests.support.loopback import until
from tests.support.telegram_api import (
    BOT,
    DEV,
    FORBIDDEN,
    MEMBER,
    OWNER,
    STRANGER,
    TOKEN,
    USERNAME,
    TelegramApi,
    units,
)

# `<@102>` stands for picking a person from the list. A client finds the other two by itself.
_ENTITY = re.compile(r"<@(?P<picked>\d+)>|(?P<mention>(?<!\w)@\w{4,})|(?P<bot_command>(?<!\S)/\w+(?:@\w+)?)")


def _whole_text(post):
    return post.get("text") or post.get("caption", "")


def _has_a_label(post):
    first = (post.get("entities") or post.get("caption_entities") or [{}])[0]
    return post["from"]["id"] == BOT and (first.get("type"), first.get("offset")) == ("italic", 0)


class Said(chat.Said):
    @property
    def id(self):
        return self.server.id_of(self.raw)

    @property
    def thread(self):
        return self.server.thread_of(self.raw) or self.id

    @property
    def marks(self):
        return self.server.marks.get((self.raw["chat"]["id"], self.raw["message_id"]), [])

    @property
    def posts(self):
        later = [post for post in self.server.posts(self.channel) if post["message_id"] > self.raw["message_id"]]
        return [post for post in later if self.server.thread_of(post) == self.thread]


class Telegram(TelegramApi):
    # Tests that run on every platform use these names.
    name, secrets = "telegram", MappingProxyType({"TELEGRAM_TOKEN": TOKEN})
    DEV, OWNER, MEMBER, STRANGER = map(str, (DEV, OWNER, MEMBER, STRANGER))
    MENTION, DONE = f"@{USERNAME}", "👍"
    POST, UPLOAD, LOG_IN, POLL, FORBIDDEN = "sendMessage", "sendDocument", "getMe", "getUpdates", FORBIDDEN

    @property
    def settings(self):
        return {"api_url": self.url}

    @property
    def everything_shown(self):
        return [self.posts(), self.click_answers]

    def id_of(self, message):
        return ("g" if message["chat"]["type"] == "group" else "") + str(message["message_id"])

    def text_of(self, post):
        return _whole_text(post).partition("\n")[2] if _has_a_label(post) else _whole_text(post)

    def label_of(self, post):
        length = (post.get("entities") or post["caption_entities"])[0]["length"] if _has_a_label(post) else 0
        return _whole_text(post)[:length]

    def buttons_of(self, post):
        rows = post.get("reply_markup", {}).get("inline_keyboard", [])
        return {key["text"]: key["callback_data"] for row in rows for key in row}

    def uploads_of(self, post):
        file = post.get("document")
        return {file["file_name"]: self.files[file["file_id"]]} if file else {}

    def thread_of(self, message):
        """Return the first message of the chain of replies that this one is in, or None if it is no reply."""
        parent = message.get("reply_to_message")
        if not parent or "forum_topic_created" in parent:
            return None
        parent = self.messages[parent["chat"]["id"], parent["message_id"]]
        return self.thread_of(parent) or self.id_of(parent)

    def posts(self, channel=None):
        return [
            each
            for each in self.messages.values()
            if each["from"]["id"] == BOT and channel in (None, _channel_of(each))
        ]

    def private_texts(self, user):
        return list(map(self.text_of, self.posts(user)))

    async def add_channel(self):
        number = int(self.DEV) - 10 - len(self.chats)
        self.chats[number] = {"id": number, "type": "supergroup", "title": f"group {len(self.chats)}"}
        return str(number)

    def add_topic(self, forum, name):
        """Return the new topic's channel."""
        opening = self.store(forum, int(self.OWNER), forum_topic_created={"name": name, "icon_color": 0})
        return f"{forum}/{opening['message_id']}"

    async def say(self, text, user=OWNER, channel=DEV, thread=None, **fields):
        """Write a message. `thread` is a message or a post to reply to. With a file, the text is its caption."""
        parent = getattr(thread, "raw", thread)
        channel = _channel_of(parent) if parent else channel
        number, _, topic = channel.partition("/")
        text, entities = self._with_entities(text)
        names = (
            ("caption", "caption_entities") if fields.keys() & {"photo", "document", "voice"} else ("text", "entities")
        )
        fields = dict(zip(names, (text, entities), strict=True)) | fields
        where = {"topic": int(topic or 0), "reply_to": parent and parent["message_id"]}
        message = self.store(int(number), int(user), **where, **fields)
        if self._reaches_the_bot(message):
            self.add_update(message=message)
        return Said(self, channel, message)

    async def mention(self, text, *args, **fields):
        return await self.say(f"{self.MENTION} {text}", *args, **fields)

    async def say_aloud(self, recording, *args, **fields):
        return await self.say("", *args, voice=self.add_file(recording, duration=fields.pop("seconds", 3)), **fields)

    def photo(self, content):
        return [self.add_file(b"small", width=9, height=9), self.add_file(content, width=900, height=900)]

    async def edit(self, said, text):
        text, entities = self._with_entities(text)
        names = ("text", "entities") if "text" in said.raw else ("caption", "caption_entities")
        said.raw.update(zip(names, (text, entities), strict=True), edit_date=int(time.time()))
        self.add_update(edited_message=said.raw)

    def press(self, post, label, user=OWNER):
        """Press a button, and return the click's id."""
        click = {
            "id": f"c{next(self.update_ids)}",
            "from": self.users[int(user)],
            "chat_instance": "1",
            "message": post,
        }
        self.add_update(callback_query=click | {"data": self.buttons_of(post)[label]})
        return click["id"]

    async def click(self, post, label, user=OWNER):
        """Press a button, and return what is shown over the chat."""
        click_id = self.press(post, label, user)
        await until(lambda: click_id in self.click_answers)
        return self.click_answers[click_id]

    def upgrade(self, group, *, is_told=True):
        """Turn a small group into a supergroup, and return its new id."""
        new = int(self.DEV) - 900
        self.chats[new] = self.chats[group] | {"id": new, "type": "supergroup"}
        if is_told:
            self.add_update(message=self.store(group, int(self.OWNER), migrate_to_chat_id=new))
            self.add_update(message=self.store(new, int(self.OWNER), migrate_from_chat_id=group))
        self.moved[group] = new
        return str(new)

    def _reaches_the_bot(self, message):
        """Apply privacy mode, in which a bot that is no admin gets only commands and replies to its own posts."""
        replies_to_bot = message.get("reply_to_message", {}).get("from", {}).get("id") == BOT
        is_for_it = replies_to_bot or re.match(rf"/\w+@{USERNAME}\b", _whole_text(message))
        return self.is_admin or message["chat"]["id"] > 0 or is_for_it

    def _with_entities(self, typed):
        text, entities, done = "", [], 0
        for found in _ENTITY.finditer(typed):
            text += typed[done : found.start()]
            user = self.users[int(found["picked"])] if found["picked"] else None
            shown = user["first_name"] if user else found[0]
            kind = {"type": "text_mention", "user": user} if user else {"type": found.lastgroup}
            entities.append(kind | {"offset": units(text), "length": units(shown)})
            text, done = text + shown, found.end()
        return text + typed[done:], entities


def _channel_of(message):
    topic = f"/{message['message_thread_id']}" if message.get("is_topic_message") else ""
    return f"{message['chat']['id']}{topic}"
