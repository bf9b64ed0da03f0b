"""Asks each attached channel in turn for its new messages. The pace comes from the limit on that tool."""

import asyncio
import logging

from platforms.base import Inbox, Link, Records
from platforms.reconnecting import keep_connecting
from platforms.tintwire import ids, incoming
from platforms.tintwire.api import Api, ToolFailed
from platforms.tintwire.people import People

log = logging.getLogger(__name__)

_PAGE = 100
_PAUSE_SECONDS = 1
_MOST_CHANNELS_FOR_PAIRING = 10


class Poller:
    def __init__(self, api: Api, people: People, records: Records, bot: str, inbox: Inbox) -> None:
        self._api = api
        self._people = people
        self._records = records
        self._bot = bot
        self._inbox = inbox
        self._cursors: dict[str, str] = {}
        self._refused: set[str] = set()

    async def run(self, link: Link) -> None:
        await keep_connecting("Tintwire", link, self._poll)

    async def _poll(self, greeted: asyncio.Event) -> str:
        visible = [ids.qualify(each["name"]) for each in (await self._api.call("channels.list"))["channels"]]
        for_pairing = visible[:_MOST_CHANNELS_FOR_PAIRING] if self._inbox.is_pairing else []
        await self._people.meet()
        for channel in for_pairing:
            if channel not in self._cursors:  # What is there already cannot be the code.
                page = await self._api.call("messages.list", channel=ids.local(channel), limit=1)
                self._cursors[channel] = page["next_cursor"]
        greeted.set()
        self._inbox.connected()
        log.info("connected to Tintwire")
        while True:
            for channel in for_pairing or await self._inbox.channels():
                await self._read_unless_refused(channel)
            await self._inbox.caught_up()
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _read_unless_refused(self, channel: str) -> None:
        try:
            while await self._read_page(channel):
                pass
            self._refused.discard(channel)
        except ToolFailed as refusal:
            if "cursor is invalid" in refusal.text:
                self._cursors[channel] = ""
            elif channel not in self._refused:
                self._refused.add(channel)
                log.error("%s cannot be read. %s", channel, refusal)

    async def _read_page(self, channel: str) -> bool:
        """Pass on one page, and return whether there is another. Without a cursor, Tintwire sends the newest page."""
        if channel not in self._cursors:
            self._cursors[channel] = await self._records.get(f"cursor {channel}") or ""
        after = self._cursors[channel]
        page = await self._api.call("messages.list", channel=ids.local(channel), after=after, limit=_PAGE)
        for raw in page["messages"]:
            await self._people.note_author_of(raw)
            await self._inbox.message(await incoming.read(raw, self._people, self._bot))
        # An empty channel gives no cursor. A cursor is only a point in time, so an earlier one from elsewhere serves.
        cursor = page["next_cursor"] or await self._people.meet()
        if cursor != after:
            if not self._inbox.is_pairing:
                await self._records.put({f"cursor {channel}": cursor}, for_good=True)
            self._cursors[channel] = cursor
        return bool(page["has_more"])
