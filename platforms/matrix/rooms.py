"""Finds, joins and makes rooms. A direct room is one that the bot has listed as such, and that has no third member."""

import asyncio
import json

from platforms.base import ChannelInfo, Refused
from platforms.http import Json
from platforms.matrix import ids
from platforms.matrix.api import Api, MatrixRefused

ENCRYPTED = (
    "That room is encrypted, so the bot cannot read it, and encryption cannot be turned off. "
    "Make a room without encryption and invite the bot, or give your own id to have the bot make one"
)
_DESCRIBING = ["m.room.name", "m.room.canonical_alias", "m.room.encryption"]
_NOTHING: Json = {"types": []}
_OVERVIEW = {
    "presence": _NOTHING,
    "account_data": _NOTHING,
    "room": {"state": {"types": _DESCRIBING}, "timeline": _NOTHING, "ephemeral": _NOTHING, "account_data": _NOTHING},
}


def _state_in(room: Json) -> list[Json]:
    """Return the state events that a sync has for a room. In an invitation, another server chose their shape."""
    events = (room.get("invite_state") or room.get("state") or {}).get("events", [])
    return [each for each in events if isinstance(each, dict) and isinstance(each.get("content"), dict)]


def inviter_of(invitation: Json, bot: str) -> Json:
    """Return the event that has invited the bot. The server puts it after those that the inviter's server chose."""
    events = _state_in(invitation) if "invite_state" in invitation else []
    own = [each for each in events if (each.get("type"), each.get("state_key")) == ("m.room.member", bot)]
    return own[-1] if own else {"sender": "", "content": {}}


def _name_from(room: str, name: Json, alias: Json) -> str:
    return str(alias.get("alias") or f"#{name.get('name') or room}")


class Rooms:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._direct: dict[str, list[str]] | None = None  # The account's `m.direct`: each person's rooms.
        self._members: dict[str, set[str]] = {}
        self._changing = asyncio.Lock()

    def forget_direct_rooms(self) -> None:
        self._direct = None

    def forget_members(self, room: str) -> None:
        self._members.pop(room, None)

    async def is_direct(self, room: str) -> bool:
        for person, rooms in (await self._direct_rooms()).items():
            if room in rooms:
                return await self._members_of(room) == {person, await self._api.bot()}
        return False

    async def is_encrypted(self, room: str) -> bool:
        return bool(await self._api.state(room, "m.room.encryption"))

    async def direct_with(self, person: str) -> str:
        """Return the room that only this person and the bot can read. Make one, and invite them, if there is none."""
        async with self._changing:
            for room in (await self._direct_rooms()).get(person, []):
                if await self.is_direct(room) and not await self.is_encrypted(room):
                    return room
            room = await self._make_room_for(person)
            await self._list_as_direct(person, room)
            return room

    async def accept(self, room: str, invitation: Json) -> None:
        await self._api.call("POST", "join/{}", room, json={})
        if invitation["content"].get("is_direct"):
            async with self._changing:
                await self._list_as_direct(invitation["sender"], room)

    async def name(self, room: str) -> str:
        name, alias = [await self._api.state(room, kind) for kind in ("m.room.name", "m.room.canonical_alias")]
        return _name_from(room, name, alias)

    async def usable(self) -> list[ChannelInfo]:
        """Return the unencrypted rooms that the bot is in or is invited to, apart from direct ones."""
        query = {"filter": json.dumps(_OVERVIEW), "set_presence": "offline"}
        rooms = (await self._api.call("GET", "sync", query=query)).get("rooms", {})
        found = []
        for room, data in (rooms.get("join", {}) | rooms.get("invite", {})).items():
            name, alias, encryption = [_content_in(_state_in(data), kind) for kind in _DESCRIBING]
            inviter = inviter_of(data, await self._api.bot())["sender"]
            if not (encryption or await self.is_direct(room)):
                shown = _name_from(room, name, alias) + (f" (invited by {inviter})" if inviter else "")
                found.append(ChannelInfo(ids.qualify(room), shown))
        return found

    async def find(self, written: str) -> ChannelInfo:
        """Find a room by its id, alias, link or name, and join it. A person's id stands for their direct room."""
        written = written if ids.parse_channel(written) else ids.without_link(written)
        person = ids.parse_person(written)
        room = await self.direct_with(ids.local(person)) if person else await self._joined(written)
        if await self.is_encrypted(room):
            raise Refused(ENCRYPTED)
        if await self.is_direct(room):
            return ChannelInfo(ids.qualify(room), "direct messages", direct=True)
        return ChannelInfo(ids.qualify(room), await self.name(room), await self._warning(room))

    async def _joined(self, written: str) -> str:
        bot = await self._api.bot()
        channel = ids.parse_channel(written)
        wanted = ids.local(channel) if channel else await self._named(written)
        if channel and (await self._api.state(wanted, "m.room.member", bot)).get("membership") == "join":
            return wanted
        try:
            if wanted.startswith("#"):
                room = (await self._api.call("GET", "directory/room/{}", wanted))["room_id"]
                if (await self._api.state(room, "m.room.member", bot)).get("membership") == "join":
                    return str(room)
            return str((await self._api.call("POST", "join/{}", wanted, json={}))["room_id"])
        except MatrixRefused as refusal:
            raise Refused(f"{refusal}. Check the room's address, and invite {bot} to the room") from None

    async def _named(self, written: str) -> str:
        """Return the alias or the id of a room. A name counts only for a room that the bot is in."""
        if written.startswith("#") and ":" in written:
            return written
        wanted = f"#{written.removeprefix('#')}".casefold()
        found = []
        for room in (await self._api.call("GET", "joined_rooms"))["joined_rooms"]:
            name = (await self._api.state(room, "m.room.name")).get("name")
            if wanted in (f"#{name}".casefold(), (await self.name(room)).partition(":")[0].casefold()):
                found.append(room)
        if len(found) != 1:
            raise Refused(
                f"The bot is in {'several rooms' if found else 'no room'} by that name. "
                f"Invite {await self._api.bot()}, and give the room's address, such as matrix:#dev:example.org"
            )
        return str(found[0])

    async def _warning(self, room: str) -> str:
        if replacement := (await self._api.state(room, "m.room.tombstone")).get("replacement_room"):
            return f"This room has been upgraded. Invite the bot to the new one, and attach matrix:{replacement}."
        levels = await self._api.state(room, "m.room.power_levels")
        own = levels.get("users", {}).get(await self._api.bot(), levels.get("users_default", 0))
        needed = levels.get("events", {}).get("m.room.message", levels.get("events_default", 0))
        return (
            f"The bot may not post in this room. Raise its power level to {needed}." if int(own) < int(needed) else ""
        )

    async def _direct_rooms(self) -> dict[str, list[str]]:
        if self._direct is None:
            self._direct = await self._api.get_if_there("user/{}/account_data/m.direct", await self._api.bot()) or {}
        return self._direct

    async def _list_as_direct(self, person: str, room: str) -> None:
        self.forget_direct_rooms()  # A command beside the service may have changed the list.
        direct = await self._direct_rooms()
        direct = direct | {person: list(dict.fromkeys([*direct.get(person, []), room]))}
        await self._api.call("PUT", "user/{}/account_data/m.direct", await self._api.bot(), json=direct)
        self._direct = direct

    async def _members_of(self, room: str) -> set[str]:
        """Return everyone who is in the room or is invited to it."""
        if room not in self._members:
            events = (await self._api.get_if_there("rooms/{}/members", room) or {}).get("chunk", [])
            present = [each for each in events if each["content"].get("membership") in ("join", "invite")]
            self._members[room] = {each["state_key"] for each in present}
        return self._members[room]

    async def _make_room_for(self, person: str) -> str:
        if person == await self._api.bot():
            raise Refused("That is the bot's own account. The bot needs an account apart from yours")
        try:
            await self._api.call("GET", "profile/{}", person)
        except MatrixRefused as refusal:
            if refusal.status == 404:  # A server that keeps profiles private answers 403.
                raise Refused(f"There is no account {person}. Check its spelling and its server") from None
        room = {
            "name": "Agent Relay",
            "preset": "private_chat",
            "is_direct": True,
            "invite": [person],
            "power_level_content_override": {"invite": 100},  # What is said here is for one person.
        }
        await self._api.budget.take()
        room_id = str((await self._api.call("POST", "createRoom", json=room))["room_id"])
        if await self.is_encrypted(room_id):
            await self._api.call("POST", "rooms/{}/leave", room_id, json={})
            raise Refused("The homeserver encrypts every private room, and the bot cannot read those. Use another")
        return room_id


def _content_in(events: list[Json], kind: str) -> Json:
    return next((each["content"] for each in events if each.get("type") == kind), {})
