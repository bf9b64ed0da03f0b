"""Implements the platform contract for Tintwire."""

import contextlib
import hashlib
import math
import secrets
from dataclasses import replace

from platforms.base import Availability, ChannelInfo, Inbox, Link, Outgoing, Records, Refused, ThreadGone
from platforms.tintwire import ids, outgoing
from platforms.tintwire.api import Api, ToolFailed
from platforms.tintwire.people import People
from platforms.tintwire.polling import Poller
from platforms.tintwire.settings import Settings


def _key(*parts: str) -> str:
    return "relay-" + hashlib.sha256(" ".join(parts).encode(errors="replace")).hexdigest()


class TintwirePlatform:
    """An agent there cannot edit, react, upload or whisper, so this has none of those capabilities."""

    command = "!agent"
    backlog_seconds = math.inf  # A channel keeps its messages, and a cursor says which are new.
    availability_seconds: float = 20  # Tintwire shows an agent as offline after a minute without a heartbeat.

    def __init__(self, settings: Settings, token: str) -> None:
        self.link = Link()
        self._name = settings.name
        self._api = Api(settings, token)
        self._people = People(self._api)

    def use_records(self, records: Records) -> None:
        self._records = self._people.records = records

    async def check(self) -> None:
        await self._api.call("channels.list")

    def now(self) -> float | None:
        return self._api.client.clock.now()

    async def listen(self, inbox: Inbox) -> None:
        await Poller(self._api, self._people, self._records, self._name, inbox).run(self.link)

    async def mention(self) -> str:
        return f"@{self._name}"

    async def diagnose(self, *, may_connect: bool) -> dict[str, str]:
        return {"channels": "" if await self.channels() else f"The agent can see no channel. {self._how_to_allow()}."}

    async def channels(self) -> list[ChannelInfo]:
        listed = (await self._api.call("channels.list"))["channels"]
        return [ChannelInfo(ids.qualify(each["name"]), f"#{each['name']}") for each in listed]

    async def invitation(self) -> str:
        return f"Tintwire has no direct messages. To mention the bot, begin a message in a channel with @{self._name}."

    async def show_availability(self, channel: str, state: Availability) -> None:
        await self._api.call(
            "agents.heartbeat", channel=ids.local(channel), state=str(state), idempotency_key=secrets.token_hex(16)
        )

    async def post(self, post: Outgoing) -> str:
        try:
            message_id = await self._publish(post, _key(post.place.channel, post.key))
        except ToolFailed as refusal:
            if "Message not found" in refusal.text:
                raise ThreadGone("the message was deleted") from None
            if "not allowed" in refusal.text:
                raise Refused(f"{refusal}. {self._how_to_allow()}") from None
            if "different arguments" not in refusal.text:
                raise
            # An earlier attempt has worked, with a text that has changed since. Nothing tells its message's id.
            repeat = replace(post, label=f"{post.label} (may be a repeat)")
            message_id = await self._publish(repeat, _key(post.place.channel, post.key, post.part.text))
        if post.ping:
            await self._notify(post, post.ping)
        return message_id

    async def find(self, post: Outgoing) -> str | None:
        """Return None, since an agent's posts cannot be listed, and Tintwire drops a repeated key."""
        return None

    async def name(self, person_or_channel: str) -> str:
        if ids.parse_person(ids.local(person_or_channel)):
            return await self._people.name(person_or_channel)
        return ids.local(person_or_channel)

    async def find_channel(self, written: str) -> ChannelInfo:
        if ids.parse_person(written):
            raise Refused("Tintwire has no direct messages. Name a channel")
        wanted = ids.parse_channel(written.lower())
        if not (found := next((each for each in await self.channels() if each.id == wanted), None)):
            raise Refused(f"The agent can see no channel by that name. {self._how_to_allow()}")
        return replace(found, warning="" if await self._may_post_in(found.id) else f"{self._how_to_allow()}.")

    async def close(self) -> None:
        await self._api.client.close()

    async def _publish(self, post: Outgoing, key: str) -> str:
        if post.part.as_file or post.upload:
            raise Refused("Tintwire takes no files from an agent")
        result = await self._api.call(
            "messages.publish",
            channel=ids.local(post.place.channel),
            text=outgoing.text_of(post, f"@{self._name}"),
            parent_id=post.place.thread,
            idempotency_key=key,
        )
        return str(result["message"]["id"])

    async def _notify(self, post: Outgoing, person: str) -> None:
        """Publish a card. An agent's message sends no push notification, and a card does."""
        try:
            name = await self._people.name(person)
        except Refused:
            name = ids.local(person)
        with contextlib.suppress(Refused):  # The post itself has arrived.
            await self._api.call(
                "notifications.publish",
                channel=ids.local(post.place.channel),
                text=f"{name}: there is a post for you from {post.label}.",
                idempotency_key=_key("ping", post.place.channel, post.key),
            )

    async def _may_post_in(self, channel: str) -> bool:
        """Reply to a message that does not exist. Tintwire checks the agent's role first, and posts nothing."""
        try:
            await self._api.call(
                "messages.publish",
                channel=ids.local(channel),
                text="The relay is checking that it may post here.",
                parent_id="msg_none",
                idempotency_key=secrets.token_hex(16),
            )
        except ToolFailed as refusal:
            return "not allowed" not in refusal.text
        return True

    def _how_to_allow(self) -> str:
        return f"In Tintwire, make the user agent-{self._name} an operator of the channel"
