"""Polls Telegram for updates. A poll with an offset makes Telegram forget every update before that offset."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from platforms.base import Inbox, Link, PlatformError
from platforms.http import Json
from platforms.reconnecting import keep_connecting
from platforms.telegram import chats, ids
from platforms.telegram.api import Api
from platforms.telegram.clicks import Clicks
from platforms.telegram.incoming import PAIRING_PREFIX, Reader
from platforms.telegram.memory import Memory
from platforms.telegram.posting import Poster

log = logging.getLogger(__name__)

_KINDS = ["message", "edited_message", "callback_query", "my_chat_member"]  # Telegram remembers the last list given.
_PAGE = 100
_POLL_SECONDS = 25
_PAUSE_SECONDS = 1  # A quicker repeat of a poll gets only one update.
_CLICK_SECONDS = 10  # After a longer gap, whoever clicked has seen that fail.
_LONGEST_DESCRIPTION = 256
_START_LINK = f"/start {PAIRING_PREFIX}"


def _album_of(update: Json) -> str | None:
    album: str | None = update.get("message", {}).get("media_group_id")
    return album


class Poller:
    def __init__(
        self, api: Api, memory: Memory, poster: Poster, inbox: Inbox, on_move: Callable[[str, str], Awaitable[None]]
    ) -> None:
        self._api = api
        self._memory = memory
        self._inbox = inbox
        self._on_move = on_move
        self._reader = Reader(api, memory, {each.word for each in inbox.controls})
        self._clicks = Clicks(api, memory, poster, inbox)
        self._has_menu = False
        self._failed_at: float | None = 0  # The polls have failed since this time, or have not begun.
        self._looked_past: int | None = None  # Pairing has seen the updates up to this one.

    async def run(self, link: Link) -> None:
        try:
            await keep_connecting("Telegram", link, self._look if self._inbox.is_pairing else self._poll)
        finally:
            await self._clicks.close()

    async def _poll(self, greeted: asyncio.Event) -> str:
        # With no offset, Telegram sends all that it has. An old offset could discard updates, since after a quiet week
        # their numbers start anew.
        offset, is_behind, asked_at = None, True, time.time()
        try:
            while True:
                asked_at = time.time()
                updates = await self._updates(offset, 0 if is_behind else _POLL_SECONDS)
                if not greeted.is_set():
                    await self._greet(greeted)
                if not updates:
                    offset, is_behind, self._failed_at = None, False, None
                    await self._inbox.caught_up()
                    continue
                updates = await self._with_whole_albums(offset, updates)
                await self._pass_on(updates)
                offset = updates[-1]["update_id"] + 1
        finally:
            if self._failed_at is None:  # After a sleep, the failure is noticed long after it began.
                self._failed_at = min(time.time(), asked_at + _POLL_SECONDS)

    async def _look(self, greeted: asyncio.Event) -> str:
        """Pass on new messages for `relay init`, and leave every update where it is."""
        while True:
            updates = await self._updates(None, 0)
            if len(updates) == _PAGE:
                raise PlatformError(
                    f"The bot has {_PAGE} unread messages, which hide any newer one. "
                    "Run `relay serve` once to read them, or give your id with --admin."
                )
            if self._looked_past is not None:
                await self._pass_on([each for each in updates if each["update_id"] > self._looked_past])
            self._looked_past = max([self._looked_past or 0, *(each["update_id"] for each in updates)])
            if not greeted.is_set():
                await self._greet(greeted)
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _updates(self, offset: int | None, seconds: int) -> list[Json]:
        updates: list[Json] = await self._api.call(
            "getUpdates", seconds=seconds + 15, offset=offset, limit=_PAGE, timeout=seconds, allowed_updates=_KINDS
        )
        return updates

    async def _greet(self, greeted: asyncio.Event) -> None:
        bot = await self._api.bot()
        greeted.set()
        self._inbox.connected()
        log.info("connected to Telegram as @%s", bot["username"])
        if not self._has_menu:
            await self._set_menu()

    async def _set_menu(self) -> None:
        """Show the controls in the menu, the common ones first. A bare `/start` is taken, so `start` is left out."""
        commands = [
            {"command": each.word, "description": each.summary[:_LONGEST_DESCRIPTION]}
            for each in sorted(self._inbox.controls, key=lambda each: each.rare)
            if each.word != "start"
        ]
        try:
            await self._api.call("setMyCommands", seconds=5, commands=commands)
            self._has_menu = True
        except PlatformError as error:
            log.warning("the bot's menu was not set: %s", error)

    async def _with_whole_albums(self, offset: int | None, updates: list[Json]) -> list[Json]:
        """Poll again until no album grows. Nothing marks an album's last part."""
        before: list[int] = []
        while len(updates) < _PAGE and (albums := await self._albums_to_wait_for(updates)) != before:
            before = albums
            await asyncio.sleep(_PAUSE_SECONDS)
            updates = await self._updates(offset, 0) or updates
        if len(updates) < _PAGE or not _album_of(updates[-1]):
            return updates
        # The last album may go on in the next page, so it is left for the next poll.
        return updates[: [_album_of(each) for each in updates].index(_album_of(updates[-1]))] or updates

    async def _albums_to_wait_for(self, updates: list[Json]) -> list[int]:
        """Return the updates that are parts of albums. Anyone can write to a bot, so a stranger's are left out."""
        parts = [each for each in updates if _album_of(each) and "from" in each["message"]]
        senders = {each["message"]["from"]["id"] for each in parts}
        permitted = {each for each in senders if await self._inbox.has_a_role(ids.person(each))}
        return [each["update_id"] for each in parts if each["message"]["from"]["id"] in permitted]

    async def _pass_on(self, updates: list[Json]) -> None:
        for update in updates:
            album = _album_of(update)
            parts = [each for each in updates if _album_of(each) == album] if album else [update]
            if update is not parts[0]:
                continue
            try:
                await self._take(parts)
            except (LookupError, TypeError, ValueError, AttributeError):  # One odd update must not block the rest.
                log.exception("an update from Telegram could not be read")

    async def _take(self, parts: list[Json]) -> None:
        update = parts[0]
        if "message" in update:
            await self._take_message([each["message"] for each in parts])
        elif self._inbox.is_pairing:
            return
        elif "edited_message" in update:
            await self._take_edit(update["edited_message"], update["update_id"])
        elif "callback_query" in update:
            missed = self._failed_at is not None and time.time() - self._failed_at > _CLICK_SECONDS
            await self._clicks.take(update["callback_query"], missed=missed)
        elif change := update.get("my_chat_member"):
            if change["new_chat_member"]["status"] in ("left", "kicked"):
                await self._memory.note_title(ids.channel(change["chat"]["id"]), None)
            else:
                await self._note_group(change)

    async def _take_message(self, parts: list[Json]) -> None:
        raw = parts[0]
        chat = raw["chat"]["id"]
        if "migrate_to_chat_id" in raw or "migrate_from_chat_id" in raw:
            old, new = raw.get("migrate_from_chat_id", chat), raw.get("migrate_to_chat_id", chat)
            await self._on_move(ids.channel(old), ids.channel(new))
            return
        message = await self._reader.message(parts)
        if message.text.startswith(_START_LINK):
            not_input = "" if self._inbox.is_pairing else "it comes from the link that `relay init` showed"
            message = replace(message, text=message.text.removeprefix(_START_LINK), not_input=not_input)
        if not message.not_input:
            if message.thread:
                await self._memory.note_reply(message.channel, message.id, message.thread)
            if not message.direct:
                await self._memory.note_username(raw["from"])
                await self._note_group(raw)
            if len(parts) > 1 and await self._inbox.has_a_role(message.author):
                await self._memory.note_album(parts)
        await self._inbox.message(message)

    async def _take_edit(self, raw: Json, update_id: int) -> None:
        parts = [raw]
        if "media_group_id" in raw and (album := await self._memory.album_of(raw)):
            parts = [raw if each["message_id"] == raw["message_id"] else each for each in album]
            await self._memory.note_album(parts)
        # Edits are dated in whole seconds, and the hub ignores one that is no later than the last.
        edited_at = raw["edit_date"] + update_id % 100_000 / 100_000
        await self._inbox.edited(replace(await self._reader.message(parts), edited_at=edited_at))

    async def _note_group(self, raw: Json) -> None:
        """Remember a group's title. A stranger's group is left out, since it could take the title of a real one."""
        if (title := chats.title_in(raw)) and await self._inbox.has_a_role(ids.person(raw["from"]["id"])):
            await self._memory.note_title(ids.channel_of(raw), title)
