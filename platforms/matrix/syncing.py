"""Follows the homeserver's sync. Its token is stored only once the hub has stored all that came before it."""

import asyncio
import contextlib
import json
import logging
import time
from collections import Counter

from platforms.base import (
    Button,
    Inbox,
    Invocation,
    Link,
    NotSent,
    Outgoing,
    Part,
    Place,
    Records,
    Refused,
    Unreachable,
)
from platforms.http import Json
from platforms.matrix import events, history, ids, outgoing, rooms
from platforms.matrix.api import Api, MatrixRefused
from platforms.matrix.incoming import UNREADABLE, Reader
from platforms.matrix.posting import Poster
from platforms.reconnecting import keep_connecting

log = logging.getLogger(__name__)

_KINDS = ["m.room.message", "m.room.redaction", "m.reaction", "m.room.member", "m.room.encrypted", "m.room.encryption"]
_NOTHING: Json = {"types": []}
_POLL_SECONDS = 25
_JOIN_ATTEMPTS = 3
_LATE_SECONDS = 30  # A reaction that is older when it arrives is answered, and not carried out.
_CANNOT_READ = (
    "This room is encrypted, so I cannot read anything here. Encryption cannot be turned off. "
    "Make a room without encryption and invite me, or ask whoever runs the relay to attach an agent to your own id."
)


def _filter(events_a_room: int) -> str:
    room = {
        "timeline": {"types": _KINDS, "limit": events_a_room},
        "state": {"types": ["m.room.member"], "lazy_load_members": True},
        "ephemeral": _NOTHING,
        "account_data": _NOTHING,
    }
    return json.dumps({"presence": _NOTHING, "account_data": {"types": ["m.direct"]}, "room": room})


def _after_joining(timeline: list[Json], bot: str) -> list[Json]:
    """Leave out what was written before the bot joined the room. That is history."""
    for index, event in reversed(list(enumerate(timeline))):
        is_own = (event["type"], event.get("state_key")) == ("m.room.member", bot)
        before = event.get("unsigned", {}).get("prev_content", {})
        if is_own and event["content"].get("membership") == "join" and before.get("membership") != "join":
            return timeline[index:]
    return timeline


class Syncer:
    def __init__(
        self, api: Api, known_rooms: rooms.Rooms, reader: Reader, poster: Poster, records: Records, inbox: Inbox
    ) -> None:
        self._api = api
        self._rooms = known_rooms
        self._reader = reader
        self._poster = poster
        self._records = records
        self._inbox = inbox
        self._since: str | None = None
        self._failed_joins = Counter[str]()  # By room.

    async def run(self, link: Link) -> None:
        await keep_connecting("Matrix", link, self._follow)

    async def _follow(self, greeted: asyncio.Event) -> str:
        bot = await self._api.bot()
        if self._since is None and not self._inbox.is_pairing:
            self._since = await self._records.get(f"since {bot}")
        is_behind = True
        while True:
            since = self._since
            batch = await self._sync(since, 0 if is_behind else _POLL_SECONDS)
            if not greeted.is_set():
                greeted.set()
                self._inbox.connected()
                log.info("connected to Matrix as %s", bot)
            has_news = await self._pass_on(batch, since)
            if (has_news or not since) and not self._inbox.is_pairing:
                await self._records.put({f"since {bot}": batch["next_batch"]}, for_good=True)
            self._since = batch["next_batch"]
            if not has_news:
                is_behind = False
                await self._inbox.caught_up()

    async def _sync(self, since: str | None, seconds: int) -> Json:
        query = {"since": since or None, "timeout": seconds * 1000, "filter": _filter(100 if since else 1)}
        try:
            return await self._api.call("GET", "sync", query=query, seconds=seconds + (20 if seconds else 120))
        except MatrixRefused as refusal:
            if refusal.status == 400:  # The server no longer knows the token. The hub's catch-up reads the history.
                self._since = ""
            raise

    async def _pass_on(self, batch: Json, since: str | None) -> bool:
        """Deal with one answer to a sync, and return whether it had anything from other people."""
        bot = await self._api.bot()
        if batch.get("account_data", {}).get("events"):
            self._rooms.forget_direct_rooms()
        changed = batch.get("rooms", {})
        for room in changed.get("leave", {}):
            self._rooms.forget_members(room)
        for room, invitation in changed.get("invite", {}).items():
            await self._consider(room, rooms.inviter_of(invitation, bot))
        has_news = False
        for room, data in changed.get("join", {}).items():
            timeline = await self._whole_timeline(room, data.get("timeline", {}), since)
            if not since or any(each["type"] == "m.room.member" for each in timeline):
                self._rooms.forget_members(room)
            for event in _after_joining(timeline, bot):
                has_news = has_news or event["sender"] != bot
                try:
                    await self._take(room, event, is_own=event["sender"] == bot)
                except UNREADABLE:  # One odd event must not block the rest.
                    log.exception("an event from Matrix could not be read")
        return has_news

    async def _whole_timeline(self, room: str, timeline: Json, since: str | None) -> list[Json]:
        """Return a room's new events. A first sync has only history, and a limited one has a gap before its events."""
        if not since:
            return []
        gap = []
        if timeline.get("limited") and "prev_batch" in timeline:
            with contextlib.suppress(MatrixRefused):  # The bot has been removed since.
                gap = await history.between(self._api, room, since, timeline["prev_batch"], _KINDS)
        return list({each["event_id"]: each for each in [*gap, *timeline.get("events", [])]}.values())

    async def _consider(self, room: str, invitation: Json) -> None:
        if not await self._inbox.has_a_role(ids.qualify(invitation["sender"])):
            return
        try:
            await self._rooms.accept(room, invitation)
        except MatrixRefused as refusal:
            log.warning("an invitation to %s could not be accepted. %s", room, refusal)
        except NotSent:
            raise
        except Unreachable as error:
            # Raising repeats the whole sync. The room's own server may be down for good, so that has a limit.
            self._failed_joins[room] += 1
            if self._failed_joins[room] < _JOIN_ATTEMPTS:
                raise
            log.warning("an invitation to %s could not be accepted. %s. `relay attach` tries again", room, error)

    async def _take(self, room: str, event: Json, *, is_own: bool) -> None:
        kind = event["type"]
        if kind in ("m.room.encrypted", "m.room.encryption", "m.room.member"):
            if kind != "m.room.member" or is_own:
                await self._tell_if_encrypted(room)
        elif is_own:
            return
        elif kind == "m.room.redaction":
            if deleted := event["content"].get("redacts") or event.get("redacts"):
                await self._inbox.deleted(ids.qualify(room), str(deleted))
        elif kind == "m.reaction":
            await self._take_reaction(room, event)
        elif events.is_deleted(event) or "state_key" in event:
            return
        elif edited := events.related(event, "m.replace"):
            original = await self._api.event(room, edited)
            if original and events.may_edit(event, original):
                await self._inbox.edited(await self._reader.message(room, original, event))
        else:
            await self._inbox.message(await self._reader.message(room, event))

    async def _take_reaction(self, room: str, reaction: Json) -> None:
        """Take a number on one of the bot's posts as a click on that button."""
        key = str(events.relation_of(reaction).get("key")).replace("\N{VARIATION SELECTOR-16}", "")
        keys = [each.replace("\N{VARIATION SELECTOR-16}", "") for each in outgoing.KEYCAPS]
        target = events.related(reaction, "m.annotation")
        post = await self._api.event(room, target) if target and key in keys else None
        if not post or post["sender"] != await self._api.bot():
            return
        # An edit since the reaction may have given its number to another button.
        shown = await history.content_at(self._api, room, post, reaction["origin_server_ts"])
        buttons = shown.get(outgoing.FIELD, {}).get("buttons", [])
        if keys.index(key) >= len(buttons):
            return
        button = Button(**buttons[keys.index(key)])
        invocation = Invocation(
            key=reaction["event_id"],
            place=Place(ids.qualify(room), events.related(post, "m.thread") or post["event_id"]),
            author=ids.qualify(reaction["sender"]),
            text=button.control,
            token=button.token,
            missed=(self._api.client.clock.now() or time.time()) - reaction["origin_server_ts"] / 1000 > _LATE_SECONDS,
            direct=await self._rooms.is_direct(room),
        )
        reply = await self._inbox.respond(invocation)
        if reply.text and not reply.is_needless:  # The room has seen the reaction, and would see the typed control.
            await self._inbox.answer_in_channel(invocation, reply.text)

    async def _tell_if_encrypted(self, room: str) -> None:
        if await self._records.get(f"told {room}") or not await self._rooms.is_encrypted(room):
            return
        with contextlib.suppress(Refused):
            await self._poster.post(Outgoing("encrypted", Place(ids.qualify(room)), "relay", Part(_CANNOT_READ), 0))
        await self._records.put({f"told {room}": "yes"}, for_good=True)
