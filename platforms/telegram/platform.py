"""Implements the platform contract for Telegram."""

import contextlib
from collections.abc import Sequence
from functools import partial

from platforms.base import (
    Attachment,
    Button,
    ChannelInfo,
    Excerpt,
    Inbox,
    Link,
    Mark,
    Outgoing,
    Place,
    Records,
    Refused,
)
from platforms.http import Json
from platforms.telegram import ids
from platforms.telegram.api import Api, TelegramRefused
from platforms.telegram.chats import Chats
from platforms.telegram.incoming import PAIRING_PREFIX
from platforms.telegram.memory import Memory
from platforms.telegram.polling import Poller
from platforms.telegram.posting import Poster
from platforms.telegram.settings import Settings

# A bot may react only with emoji from a fixed list, which has no check mark.
_REACTIONS = {
    Mark.QUEUED: "🫡",
    Mark.WORKING: "👀",
    Mark.DONE: "👍",
    Mark.FAILED: "👎",
    Mark.STOPPED: "🙈",
    Mark.UNDECIDED: "🤔",
}
_MOST_MARKS_KEPT = 1000
_HAS_WEBHOOK = (
    "Another program has set a webhook for this bot, so the relay gets none of its messages. Make a new bot for the "
    "relay or, if that program is gone, call the Bot API's `deleteWebhook`."
)


class TelegramPlatform:
    """A bot can read no history and look for no post, so this has neither `ReadsHistory` nor `FindsPosts`."""

    command = "/agent"
    backlog_seconds: float = 24 * 3600
    typing_seconds: float = 5

    def __init__(self, settings: Settings, token: str) -> None:
        self.link = Link()
        self._api = Api(settings, token)
        self._memory = Memory()
        self._chats = Chats(self._api, self._memory)
        self._poster = Poster(self._api, self._memory, self._chats, self._follow_move)
        self._inbox: Inbox | None = None
        self._marks: dict[tuple[str, str], Mark] = {}  # The latest messages' marks, by channel and id.

    def use_records(self, records: Records) -> None:
        self._memory.records = records

    async def check(self) -> None:
        await self._api.bot(afresh=True)

    def now(self) -> float | None:
        return self._api.client.clock.now()

    async def listen(self, inbox: Inbox) -> None:
        self._inbox = inbox
        await Poller(self._api, self._memory, self._poster, inbox, self._follow_move).run(self.link)

    async def diagnose(self, *, may_connect: bool) -> dict[str, str]:
        return {"webhook": _HAS_WEBHOOK if (await self._api.call("getWebhookInfo"))["url"] else ""}

    async def channels(self) -> list[ChannelInfo]:
        return await self._chats.known()

    async def invitation(self) -> str:
        bot = (await self._api.bot())["username"]
        return (
            f"The bot is https://t.me/{bot}. To use a group as well, add the bot there as an admin, and once the relay "
            "runs, write /help there. The bot sends you the command that attaches an agent."
        )

    async def pairing_link(self, code: str) -> str:
        return f"https://t.me/{(await self._api.bot())['username']}?start={PAIRING_PREFIX}{code}"

    async def as_typed(self, channel: str, word: str, args: str) -> str:
        """In a group, only a command with the bot's name is sure to reach it."""
        name = "" if ids.is_private(channel) else f"@{(await self._api.bot())['username']}"
        return f"/{word}{name} {args}".rstrip()

    async def post(self, post: Outgoing) -> str:
        return await self._poster.post(post)

    async def edit(self, message_id: str, post: Outgoing) -> None:
        await self._poster.edit(message_id, post)

    async def whisper(self, place: Place, person: str, text: str) -> None:
        await self._poster.whisper(place, person, text)

    async def offer(self, place: Place, person: str, text: str, buttons: Sequence[Button]) -> None:
        await self._poster.whisper(place, person, text, buttons)

    async def mark(self, place: Place, message_id: str, mark: Mark, *, on: bool) -> None:
        """Set the bot's one reaction. A new mark has replaced the old one, so removing that takes no call."""
        key, chat = (place.channel, message_id), ids.chat_of(place.channel)
        number = ids.number_of(place.channel, message_id)
        if not number or on == (self._marks.get(key) is mark):
            return
        await self._poster.budget_of(chat).wait_for_spare()
        reaction = [{"type": "emoji", "emoji": _REACTIONS[mark]}] if on else []
        send = partial(self._api.call, "setMessageReaction", chat_id=chat, message_id=number, reaction=reaction)
        await self._poster.call(chat, send)
        self._marks.pop(key, None)
        if on:
            self._marks[key] = mark
        if len(self._marks) > _MOST_MARKS_KEPT:
            del self._marks[next(iter(self._marks))]

    async def show_typing(self, place: Place) -> None:
        chat, topic = ids.chat_of(place.channel), ids.topic_of(place.channel)
        await self._api.call("sendChatAction", chat_id=chat, message_thread_id=topic, action="typing")

    async def pin(self, place: Place, message_id: str, *, on: bool) -> None:
        where: Json = {"chat_id": ids.chat_of(place.channel), "message_id": ids.number_of(place.channel, message_id)}
        if not on:
            if where["message_id"]:  # Without one, Telegram would unpin the newest pinned message.
                with contextlib.suppress(TelegramRefused):
                    await self._api.call("unpinChatMessage", **where)
            return
        try:
            await self._api.call("pinChatMessage", disable_notification=True, **where)
        except TelegramRefused as refusal:
            raise Refused(f"{refusal}. Make the bot an admin with the right to pin messages") from None

    async def address_of(self, place: Place, message_id: str) -> str:
        number = ids.number_of(place.channel, message_id)
        if not (address := number and ids.link_to(place.channel, number)):
            raise Refused("only the messages of a supergroup have links")
        return address

    async def fetch(self, attachment: Attachment, most_bytes: int) -> bytes:
        return await self._api.download(attachment.source, most_bytes)

    async def thread_before(self, place: Place, message_id: str) -> list[Excerpt]:
        """Return nothing more. A reply brings the one message that it answers, and a bot can read no other."""
        return []

    async def name(self, person_or_channel: str) -> str:
        return await self._chats.name(person_or_channel)

    async def find_channel(self, written: str) -> ChannelInfo:
        return await self._chats.find(written)

    async def close(self) -> None:
        await self._api.client.close()

    async def _follow_move(self, old: str, new: str) -> None:
        await self._memory.note_move(old, new)
        await self._memory.note_title(old, None)
        if self._inbox:
            await self._inbox.channel_moved(old, new)
