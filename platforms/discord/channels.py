"""Caches Discord's channels and roles. The gateway fills the cache, and the API supplies whatever is missing."""

import asyncio
import difflib
from collections import defaultdict
from dataclasses import dataclass

from platforms.base import Place, Refused
from platforms.discord import ids
from platforms.discord.api import Api, Json

DIRECT = 1
_CATEGORY = 4
_PRIVATE_THREAD = 12
_THREADS = (10, 11, 12)
_FORUMS = (15, 16)
_WITH_THREADS = (0, 5, 15, 16)
_GUILDS_A_PAGE = 200


@dataclass(frozen=True, slots=True)
class Channel:
    """A Discord channel. A thread is a channel too, with a parent."""

    id: str
    type: int
    name: str = ""
    guild: str | None = None
    parent: str | None = None

    @property
    def is_direct(self) -> bool:
        return self.type == DIRECT

    @property
    def is_thread(self) -> bool:
        return self.type in _THREADS

    @property
    def is_forum(self) -> bool:
        return self.type in _FORUMS

    @property
    def has_threads(self) -> bool:
        return self.type in _WITH_THREADS

    @property
    def place(self) -> Place:
        """The hub's name for this channel, or for this thread within its parent."""
        if not (self.is_thread and self.parent):
            return Place(ids.qualify(self.id))
        return Place(ids.qualify(self.parent), ids.thread_key(self.id, private=self.type == _PRIVATE_THREAD))


class Channels:
    """The cache of channels and roles."""

    def __init__(self, api: Api) -> None:
        self.known: dict[str, Channel] = {}
        self._api = api
        self._roles: dict[str, Json] = {}
        self._fetching: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def note(self, raw: Json, guild: str | None = None) -> Channel:
        """Store a channel from Discord's description of it, and return it."""
        channel = Channel(
            raw["id"], raw["type"], raw.get("name") or "", raw.get("guild_id") or guild, raw.get("parent_id")
        )
        self.known[channel.id] = channel
        return channel

    def note_guild(self, guild: Json) -> None:
        """Store all of a server's channels, threads and roles."""
        for raw in (*guild.get("channels", ()), *guild.get("threads", ())):
            self.note(raw, guild.get("guild_id") or guild["id"])
        self._roles |= {role["id"]: role for role in guild.get("roles", ())}

    async def get(self, channel_id: str) -> Channel:
        """Return a channel from the cache, or fetch it."""
        if channel_id not in self.known or channel_id in self._fetching:
            async with self._fetching[channel_id]:  # The lock is a queue, so a channel's events keep their order.
                if channel_id not in self.known:
                    await self.fetch(channel_id)
            self._fetching.pop(channel_id, None)
        return self.known[channel_id]

    async def fetch(self, channel_id: str) -> Json:
        """Ask Discord for a channel, store it, and return Discord's description of it."""
        raw: Json = await self._api.call("GET", "/channels/{channel_id}", channel_id=channel_id)
        self.note(raw)
        return raw

    async def direct_with(self, user_id: str) -> Channel:
        """Return the bot's direct conversation with a person."""
        return self.note(await self._api.call("POST", "/users/@me/channels", {"recipient_id": user_id}))

    async def roles(self, guild: str | None, wanted: list[str]) -> dict[str, Json]:
        """Return those of the wanted roles that exist in the server, by id."""
        if guild and not self._roles.keys() >= set(wanted):
            listed = await self._api.call("GET", "/guilds/{guild_id}/roles", guild_id=guild)
            self._roles |= {role["id"]: role for role in listed}
        return {role: self._roles[role] for role in wanted if role in self._roles}

    async def guilds(self) -> list[Json]:
        """Return the bot's servers."""
        guilds: list[Json] = []
        while True:
            after = {"after": guilds[-1]["id"]} if guilds else None
            page = await self._api.call("GET", "/users/@me/guilds", query=after)
            guilds += page
            if len(page) < _GUILDS_A_PAGE:
                return guilds

    async def list_all(self) -> list[tuple[str, Channel]]:
        """Return the channels in all of the bot's servers, each with its server's name."""
        channels = []
        for guild in await self.guilds():
            listed = await self._api.call("GET", "/guilds/{guild_id}/channels", guild_id=guild["id"])
            channels += [(guild["name"], self.note(raw, guild["id"])) for raw in listed if raw["type"] != _CATEGORY]
        return channels

    async def named(self, name: str) -> Channel:
        """Return the only channel with this name. Raise `Refused` if there is none, or several."""
        channels = await self.list_all()
        matches = [(guild, channel) for guild, channel in channels if channel.name.lower() == name]
        if len(matches) == 1:
            return matches[0][1]
        if matches:
            choices = ", ".join(f"{ids.qualify(channel.id)} in {guild}" for guild, channel in matches)
            raise Refused(f"Several channels are named #{name}. Give one of these ids: {choices}")
        similar = difflib.get_close_matches(name, [channel.name for _, channel in channels], 1)
        hint = f" (but there is #{similar[0]})" if similar else ""
        raise Refused(
            f"Discord shows the bot no channel named #{name}{hint}. "
            "If it exists, allow the bot View Channel there, under Edit Channel > Permissions"
        )
