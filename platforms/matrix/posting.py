"""Sends, finds and edits the bot's posts, and puts reactions on messages. Every one of those is an event."""

import asyncio
import logging
import mimetypes
import secrets

from platforms.base import Outgoing, PlatformError, Refused, ThreadGone, Upload
from platforms.http import Json
from platforms.matrix import events, history, ids, outgoing
from platforms.matrix.api import Api, MatrixRefused

log = logging.getLogger(__name__)

_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_OF_A_FILE = ("msgtype", "url", "filename", "info")
_MARGIN_SECONDS = 120  # A search begins this long before the post was made.
_OFFER_SECONDS = 90  # Reactions that cannot be offered in this time are left to the person to pick.


class Poster:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._offering: dict[str, asyncio.Task[None]] = {}  # By the id of the post.

    async def post(self, post: Outgoing) -> str:
        room = ids.local(post.place.channel)
        file = Upload("answer.md", post.part.text.encode()) if post.part.as_file else post.upload
        content = outgoing.content(post, "The whole text is in this file." if post.part.as_file else post.part.text)
        if file:  # A repeated upload only leaves an unused file.
            content |= await self._uploaded(file)
        try:
            event_id = await self._send(post, room, outgoing.key_of(post), content | outgoing.in_thread(post))
        except MatrixRefused as refusal:
            if post.place.thread and refusal.status == 400:
                raise ThreadGone(str(refusal)) from None
            raise
        self._offer_reactions(room, event_id, post)
        return event_id

    async def find(self, post: Outgoing) -> str | None:
        room, since = ids.local(post.place.channel), post.created_at - _MARGIN_SECONDS
        try:
            if post.place.thread:
                found = await history.replies_since(self._api, room, post.place.thread, since)
            else:
                found = await history.messages_since(self._api, room, since)
        except MatrixRefused:  # Sending again is still safe for a day, and says what is wrong.
            return None
        bot, key = await self._api.bot(), outgoing.key_of(post)
        for event in found:
            if event["sender"] == bot and event["content"].get(outgoing.FIELD, {}).get("key") == key:
                self._offer_reactions(room, event["event_id"], post)
                return str(event["event_id"])
        return None

    async def edit(self, event_id: str, post: Outgoing) -> None:
        room = ids.local(post.place.channel)
        if not post.buttons and (offering := self._offering.get(event_id)):
            offering.cancel()
        original = await self._api.event(room, event_id)
        if not original or events.is_deleted(original):
            raise Refused("the post was deleted")
        before = original["content"]
        if "url" in before:
            content = outgoing.content(post, "") | {name: before[name] for name in _OF_A_FILE}
        else:
            content = outgoing.content(post, post.part.text) | {"msgtype": before["msgtype"]}
        edit = {
            "msgtype": "m.notice",
            "body": f"* {content['body'][:300]}",  # Only a client that cannot apply edits shows this.
            "m.mentions": {},
            "m.new_content": content,
            "m.relates_to": {"rel_type": "m.replace", "event_id": event_id},
        }
        await self._send(post, room, secrets.token_hex(16), edit)

    async def react(self, room: str, event_id: str, key: str) -> None:
        """Add a reaction, once that takes nothing from answers."""
        await self._api.budget.wait_for_spare()
        content = {"m.relates_to": {"rel_type": "m.annotation", "event_id": event_id, "key": key}}
        try:
            await self._api.send("rooms/{}/send/m.reaction/{}", room, secrets.token_hex(16), content=content)
        except MatrixRefused as refusal:
            if refusal.code != "M_DUPLICATE_ANNOTATION":
                raise

    async def take_back(self, room: str, event_id: str, key: str) -> None:
        """Remove one of the bot's reactions, if it is there."""
        for reaction in await history.reactions_to(self._api, room, event_id):
            if reaction["sender"] == await self._api.bot() and events.relation_of(reaction).get("key") == key:
                await self._api.budget.wait_for_spare()
                await self._api.send(
                    "rooms/{}/redact/{}/{}", room, reaction["event_id"], secrets.token_hex(16), content={}
                )

    async def close(self) -> None:
        tasks = list(self._offering.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _send(self, post: Outgoing, room: str, transaction: str, content: Json) -> str:
        if post.is_progress:
            self._api.budget.take_spare()
        else:
            await self._api.budget.take()
        return await self._api.send("rooms/{}/send/m.room.message/{}", room, transaction, content=content)

    async def _uploaded(self, file: Upload) -> Json:
        kind = mimetypes.guess_type(file.name)[0] or "application/octet-stream"
        return {
            "msgtype": "m.image" if kind in _IMAGES else "m.file",
            "url": await self._api.upload(file, kind),
            "filename": file.name,
            "info": {"mimetype": kind, "size": len(file.data)},
        }

    def _offer_reactions(self, room: str, event_id: str, post: Outgoing) -> None:
        """Put a reaction under the post for each of its buttons, so that one tap picks it."""
        count = len(outgoing.with_reactions(post))
        if count and event_id not in self._offering:
            self._offering[event_id] = task = asyncio.create_task(self._offer(room, event_id, count))
            task.add_done_callback(lambda _: self._offering.pop(event_id))

    async def _offer(self, room: str, event_id: str, count: int) -> None:
        try:
            async with asyncio.timeout(_OFFER_SECONDS):
                for key in outgoing.KEYCAPS[:count]:
                    await self.react(room, event_id, key)
        except (PlatformError, TimeoutError) as error:
            log.info("a post did not get all its reactions: %s", str(error) or "the rate limit left no room")
