"""A chat service in memory. `Chat` is what people see and do there, and `MemoryPlatform` is the hub's adapter to it."""

import asyncio
import contextlib
import itertools
import re
import time
from dataclasses import dataclass, field, replace

from pydantic import BaseModel

from platforms import markdown
from platforms.base import (
    Attachment,
    ChannelInfo,
    Excerpt,
    Invocation,
    Message,
    Notation,
    Part,
    Place,
    PlatformAdapter,
    Refused,
    ThreadGone,
)
from tests.support.chat import Hold
from tests.support.loopback import until

DEV, OPS, DIRECT = "chat:dev", "chat:ops", "chat:direct"
OWNER, OPERATOR, MEMBER, STRANGER = "chat:owner", "chat:operator", "chat:member", "chat:stranger"
MAX_POST_CHARS = 4000
TOKEN_NAME, TOKEN = "MEMORY_CHAT_TOKEN", "memory-chat-secret"

_MENTION = re.compile(r"[@#](chat:\w+)")
_LINK = re.compile(r"https://chat\.invalid/(\w+)/(\d+)")


@dataclass(kw_only=True, eq=False)
class Entry:
    """Something in a channel: a person's message or one of the bot's posts."""

    chat: "Chat" = field(repr=False)
    id: str
    channel: str
    thread: str | None  # None at the top level
    marks: list = field(default_factory=list)  # the bot's reactions to it

    @property
    def link(self):
        return f"https://chat.invalid/{self.channel.removeprefix('chat:')}/{self.id}"

    @property
    def posts(self):
        """The bot's posts in this entry's thread that came after it."""
        thread = self.thread or self.id
        return [post for post in self.chat.posts if post.thread == thread and int(post.id) > int(self.id)]

    @property
    def texts(self):
        return [post.text for post in self.posts]

    async def post_with(self, words=""):
        """Wait for a post in this thread that contains `words`, and return it."""
        try:
            return await until(lambda: next((post for post in self.posts if words in post.text), None))
        except AssertionError:
            raise AssertionError(f"no post with {words!r} in the thread: {self.texts}") from None

    async def reply(self, words=""):
        """Wait like `post_with`, and return the post's text."""
        return (await self.post_with(words)).text


@dataclass(kw_only=True, eq=False)
class Written(Entry):
    """A message that a person or another bot wrote."""

    message: Message


@dataclass(kw_only=True, eq=False)
class Post(Entry):
    """One of the bot's posts, as it looks now."""

    key: str
    ping: str | None
    files: dict  # the content of each, by name
    label: str = ""
    text: str = ""
    buttons: list = field(default_factory=list)  # their labels
    _every_button: dict = field(default_factory=dict, repr=False)

    def show(self, outgoing):
        self.label, self.text = outgoing.label, outgoing.part.text
        self.buttons = [button.label for button in outgoing.buttons]
        if outgoing.part.as_file:
            self.text, self.files = "", {"text.md": outgoing.part.text.encode()}
        self._every_button |= {button.label: button for button in outgoing.buttons}

    def button(self, label):
        """Return a button that the post has or once had, since a person's screen can be out of date."""
        return self._every_button[label]


@dataclass
class Fault:
    method: str
    effect: Exception | Hold
    times: float
    when: object  # a function of the call's first argument
    after_effect: bool


@dataclass
class Call:
    method: str
    argument: object  # its first
    at: float


class Chat:
    def __init__(self):
        self.names = {OWNER: "Olive Owner", OPERATOR: "Opal Operator", MEMBER: "Max Member", STRANGER: "Sam Stranger"}
        self.channels = {DEV: "dev", OPS: "ops", DIRECT: ""}
        self.posts = []
        self.messages = {}  # by id
        self.whispers = []  # each is a person and a text
        self.offers = []  # each is a person, a place and the buttons of a private notice
        self.bot_mention = ""  # Set this to have hints written as they are on Slack and Discord.
        self.files = {}  # the content of each attachment, by its source
        self.calls = []
        self.faults = []
        self.inbox = None  # the hub's, while it is connected
        self._ids = itertools.count(1)

    def next_id(self):
        return str(next(self._ids))

    @property
    def pinged(self):
        return [post.ping for post in self.posts if post.ping]

    async def new_thread(self, words="", channel=DIRECT):
        """Wait for a post that contains `words` and is in no thread, and return it."""

        def found():
            return next((p for p in self.posts if (p.channel, p.thread) == (channel, None) and words in p.text), None)

        try:
            return await until(found)
        except AssertionError:
            raise AssertionError(f"no new thread with {words!r}: {[post.text for post in self.posts]}") from None

    def private_texts(self, person):
        return [text for recipient, text in self.whispers if recipient == person]

    def calls_to(self, method):
        return [call for call in self.calls if call.method == method]

    def write(self, text, author=OWNER, *, channel=DEV, thread=None, files=None, **fields):
        """Put a message in the history without telling the relay.

        `thread` is any entry of the thread to reply in, `files` maps names to contents, and `fields` are `Message`'s.
        In the text, `@chat:member` mentions a person.
        """
        channel = thread.channel if thread else channel
        thread_id = (thread.thread or thread.id) if thread else None
        attachments = tuple(self.attach(name, content) for name, content in (files or {}).items())
        message = Message(
            channel=channel,
            id=self.next_id(),
            author=author,
            written_at=time.time(),
            text=text,
            thread=thread_id,
            files=tuple(attachment.name for attachment in attachments),
            attachments=attachments,
            mentions=tuple(_MENTION.findall(text)),
            opens_with_other=text.startswith("@chat:"),
            direct=channel == DIRECT,
        )
        message = replace(message, **fields)
        written = Written(chat=self, id=message.id, channel=channel, thread=thread_id, message=message)
        self.messages[written.id] = written
        return written

    def write_mention(self, text, author=OWNER, **options):
        return self.write(text, author, mentions_bot=True, **options)

    async def deliver(self, written, **fields):
        """Hand a message to the relay, and wait until it is stored. If the relay is away, it misses the message."""
        if self.inbox:
            await self.inbox.message(replace(written.message, **fields))
        return written

    async def say(self, text, author=OWNER, **options):
        """Write a message and deliver it."""
        return await self.deliver(self.write(text, author, **options))

    async def mention(self, text, author=OWNER, **options):
        """Write a message that mentions the bot, and deliver it."""
        return await self.deliver(self.write_mention(text, author, **options))

    async def ask(self, text, author=OWNER, **options):
        """Mention the bot, and return the text of its first reply."""
        return await (await self.mention(text, author, **options)).reply()

    async def edit(self, written, text, **fields):
        written.message = replace(written.message, text=text, edited_at=time.time(), **fields)
        if self.inbox:
            await self.inbox.edited(written.message)

    async def delete(self, written):
        del self.messages[written.id]
        if self.inbox:
            await self.inbox.deleted(written.channel, written.id)

    async def slash(self, text, author=OWNER, *, channel=DEV):
        """Use the slash command, and return its private answer."""
        mentions = tuple(_MENTION.findall(text))
        key, direct = f"slash-{self.next_id()}", channel == DIRECT
        return await self.inbox.invoked(Invocation(key, Place(channel), author, text, mentions, direct=direct))

    async def click(self, post, label, author=OWNER):
        """Click a button, and return the private answer."""
        return (await self.press(post.button(label), Place(post.channel, post.thread), author)).text

    async def press(self, button, place, author=OWNER):
        """Click any button, and return the whole reply."""
        click = Invocation(f"click-{self.next_id()}", place, author, button.control, token=button.token)
        return await self.inbox.respond(replace(click, direct=place.channel == DIRECT))

    async def fill_in(self, form, text, place, author=OWNER):
        """Send a form that a reply has opened, and return the reply to that."""
        sent = Invocation(f"form-{self.next_id()}", place, author, f"{form.control} {text}")
        return await self.inbox.respond(
            replace(sent, token=form.token, about=form.about, direct=place.channel == DIRECT)
        )

    async def ask_about(self, entry, text, author=OWNER):
        """Use the shortcut on a message, fill in its form, and return the private answer."""
        place = Place(entry.channel, entry.thread or entry.id)
        reply = await self.inbox.respond(Invocation(f"shortcut-{self.next_id()}", place, author, "ask", about=entry.id))
        return (await self.fill_in(reply.form, text, place, author) if reply.form else reply).text

    @contextlib.contextmanager
    def dropping_events(self):
        """Keep what people do meanwhile from the relay, which notices no gap."""
        inbox, self.inbox = self.inbox, None
        try:
            yield
        finally:
            self.inbox = inbox

    def reconnect(self):
        """Tell the relay that there was a gap in the connection, so that it catches up."""
        self.inbox.connected()

    def fail(self, method, error, *, times=1, when=lambda argument: True, after_effect=False):
        """Make a method of the platform raise `error`, for calls whose first argument passes `when`.

        With `after_effect` the call works first, as when only its response is lost.
        """
        self.faults.append(fault := Fault(method, error, times, when, after_effect))
        return fault

    def hold(self, method, *, times=1, when=lambda argument: True, after_effect=False):
        """Keep calls to a method of the platform open until the test sets `released` on the result."""
        self.faults.append(Fault(method, hold := Hold(), times, when, after_effect))
        return hold

    def attach(self, name, content, **fields):
        """Put a file on the service, and return it as an attachment. `fields` are `Attachment`'s."""
        source = f"file-{self.next_id()}"
        self.files[source] = content
        return Attachment(name, source, len(content), **fields)


def excerpt_of(message):
    return Excerpt(message.id, message.author, message.text, message.attachments, message.left_out)


def _can_fail(method):
    """Record each call to a platform's method, and apply the faults that the test has ordered for it."""

    async def call(platform, argument, *args, **kwargs):
        platform.chat.calls.append(Call(method.__name__, argument, time.monotonic()))
        ordered = [fault for fault in platform.chat.faults if fault.method == method.__name__ and fault.times > 0]
        fault = next((fault for fault in ordered if fault.when(argument)), None)
        if not fault:
            return method(platform, argument, *args, **kwargs)
        fault.times -= 1
        if fault.after_effect:
            result = method(platform, argument, *args, **kwargs)
        if isinstance(fault.effect, Exception):
            raise fault.effect
        await fault.effect.wait()
        return result if fault.after_effect else method(platform, argument, *args, **kwargs)

    return call


class MemoryPlatform:
    """Implements `platforms.base.Platform`, with every capability that concerns messages."""

    command = "/agent"

    def __init__(self, chat):
        self.chat = chat

    async def check(self):
        pass

    async def close(self):
        pass

    async def listen(self, inbox):
        inbox.connected()
        self.chat.inbox = inbox
        try:
            await asyncio.Event().wait()
        finally:
            self.chat.inbox = None

    @_can_fail
    def post(self, outgoing):
        chat, place = self.chat, outgoing.place
        if place.thread and not self._entry(place.thread):
            raise ThreadGone("the thread was deleted")
        assert outgoing.part.as_file or len(outgoing.part.text) <= MAX_POST_CHARS, "the post is too long"
        post = Post(
            chat=chat,
            id=chat.next_id(),
            channel=place.channel,
            thread=place.thread,
            key=outgoing.key,
            ping=outgoing.ping,
            files={outgoing.upload.name: outgoing.upload.data} if outgoing.upload else {},
        )
        post.show(outgoing)
        chat.posts.append(post)
        return post.id

    @_can_fail
    def find(self, outgoing):
        return next((post.id for post in self.chat.posts if post.key == outgoing.key), None)

    @_can_fail
    def edit(self, message_id, outgoing):
        if not (entry := self._entry(message_id)):
            raise Refused("the message was deleted")
        entry.show(outgoing)

    @_can_fail
    def whisper(self, place, person, text):
        self.chat.whispers.append((person, text))

    @_can_fail
    def offer(self, place, person, text, buttons):
        self.chat.whispers.append((person, text))
        self.chat.offers.append((person, place, buttons))

    async def mention(self):
        return self.chat.bot_mention

    @_can_fail
    def address_of(self, place, message_id):
        return self._entry(message_id).link

    @_can_fail
    def mark(self, place, message_id, mark, *, on):
        if not (entry := self._entry(message_id)):
            raise Refused("the message was deleted")
        entry.marks = [other for other in entry.marks if other != mark]
        if on:
            entry.marks.append(mark)

    @_can_fail
    def history(self, channel, since, threads):
        messages = [written.message for written in self.chat.messages.values()]
        return [message for message in messages if message.channel == channel and message.written_at > since]

    @_can_fail
    def reread(self, channel, messages):
        return {key: self.chat.messages[key].message for key in messages if key in self.chat.messages}

    @_can_fail
    def name(self, person_or_channel):
        if name := self.chat.names.get(person_or_channel) or self.chat.channels.get(person_or_channel):
            return name
        raise Refused("nobody has this id")

    @_can_fail
    def find_channel(self, written):
        channel = f"chat:{written.removeprefix('#')}"
        if channel == DIRECT or channel in self.chat.names:
            return ChannelInfo(DIRECT, "direct messages", direct=True)
        if channel not in self.chat.channels:
            raise Refused("There is no such channel")
        return ChannelInfo(channel, f"#{self.chat.channels[channel]}")

    @_can_fail
    def fetch(self, attachment, most_bytes):
        if attachment.size > most_bytes:
            raise Refused("the file is too large")
        return self.chat.files[attachment.source]

    @_can_fail
    def thread_before(self, place, message_id):
        earlier = [written for written in self.chat.messages.values() if int(written.id) < int(message_id)]
        in_thread = [written.message for written in earlier if place.thread in (written.id, written.thread)]
        return [excerpt_of(message) for message in in_thread]

    @_can_fail
    def excerpt(self, place, message_id):
        if not (entry := self._entry(message_id)):
            raise Refused("the message was deleted")
        return excerpt_of(entry.message) if isinstance(entry, Written) else Excerpt(entry.id, "relay", entry.text)

    def _entry(self, entry_id):
        return self.chat.messages.get(entry_id) or next((post for post in self.chat.posts if post.id == entry_id), None)


def _parse_id(written):
    return f"chat:{written}" if re.fullmatch(r"[a-z]\w*", written) else None


def _parse_link(written):
    link = _LINK.fullmatch(written)
    return (f"chat:{link[1]}", link[2]) if link else None


class _Settings(BaseModel):
    pass


def adapter_for(chat):
    notation = Notation(
        split=lambda text: [Part(chunk) for chunk in markdown.split(text, MAX_POST_CHARS, 1000)],
        parse_person=_parse_id,
        parse_channel=_parse_id,
        parse_link=_parse_link,
        person_help="Write it as chat:name.",
        most_upload_bytes=2**30,
        seconds_between_edits=0.01,
    )
    return PlatformAdapter(
        settings=_Settings,
        secrets=(TOKEN_NAME,),
        set_up=f"Set {TOKEN_NAME}.",
        create=lambda settings, secrets: MemoryPlatform(chat),
        notation=notation,
    )
