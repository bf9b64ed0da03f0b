"""Passes the gateway's events to the hub, in order within each channel. Discord takes no acknowledgement."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial

from platforms.base import Inbox, Link, Message, PlatformError, Refused
from platforms.discord import commands, ids, permissions
from platforms.discord.api import Api, Json
from platforms.discord.channels import DIRECT, Channel, Channels
from platforms.discord.forwards import Forwards
from platforms.discord.gateway import Gateway
from platforms.discord.interactions import Interactions

log = logging.getLogger(__name__)


class Events:
    """Handles the events of one gateway connection."""

    def __init__(
        self,
        api: Api,
        channels: Channels,
        read: Callable[..., Awaitable[Message]],
        inbox: Inbox,
        command: str,
        *,
        note_title: Callable[[Json], None],
        forwards: Forwards,
    ) -> None:
        self._forwards = forwards
        self._api = api
        self._channels = channels
        self._read = read
        self._inbox = inbox
        self._command = command
        self._interactions = Interactions(api, channels, inbox, command, note_title)
        self._tasks: set[asyncio.Task[None]] = set()
        self._channel_locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._has_connected = False
        channel_events = ("CHANNEL_CREATE", "CHANNEL_UPDATE", "THREAD_CREATE", "THREAD_UPDATE")
        handlers: dict[str, Callable[[Json], object]] = {
            **dict.fromkeys(channel_events, channels.note),
            **dict.fromkeys(("GUILD_CREATE", "THREAD_LIST_SYNC"), channels.note_guild),
            "MESSAGE_CREATE": partial(self._in_order, self._created),
            "MESSAGE_UPDATE": partial(self._in_order, self._updated),
            "MESSAGE_DELETE": partial(self._in_order, self._deleted),
            "MESSAGE_DELETE_BULK": partial(self._in_order, self._deleted),
            "THREAD_DELETE": self._thread_deleted,
            "INTERACTION_CREATE": self._interaction,
        }
        guarded = {name: partial(_guarded, name, handler) for name, handler in handlers.items()}
        self._gateway = Gateway(api, guarded, self._gap_ended)

    async def run(self, link: Link) -> None:
        """Stay connected and handle events, until cancelled."""
        try:
            await self._gateway.run(link)
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._ended)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("an event from Discord was not taken in: %s: %s", type(error).__name__, error)

    def _gap_ended(self) -> None:
        self._inbox.connected()
        if not self._has_connected:
            self._has_connected = True
            self._spawn(self._register_commands())

    async def _register_commands(self) -> None:
        for wanted in (commands.definition(self._command.removeprefix("/"), self._inbox.controls), commands.ASK):
            try:
                await commands.sync(self._api, wanted)
            except PlatformError as error:
                log.error("%r could not be registered with Discord, though mentions work: %s", wanted["name"], error)
        log.info("to add the bot to a Discord server, open %s", await permissions.invitation(self._api))

    def _interaction(self, raw: Json) -> None:
        self._spawn(self._interactions.handle(raw, replayed=self._gateway.replaying))

    def _thread_deleted(self, raw: Json) -> None:
        parent = self._channels.known.get(raw.get("parent_id") or "")
        if parent and parent.is_forum:  # The thread's first message goes with it, and no event says so.
            self._spawn(self._inbox.deleted(ids.qualify(parent.id), raw["id"]))
        self._spawn(self._inbox.thread_deleted(ids.qualify(raw["parent_id"])))

    def _in_order(self, handle: Callable[[Json, Channel, bool], Awaitable[None]], raw: Json) -> None:
        """Handle a message's event in the background, after the earlier events of its channel."""

        async def take_in(replayed: bool) -> None:
            try:
                # Only direct messages have no server.
                is_unknown_direct = "guild_id" not in raw and raw["channel_id"] not in self._channels.known
                if raw.get("channel_type") == DIRECT or is_unknown_direct:
                    self._channels.note({"id": raw["channel_id"], "type": DIRECT})
                channel = await self._channels.get(raw["channel_id"])
                async with self._channel_locks[channel.place.channel]:
                    await handle(raw, channel, replayed)
            except PlatformError as error:
                if not isinstance(error, Refused):
                    self._inbox.connected()  # Discord will not send it again, so catch-up must find it
                raise

        self._spawn(take_in(self._gateway.replaying))

    async def _created(self, raw: Json, channel: Channel, replayed: bool) -> None:
        if not await self._api.is_own(raw):
            await self._inbox.message(await self._read(raw, channel, redelivered=replayed))

    async def _updated(self, raw: Json, channel: Channel, replayed: bool) -> None:
        if raw.get("edited_timestamp") and not raw["author"].get("bot"):  # not a link's preview
            await self._inbox.edited(await self._read(raw, channel))

    async def _deleted(self, raw: Json, channel: Channel, replayed: bool) -> None:
        for message_id in raw.get("ids") or [raw["id"]]:
            self._forwards.forget(message_id)
            await self._inbox.deleted(channel.place.channel, message_id)


def _guarded(name: str, handler: Callable[[Json], object], raw: Json) -> None:
    """Run a handler, and log an event that it cannot read.

    One odd event must not end the connection, because resuming would only bring it back.
    """
    try:
        handler(raw)
    except (LookupError, TypeError, AttributeError) as error:
        log.error("Discord's %s could not be read: %r", name, error)
