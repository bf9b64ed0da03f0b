"""Reads the earlier messages of a Slack channel."""

import contextlib
from collections.abc import Mapping, Sequence

from platforms.base import Refused, ThreadGone
from platforms.slack.api import Api, Json
from platforms.slack.identity import Bot

# A reply does not move its parent, so only the parents' `latest_reply` shows which old threads have news.
LOOK_BACK_MESSAGES = 2_000


def _ts(time: float) -> str | None:
    """Return a time as a bound for a read, or None for no bound. Slack refuses `0.000000`."""
    return f"{time:.6f}" if time >= 1 else None


async def top_level(api: Api, channel: str, since: float) -> list[Json]:
    """Return the channel's top-level messages that were written after `since`."""
    pages = api.pages("conversations.history", "messages", channel=channel, oldest=_ts(since), include_all_metadata=1)
    return [raw async for page in pages for raw in page]


async def replies(api: Api, channel: str, thread: str, since: float = 0) -> list[Json]:
    """Return the thread's replies that were written after `since`. Slack may add the parent, whatever its age."""
    pages = api.pages(
        "conversations.replies", "messages", channel=channel, ts=thread, oldest=_ts(since), include_all_metadata=1
    )
    return [raw async for page in pages for raw in page]


async def one(api: Api, channel: str, thread: str | None, ts: str) -> Json:
    """Return one message, or raise `Refused` if it is gone."""
    bounds = {"oldest": ts, "latest": ts, "inclusive": 1}
    with contextlib.suppress(ThreadGone):
        async for page in api.pages("conversations.replies", "messages", channel=channel, ts=thread or ts, **bounds):
            for raw in page:
                if raw["ts"] == ts and raw.get("subtype") != "tombstone":
                    return raw
    raise Refused("the message has been deleted")


def _others_replied(parent: Json, bot: Bot) -> bool:
    """Return whether anyone but the bot may have replied to a message."""
    return not parent.get("reply_users") or not bot.ids.issuperset(parent["reply_users"])


async def written_since(api: Api, channel: str, since: float, known_threads: Sequence[str], bot: Bot) -> list[Json]:
    """Return every message and reply written after `since`, except the bot's own.

    Replies are looked for under the latest `LOOK_BACK_MESSAGES` earlier messages, and in `known_threads`.
    """
    parents: list[Json] = []
    older_threads: list[str] = []
    async for page in api.pages("conversations.history", "messages", channel=channel):
        parents += page
        if len(parents) >= LOOK_BACK_MESSAGES and float(parents[-LOOK_BACK_MESSAGES]["ts"]) <= since:
            older_threads = [thread for thread in known_threads if float(thread) < float(parents[-1]["ts"])]
            break
    raw_messages = {raw["ts"]: raw for raw in parents}
    # Each thread costs a call, out of fifty a minute, and most hold nothing but our own answer.
    with_news = [raw for raw in parents if float(raw.get("latest_reply", 0)) > since and _others_replied(raw, bot)]
    for thread in [raw["ts"] for raw in with_news] + older_threads:
        with contextlib.suppress(ThreadGone):
            raw_messages |= {raw["ts"]: raw for raw in await replies(api, channel, thread, since)}
    return [raw for ts, raw in raw_messages.items() if float(ts) > since and not bot.wrote(raw)]


async def reread(api: Api, channel: str, messages: Mapping[str, str | None]) -> list[Json]:
    """Return those of the messages that still exist. `messages` maps each id to its thread."""
    raw_messages: list[Json] = []
    for thread in set(messages.values()):
        since = min(float(ts) for ts, parent in messages.items() if parent == thread) - 1
        with contextlib.suppress(ThreadGone):
            raw_messages += await (replies(api, channel, thread, since) if thread else top_level(api, channel, since))
    return [raw for raw in raw_messages if raw["ts"] in messages and raw.get("subtype") != "tombstone"]
