"""Sends and edits the bot's messages, within the limits of each chat."""

import contextlib
import logging
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from platforms.base import Button, Outgoing, Part, Place, PlatformError, RateLimited, Refused, Upload
from platforms.http import Json
from platforms.pacing import Budget
from platforms.telegram import ids, memory, splitting
from platforms.telegram.api import Api, TelegramRefused
from platforms.telegram.chats import Chats
from platforms.telegram.entities import RichText

log = logging.getLogger(__name__)

_CAPTION_UNITS = 1024
_WIDEST_HALF_BUTTON = 18
_NO_PREVIEW = {"is_disabled": True}  # Telegram would fetch the links that the agent has written.
_MENTION = re.compile(r"@(telegram:\d+)")


def _new_budget(chat: int) -> Budget:
    """Allow about a call a second in a private chat, and at most 20 in any minute in a group."""
    return Budget(rate=1, burst=5, reserve=2) if chat > 0 else Budget(rate=13 / 60, burst=7, reserve=3)


def _keyboard(place: Place, buttons: Sequence[Button]) -> Json:
    keys = [{"text": each.label, "callback_data": memory.data_of(place, each)} for each in buttons]
    in_a_row = 2 if all(len(each.label) <= _WIDEST_HALF_BUTTON for each in buttons) else 1
    return {"inline_keyboard": [keys[at : at + in_a_row] for at in range(0, len(keys), in_a_row)]}


class Poster:
    def __init__(
        self, api: Api, remembered: memory.Memory, chats: Chats, on_move: Callable[[str, str], Awaitable[None]]
    ) -> None:
        self.budget_of = cache(_new_budget)
        self._api = api
        self._memory = remembered
        self._chats = chats
        self._on_move = on_move

    async def post(self, post: Outgoing) -> str:
        try:
            return await self._post(post, post.place)
        except TelegramRefused as refusal:
            if not refusal.moved_to:
                raise
            moved = Place(ids.channel(refusal.moved_to), post.place.thread)
        await self._on_move(post.place.channel, moved.channel)
        return await self._post(replace(post, place=moved), moved)

    async def edit(self, message_id: str, post: Outgoing) -> None:
        chat, number = ids.chat_of(post.place.channel), ids.number_of(post.place.channel, message_id)
        if not number:
            raise Refused("the message stayed behind when the group became a supergroup")
        await self._wait_for_turn(post)
        await self._memory.note_before_posting(post.place, "", post.place, post.buttons)
        text = await self._render(post, post.part.text)
        where: Json = {"chat_id": chat, "message_id": number, "reply_markup": _keyboard(post.place, post.buttons)}
        try:
            if text.units > splitting.MOST_UNITS or not await self._edit_text(text, where):
                await self.call(chat, partial(self._api.call, "editMessageReplyMarkup", **where))
        except TelegramRefused as refusal:
            if "not modified" not in refusal.description:
                raise

    async def whisper(self, place: Place, person: str, text: str, buttons: Sequence[Button] = ()) -> None:
        """Write in the person's private chat. A bot may do that only once they have opened it."""
        is_there = ids.chat_of(place.channel) == ids.chat_of(person)
        text = await self.with_names(text)
        if not is_there:
            with contextlib.suppress(PlatformError):
                chat = _escaped(await self._chats.name(place.channel))
                where = f"\n\nA command acts where you write it, so write it in {chat}." if "`/" in text else ""
                text = f"In {chat}: {text}{where}"
        parts = splitting.split(text)
        notice = Outgoing("", place if is_there else Place(person), "", parts[0], 0)
        try:
            for part in parts:
                await self._post(replace(notice, part=part, buttons=tuple(buttons) if part is parts[-1] else ()), place)
        except TelegramRefused:
            if is_there:
                raise
            bot = (await self._api.bot())["username"]
            pointer = f"My answer is for you alone. Open <https://t.me/{bot}>, press Start, and then try again here."
            await self.post(Outgoing("", place, "relay", Part(pointer), 0, ping=person))

    async def with_names(self, markdown: str) -> str:
        """Put people's names in place of their ids."""
        names = {person: _escaped(await self._name_of(person)) for person in _MENTION.findall(markdown)}
        return _MENTION.sub(lambda mention: names[mention[1]], markdown)

    async def call(self, chat: int, send: Callable[[], Awaitable[Any]]) -> Any:
        """Make a call that counts against the chat's limit, and slow down if Telegram asks for that."""
        try:
            return await send()
        except RateLimited as limited:
            self.budget_of(chat).hold_off(limited.retry_after)
            raise

    async def _wait_for_turn(self, post: Outgoing) -> None:
        budget = self.budget_of(ids.chat_of(post.place.channel))
        if post.is_progress:
            budget.take_spare()
        else:
            await budget.take()

    async def _post(self, post: Outgoing, buttons_act_in: Place) -> str:
        place = post.place
        text, file = await self._text_and_file(post)
        await self._wait_for_turn(post)
        await self._memory.note_before_posting(place, text.text, buttons_act_in, post.buttons)
        replied = (post.answers or await self._memory.latest_in(place)) if place.thread else None
        number = ids.number_of(place.channel, replied)
        fields: Json = {
            "chat_id": ids.chat_of(place.channel),
            "message_thread_id": ids.topic_of(place.channel),
            "reply_parameters": {"message_id": number, "allow_sending_without_reply": True} if number else None,
            "reply_markup": _keyboard(buttons_act_in, post.buttons) if post.buttons else None,
            "disable_notification": post.is_progress or None,
        }

        async def send(entities: list[Json]) -> Any:
            if file:
                return await self._api.upload(
                    "sendDocument", file, caption=text.text, caption_entities=entities, **fields
                )
            return await self._api.call(
                "sendMessage", text=text.text, entities=entities, link_preview_options=_NO_PREVIEW, **fields
            )

        sent = await self._with_entities(ids.chat_of(place.channel), text, send)
        message_id = ids.message(place.channel, sent["message_id"])
        try:
            await self._memory.note_post(place, message_id)
        except Exception as error:  # The post exists, so failing now would double it. Its text still shows its thread.
            log.warning("a post's thread was not stored: %s", error)
        return message_id

    async def _edit_text(self, text: RichText, where: Json) -> bool:
        """Replace a message's text. Return False if the message is a file, which has none."""

        async def send(entities: list[Json]) -> Any:
            return await self._api.call(
                "editMessageText", text=text.text, entities=entities, link_preview_options=_NO_PREVIEW, **where
            )

        try:
            await self._with_entities(where["chat_id"], text, send)
        except TelegramRefused as refusal:
            if "no text in the message" in refusal.description:
                return False
            raise
        return True

    async def _with_entities(self, chat: int, text: RichText, send: Callable[[list[Json]], Awaitable[Any]]) -> Any:
        """Send a text. If Telegram refuses one of its entities, send it as one block of code."""
        try:
            return await self.call(chat, partial(send, text.entities()))
        except TelegramRefused as refusal:
            if not re.search("entit|user not found", refusal.description):
                raise
        await self.budget_of(chat).take()
        return await self.call(chat, partial(send, text.as_one_block()))

    async def _text_and_file(self, post: Outgoing) -> tuple[RichText, Upload | None]:
        text = await self._render(post, "" if post.part.as_file else post.part.text)
        if post.upload and text.units > _CAPTION_UNITS:
            text = await self._render(post, f"{post.part.text[: _CAPTION_UNITS // 3]}… (The rest is cut.)")
        if post.upload or not (post.part.as_file or text.units > splitting.MOST_UNITS):
            return text, post.upload
        caption = await self._render(post, "The whole text is in this file.")
        return caption, Upload("answer.md", post.part.text.encode())

    async def _render(self, post: Outgoing, markdown: str) -> RichText:
        """Return the text under its label. In a private chat every post notifies, so none has a ping."""
        text = RichText()
        text.add(post.label)
        text.mark(0, "italic")
        if post.ping and not ids.is_private(post.place.channel):
            name = await self._name_of(post.ping)
            text.add(" · ")
            text.add(name, "text_mention", user={"id": ids.chat_of(post.ping), "is_bot": False, "first_name": name})
        if text.text and markdown.strip():
            text.add("\n")
        text.add_markdown(markdown)
        return text

    async def _name_of(self, person: str) -> str:
        try:
            return await self._chats.name(person) or person
        except PlatformError:
            return person


def _escaped(name: str) -> str:
    return re.sub(r"([\\`*_\[\]<>~&])", r"\\\1", name)
