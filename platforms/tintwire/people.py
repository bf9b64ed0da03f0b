"""Remembers people's names. No tool looks one up, so they are learned from messages.

Access goes by a person's id. A name is only shown, or turned into an id when someone types it.
"""

import contextlib

from platforms.base import Records, Refused
from platforms.http import Json
from platforms.tintwire import ids
from platforms.tintwire.api import Api

_MOST_CHANNELS_READ = 5


class People:
    records: Records

    def __init__(self, api: Api) -> None:
        self._api = api
        self._noted: dict[str, str] = {}

    async def note_author_of(self, message: Json) -> None:
        user, name = message["author_user_id"], message["author"]
        if self._noted.get(user) != name:
            await self.records.put({f"name {user}": name, f"named {name.lower()}": user}, for_good=True)
            self._noted[user] = name

    async def meet(self) -> str:
        """Learn the names in the newest messages of a few channels, unless that has been done.

        Return the cursor of one of those messages, or "" if there was none.
        """
        if (cursor := await self.records.get("met")) is not None:
            return cursor
        cursor = ""
        for channel in (await self._api.call("channels.list"))["channels"][:_MOST_CHANNELS_READ]:
            with contextlib.suppress(Refused):
                for message in (await self._api.call("messages.list", channel=channel["name"], limit=100))["messages"]:
                    await self.note_author_of(message)
                    cursor = message["cursor"]
        await self.records.put({"met": cursor}, for_good=True)
        return cursor

    async def name(self, person: str) -> str:
        await self.meet()
        if not (name := await self.records.get(f"name {ids.local(person)}")):
            raise Refused("the bot has seen no message from that person")
        return name

    async def named(self, name: str) -> str | None:
        user = await self.records.get(f"named {name.lower()}")
        return ids.qualify(user) if user else None
