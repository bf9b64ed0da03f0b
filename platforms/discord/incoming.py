"""Turns Discord's message objects into the text that a person typed."""

import asyncio
import re
from dataclasses import replace
from datetime import datetime

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from platforms.base import Excerpt, Message, PlatformError, Unreachable
from platforms.discord import ids
from platforms.discord.api import Api, Json
from platforms.discord.channels import Channel, Channels
from platforms.discord.contents import Contents, attachment_of, unreadable_parts
from platforms.discord.mentions import BotMention

_HUMAN_TYPES = (0, 19)  # a message, and a reply
_THREAD_STARTER = 21  # stands in a thread for the message that it hangs on
_PASTE_NAME = "message.txt"
_LONGEST_PASTE_BYTES = 400_000  # The queue would take no longer message.
_PASTE_SECONDS = 5  # The channel's later messages wait for the download.
_MARKUP = re.compile(r"<(?P<sign>@[!&]?|#)(?P<id>\d+)>|<a?(?P<emoji>:\w+:)\d+>|<(?P<command>/[\w -]+):\d+>")
_ROLE = re.compile(r"<@&(\d+)>")


class Decoder:
    """Decodes the pieces of one message, and collects the people and channels that they mention."""

    def __init__(self, roles: dict[str, Json]) -> None:
        self.mentions: dict[str, None] = {}
        self._roles = roles

    def text(self, markup: str) -> str:
        """Turn Discord's markup into plain text, with the hub's form of mentions."""
        return _MARKUP.sub(self._markup, markup)

    def _markup(self, form: re.Match[str]) -> str:
        if not form["sign"]:
            return form["emoji"] or form["command"]
        if form["sign"] == "@&":
            return f"@{self._roles[form['id']]['name']}" if form["id"] in self._roles else form[0]
        self.mentions[ids.qualify(form["id"])] = None
        return form["sign"][0] + ids.qualify(form["id"])


def _not_input(raw: Json) -> str:
    """Return the reason why this message can never be an instruction, or "" if a person wrote it."""
    if raw["author"].get("bot") or raw["author"].get("system") or raw.get("webhook_id") or raw.get("application_id"):
        return "it was posted by a bot, an app or a webhook"
    return "" if raw.get("type", 0) in _HUMAN_TYPES else f"it is a system message (type {raw['type']})"


def is_stand_in(raw: Json) -> bool:
    """Return whether this is only a thread's copy of the message that it hangs on."""
    return raw.get("type") == _THREAD_STARTER


class Reader:
    """Reads messages. That can take calls to Discord, for a role's name or for a long paste that became a file."""

    def __init__(self, api: Api, channels: Channels) -> None:
        self._api = api
        self._channels = channels

    async def message(self, raw: Json, channel: Channel, *, redelivered: bool = False) -> Message:
        """Return the hub's form of a message. `channel` is where it was written, which may be a thread."""
        bare = Message(
            channel=channel.place.channel,
            id=raw["id"],
            author=ids.qualify(raw["author"]["id"]),
            written_at=ids.time_of(raw["id"]),
            thread=None if raw["id"] == channel.id else channel.place.thread,  # a forum post begins its own thread
            direct=channel.is_direct,
            not_input=_not_input(raw),
            redelivered=redelivered,
        )
        try:
            return bare if bare.not_input else await self._with_content(bare, raw, channel)
        except (LookupError, TypeError, ValueError, AttributeError):  # One odd message must not stop a catch-up.
            return replace(bare, not_input="it holds something that the relay could not read")

    def excerpt(self, raw: Json) -> Excerpt:
        """Return a message as context for another."""
        if is_stand_in(raw):
            raw = raw.get("referenced_message") or raw
        author, contents = raw["author"], Contents(self._api.can_download)
        is_app = author.get("bot") or raw.get("webhook_id")
        name = author.get("username", "An app").replace(":", " ") if is_app else ids.qualify(author["id"])
        try:
            contents.add_message(raw)
        except (LookupError, TypeError, ValueError, AttributeError):  # The rest of it is still of use.
            contents.left_out.append("a part that the relay could not read")
        text = Decoder({}).text(contents.text)
        return Excerpt(raw["id"], name, text, tuple(contents.attachments), tuple(dict.fromkeys(contents.left_out)))

    async def _with_content(self, bare: Message, raw: Json, channel: Channel) -> Message:
        markup, bot = (raw.get("content") or "").strip(), await self._api.bot()
        roles = await self._channels.roles(channel.guild, _ROLE.findall(markup))
        # The mention picker offers the role that Discord made for the bot right beside the bot itself.
        own_roles = [role["id"] for role in roles.values() if (role.get("tags") or {}).get("bot_id") == bot]
        mention = BotMention(bot, await self._api.bot_name(), own_roles)
        replied_to = raw.get("referenced_message") or {}
        replied_to_author = (replied_to.get("author") or {}).get("id")
        replies_to_bot = bool(replied_to_author) and await self._api.is_own(replied_to)
        mentions_bot = mention.is_in(markup) or replies_to_bot

        decoder, files = Decoder(roles), raw.get("attachments") or []
        paste = next((file for file in files if file["filename"] == _PASTE_NAME), None)
        try:
            pasted, unreadable = await self._read_paste(paste) if paste else ("", "")
        except (PlatformError, TimeoutError) as error:
            pasted = ""
            unreadable = f"{_PASTE_NAME} could not be fetched ({str(error) or 'too slow'}). Send it again."
            if not markup:  # The bot's mention may be in the file, so the author must hear of this.
                mentions_bot = True
        if mention.opens(pasted):  # The mention was typed before the paste, and went into the file.
            mentions_bot, pasted = True, mention.without_opening(pasted)
        text = "\n\n".join(filter(None, [decoder.text(mention.without_address(markup)).strip(), pasted]))
        forwarded = Contents(self._api.can_download)
        forwarded.add_forwards(raw)
        quoted = decoder.text(forwarded.text)
        replies_to_other = not mentions_bot and replied_to_author not in (None, raw["author"]["id"])
        return replace(
            bare,
            text=text,
            quoted=quoted,
            files=tuple(file["filename"] for file in files if file is not paste),
            attachments=tuple(attachment_of(each, raw) for each in files if each is not paste),
            quoted_attachments=tuple(forwarded.attachments),
            left_out=tuple(dict.fromkeys(unreadable_parts(raw) + forwarded.left_out)),
            replies_to=self.excerpt(replied_to) if replied_to_author and not replies_to_bot else None,
            replies_to_post=replied_to["id"] if replies_to_bot else None,
            mentions=tuple(decoder.mentions),
            mentions_bot=mentions_bot,
            typed_name=await self._api.bot_name() if markup.startswith("@") and mention.opens(markup) else "",
            mentions_others=mention.has_others(markup),
            opens_with_other=mention.opens_with_other(markup) or replies_to_other,
            unreadable=unreadable,
            edited_at=datetime.fromisoformat(raw["edited_timestamp"]).timestamp() if raw.get("edited_timestamp") else 0,
        )

    async def _read_paste(self, file: Json) -> tuple[str, str]:
        """Return the text of a pasted file and "", or else "" and the reason why it cannot be used."""
        if file["size"] > _LONGEST_PASTE_BYTES:
            return (
                "",
                f"{_PASTE_NAME} has {file['size']:,} bytes, which is too long. Put it in a file the agent can read.",
            )
        try:
            return (await asyncio.wait_for(self._download(file["url"]), _PASTE_SECONDS)).decode("utf-8-sig"), ""
        except UnicodeDecodeError:
            return "", f"{_PASTE_NAME} is not UTF-8 text. Save it as UTF-8, or paste the text."

    @retry(
        retry=retry_if_exception_type(Unreachable),
        wait=wait_random_exponential(multiplier=0.5),
        stop=stop_after_attempt(3),
        reraise=True,
    )
    async def _download(self, url: str) -> bytes:
        return await self._api.download(url, _LONGEST_PASTE_BYTES)
