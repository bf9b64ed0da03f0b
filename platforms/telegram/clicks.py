"""Passes clicks on inline buttons to the hub, and shows their answers."""

import asyncio
import logging
from dataclasses import replace

from platforms.base import Inbox, Invocation, Place, PlatformError, Reply
from platforms.http import Json
from platforms.telegram import ids
from platforms.telegram.api import Api
from platforms.telegram.entities import RichText
from platforms.telegram.memory import Memory
from platforms.telegram.posting import Poster
from platforms.telegram.splitting import units_in

log = logging.getLogger(__name__)

_MOST_SHOWN_UNITS = 200
_UNKNOWN = Reply("That button is out of date, so nothing was done. /help lists the controls that you can type.")


def _cut(text: str) -> str:
    """Return as much of a text as can be shown over the chat."""
    if units_in(text) <= _MOST_SHOWN_UNITS:
        return text
    return text.encode("utf-16-le", errors="replace")[: 2 * (_MOST_SHOWN_UNITS - 1)].decode("utf-16-le", "ignore") + "…"


class Clicks:
    def __init__(self, api: Api, memory: Memory, poster: Poster, inbox: Inbox) -> None:
        self._api = api
        self._memory = memory
        self._poster = poster
        self._inbox = inbox
        self._answering: set[asyncio.Task[None]] = set()

    async def take(self, click: Json, *, missed: bool) -> None:
        """Have the hub store a click. Its answer is shown afterwards, so that no other update waits for that."""
        person = ids.person(click["from"]["id"])
        chat = click["message"]["chat"]["id"] if "message" in click else 0
        place, reply = Place(person), _UNKNOWN
        if found := await self._memory.button(chat, click.get("data", "")):
            place, button = found
            invocation = Invocation(
                key=f"click-{click['id']}",
                place=place,
                author=person,
                text=button.control,
                token=button.token,
                missed=missed,
                direct=ids.is_private(place.channel),
            )
            reply = await self._inbox.respond(invocation)
        # A stranger must not make the bot post in a group. They may well click in a private notice, though.
        may_post = await self._inbox.has_a_role(person)
        if not may_post:
            reply, may_post = replace(reply, buttons=()), chat == ids.chat_of(person)
        task = asyncio.create_task(self._answer(click["id"], place, person, reply, may_post=may_post))
        self._answering.add(task)
        task.add_done_callback(self._answering.discard)

    async def close(self) -> None:
        for task in self._answering:
            task.cancel()
        await asyncio.gather(*self._answering, return_exceptions=True)

    async def _answer(self, click_id: str, place: Place, person: str, reply: Reply, *, may_post: bool) -> None:
        """Show a short answer over the chat, and send any other as a private notice.

        Even a needless answer is shown, since a click on a repeated post changes only the other copy.
        """
        text = RichText()
        text.add_markdown(await self._poster.with_names(reply.text))
        shown = text.text if may_post else _cut(text.text)
        is_short = units_in(shown) <= _MOST_SHOWN_UNITS and not reply.buttons
        try:
            await self._api.call(
                "answerCallbackQuery",
                callback_query_id=click_id,
                text=shown if is_short else None,
                show_alert=is_short and not reply.has_worked,
            )
        except PlatformError:  # Telegram waits only seconds for it.
            is_short = False
        if is_short or reply.is_needless or not (reply.text and may_post):
            return
        try:
            await self._poster.whisper(place, person, reply.text, reply.buttons)
        except Exception as error:  # Nothing awaits this task.
            log.warning("the answer to a click was dropped: %s", error)
