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

log = logging.getLogger(__name__)

_MOST_SHOWN_UNITS = 200
_UNKNOWN = Reply("That button is out of date, so nothing was done. /help lists the controls that you can type.")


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
        if reply.buttons and not await self._inbox.has_a_role(person):  # A stranger must not make the bot post.
            reply = replace(reply, buttons=())
        task = asyncio.create_task(self._answer(click["id"], place, person, reply))
        self._answering.add(task)
        task.add_done_callback(self._answering.discard)

    async def close(self) -> None:
        for task in self._answering:
            task.cancel()
        await asyncio.gather(*self._answering, return_exceptions=True)

    async def _answer(self, click_id: str, place: Place, person: str, reply: Reply) -> None:
        """Show a short answer over the chat, and send any other as a private notice.

        Even a needless answer is shown, since a click on a repeated post changes only the other copy.
        """
        text = RichText()
        text.add_markdown(await self._poster.with_names(reply.text))
        is_short = text.units <= _MOST_SHOWN_UNITS and not reply.buttons
        try:
            await self._api.call(
                "answerCallbackQuery",
                callback_query_id=click_id,
                text=text.text if is_short else None,
                show_alert=is_short and not reply.has_worked,
            )
        except PlatformError:  # Telegram waits only seconds for it.
            is_short = False
        if is_short or reply.is_needless or not reply.text:
            return
        try:
            await self._poster.whisper(place, person, reply.text, reply.buttons)
        except Exception as error:  # Nothing awaits this task.
            log.warning("the answer to a click was dropped: %s", error)
