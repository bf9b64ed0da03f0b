"""Reads the earlier messages of a Discord channel. Each thread is a channel with a history of its own."""

from datetime import datetime

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random

from platforms.base import Unreachable
from platforms.discord import ids
from platforms.discord.api import UNKNOWN_CHANNEL, UNKNOWN_MESSAGE, Api, DiscordRefused, Json
from platforms.discord.channels import Channel

_PAGE = 100
_TEXT_CHANNEL = 0

# Starting a long read again from its first page might never get it finished.
_with_retries = retry(
    retry=retry_if_exception_type(Unreachable), wait=wait_random(0, 0.25), stop=stop_after_attempt(3), reraise=True
)


async def read(api: Api, channel_id: str, after: int) -> list[Json]:
    """Return all of a channel's messages whose id is above `after`, oldest first."""
    items: list[Json] = []
    while True:
        query = {"after": after, "limit": _PAGE}
        page = await _with_retries(api.call)(
            "GET", "/channels/{channel_id}/messages", query=query, channel_id=channel_id
        )
        items += sorted(page, key=lambda raw: int(raw["id"]))
        if len(page) < _PAGE:
            return items
        after = int(items[-1]["id"])


async def read_before(api: Api, channel_id: str, message_id: str) -> list[Json]:
    """Return one page of the messages before this one, oldest first."""
    query = {"before": message_id, "limit": _PAGE}
    page = await api.call("GET", "/channels/{channel_id}/messages", query=query, channel_id=channel_id)
    return sorted(page, key=lambda raw: int(raw["id"]))


async def read_if_there(api: Api, channel_id: str, after: int) -> list[Json]:
    """Read like `read`, but return nothing if the channel does not exist."""
    try:
        return await read(api, channel_id, after)
    except DiscordRefused as refusal:
        if refusal.status != 404:
            raise
        return []


async def read_one(api: Api, channel_id: str, message_id: str) -> Json | None:
    """Return a message, or None if it was deleted.

    Unlike a list, this is refused if the bot may not read the history.
    """
    path = "/channels/{channel_id}/messages/{message_id}"
    try:
        return dict(await _with_retries(api.call)("GET", path, channel_id=channel_id, message_id=message_id))
    except DiscordRefused as refusal:
        if refusal.code not in (UNKNOWN_CHANNEL, UNKNOWN_MESSAGE):
            raise
        return None


async def threads_with_news(api: Api, channel: Channel, since: float) -> list[Json]:
    """Return the channel's threads in which something was written after `since`."""
    assert channel.guild
    # The active ones first: a thread that is archived between the two calls is then in both lists, not in neither.
    active = await _with_retries(api.call)("GET", "/guilds/{guild_id}/threads/active", guild_id=channel.guild)
    threads = [raw for raw in active["threads"] if raw.get("parent_id") == channel.id]
    threads += await _archived_since(api, channel, since)
    if channel.type == _TEXT_CHANNEL:
        threads += await _archived_private(api, channel)
    after = ids.first_at(since)
    by_id = {raw["id"]: raw for raw in threads}
    return [raw for raw in by_id.values() if int(raw.get("last_message_id") or raw["id"]) > after]


async def _archived_since(api: Api, channel: Channel, since: float) -> list[Json]:
    """Return the public threads that were archived after `since`, and perhaps a few older ones.

    Discord lists the latest first, and nothing is written in a thread after it was archived.
    """
    path, items = "/channels/{channel_id}/threads/archived/public", []
    query: Json = {"limit": _PAGE}
    while True:
        page = await _with_retries(api.call)("GET", path, query=query, channel_id=channel.id)
        items += page["threads"]
        if not (page["threads"] and page.get("has_more")):
            return items
        query["before"] = items[-1]["thread_metadata"]["archive_timestamp"]
        if datetime.fromisoformat(query["before"]).timestamp() < since:
            return items


async def _archived_private(api: Api, channel: Channel) -> list[Json]:
    """Return the newest archived private threads that the bot has joined."""
    path = "/channels/{channel_id}/users/@me/threads/archived/private"
    try:
        return list(
            (await _with_retries(api.call)("GET", path, query={"limit": _PAGE}, channel_id=channel.id))["threads"]
        )
    except DiscordRefused:
        return []
