"""Reading back what was written in a Discord channel. Each thread is a channel with a history of its own."""

from datetime import datetime

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random

from platforms.base import Unreachable
from platforms.discord import ids
from platforms.discord.api import UNKNOWN_CHANNEL, UNKNOWN_MESSAGE, Api, DiscordRefused, Json
from platforms.discord.channels import Channel

_PAGE = 100
_TEXT_CHANNEL = 0

# Starting a long read again from its first page might never get it finished.
_patiently = retry(
    retry=retry_if_exception_type(Unreachable), wait=wait_random(0, 0.25), stop=stop_after_attempt(3), reraise=True
)


async def read(api: Api, channel_id: str, after: int) -> list[Json]:
    found: list[Json] = []
    while True:
        query = {"after": after, "limit": _PAGE}
        page = await _patiently(api.call)("GET", "/channels/{channel_id}/messages", query=query, channel_id=channel_id)
        found += sorted(page, key=lambda raw: int(raw["id"]))
        if len(page) < _PAGE:
            return found
        after = int(found[-1]["id"])


async def read_before(api: Api, channel_id: str, message_id: str) -> list[Json]:
    """One page."""
    query = {"before": message_id, "limit": _PAGE}
    page = await api.call("GET", "/channels/{channel_id}/messages", query=query, channel_id=channel_id)
    return sorted(page, key=lambda raw: int(raw["id"]))


async def read_if_there(api: Api, channel_id: str, after: int) -> list[Json]:
    try:
        return await read(api, channel_id, after)
    except DiscordRefused as refusal:
        if refusal.status != 404:
            raise
        return []


async def read_one(api: Api, channel_id: str, message_id: str) -> Json | None:
    """None only if it was deleted. Unlike a list, this is refused when the bot may not read the history."""
    path = "/channels/{channel_id}/messages/{message_id}"
    try:
        return dict(await _patiently(api.call)("GET", path, channel_id=channel_id, message_id=message_id))
    except DiscordRefused as refusal:
        if refusal.code not in (UNKNOWN_CHANNEL, UNKNOWN_MESSAGE):
            raise
        return None


async def threads_with_news(api: Api, channel: Channel, since: float) -> list[Json]:
    assert channel.guild
    # The active ones first: a thread that is archived between the two calls is then in both lists, not in neither.
    active = await _patiently(api.call)("GET", "/guilds/{guild_id}/threads/active", guild_id=channel.guild)
    threads = [raw for raw in active["threads"] if raw.get("parent_id") == channel.id]
    threads += await _archived_since(api, channel, since)
    if channel.type == _TEXT_CHANNEL:
        threads += await _archived_private(api, channel)
    after = ids.first_at(since)
    return [
        raw
        for raw in {raw["id"]: raw for raw in threads}.values()
        if int(raw.get("last_message_id") or raw["id"]) > after
    ]


async def _archived_since(api: Api, channel: Channel, since: float) -> list[Json]:
    """These come latest archived first, and nothing is written in a thread after it was archived."""
    path, found = "/channels/{channel_id}/threads/archived/public", []
    query: Json = {"limit": _PAGE}
    while True:
        page = await _patiently(api.call)("GET", path, query=query, channel_id=channel.id)
        found += page["threads"]
        if not (page["threads"] and page.get("has_more")):
            return found
        query["before"] = found[-1]["thread_metadata"]["archive_timestamp"]
        if datetime.fromisoformat(query["before"]).timestamp() < since:
            return found


async def _archived_private(api: Api, channel: Channel) -> list[Json]:
    """The newest that the bot has joined."""
    path = "/channels/{channel_id}/users/@me/threads/archived/private"
    try:
        return list((await _patiently(api.call)("GET", path, query={"limit": _PAGE}, channel_id=channel.id))["threads"])
    except DiscordRefused:
        return []
