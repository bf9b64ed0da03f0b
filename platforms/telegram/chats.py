"""Looks up chats and people. The Bot API can list neither, so the groups that the bot has seen are remembered."""

from platforms.base import ChannelInfo, Refused
from platforms.http import Json
from platforms.telegram import ids
from platforms.telegram.api import Api, TelegramRefused
from platforms.telegram.memory import Memory

_DEAF = (
    "In this group the bot gets only commands and replies to its posts, and no mention. "
    "Make it an admin of the group. It needs none of an admin's rights."
)
_HOW_TO_NAME = "Give a link to a message in it, or write /help there and copy the command that the bot answers with"


def title_in(message: Json) -> str | None:
    """Return the title of a message's group and topic, or None if the message does not show it."""
    title = message["chat"].get("title")
    if not (title and message.get("is_topic_message")):
        return title and str(title)
    topic = message.get("forum_topic_created") or message.get("reply_to_message", {}).get("forum_topic_created")
    return f"{title} / {topic['name']}" if topic else None


class Chats:
    def __init__(self, api: Api, memory: Memory) -> None:
        self._api = api
        self._memory = memory

    async def name(self, person_or_channel: str) -> str:
        chat = await self._api.call("getChat", chat_id=ids.chat_of(person_or_channel))
        return str(chat.get("title") or " ".join(filter(None, [chat.get("first_name"), chat.get("last_name")])))

    async def known(self) -> list[ChannelInfo]:
        return [ChannelInfo(channel, f"#{title}") for channel, title in (await self._memory.titles()).items()]

    async def find(self, written: str) -> ChannelInfo:
        """Find a chat or a topic by its id, its link, its public @name or its title."""
        channel = ids.parse_channel(written) or (None if written.startswith("@") else await self._titled(written))
        chat = await self._describe(ids.chat_of(channel) if channel else written)
        topic = ids.topic_of(channel) if channel else None
        if chat["type"] == "private":
            return ChannelInfo(ids.channel(chat["id"], topic), "direct messages", direct=True)
        if chat["type"] == "channel":
            raise Refused("That is a broadcast channel, whose posts have no author. Use a group")
        channel = ids.channel(chat["id"], topic if chat.get("is_forum") else None)
        title = chat["title"]
        if ids.topic_of(channel):
            title = (await self._memory.titles()).get(channel, f"{title} / {topic}")
        return ChannelInfo(channel, f"#{title}", await self._warning(chat["id"]))

    async def _titled(self, written: str) -> str:
        wanted = written.removeprefix("#").casefold()
        found = [channel for channel, title in (await self._memory.titles()).items() if title.casefold() == wanted]
        if len(found) != 1:
            raise Refused(f"The bot knows {'several groups' if found else 'no group'} by that name. {_HOW_TO_NAME}")
        return found[0]

    async def _describe(self, chat: int | str) -> Json:
        try:
            described: Json = await self._api.call("getChat", chat_id=chat)
        except TelegramRefused as refusal:
            if refusal.moved_to:
                return await self._describe(refusal.moved_to)
            bot = (await self._api.bot())["username"]
            raise Refused(
                f"{refusal}. A person must first open https://t.me/{bot} and press Start, and goes by their number. "
                f"A group must have the bot as a member. {_HOW_TO_NAME}"
            ) from None
        return described

    async def _warning(self, chat: int) -> str:
        bot = await self._api.bot(afresh=True)
        member = await self._api.call("getChatMember", chat_id=chat, user_id=bot["id"])
        if member["status"] in ("left", "kicked"):
            return f"The bot is not in this group. Add @{bot['username']} to it."
        return "" if member["status"] == "administrator" or bot.get("can_read_all_group_messages") else _DEAF
