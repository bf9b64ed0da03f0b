"""Reads the earlier messages of a Slack channel."""

import contextlib
from collections.abc import Mapping, Sequence

from platforms.base import ThreadGone
from platforms.slack.api import Api, Json

# A reply does not move its parent, so only the parents' `latest_reply` shows which old threads have news.
LOOK_BACK_MESSAGES = 2_000


def _ts(time: float) -> str:
    return f"{max(time, 0):.6f}"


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


async def written_since(api: Api, channel: str, since: float, known_threads: Sequence[str], bot: str) -> list[Json]:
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
    with_news = [
        raw for raw in parents if float(raw.get("latest_reply", 0)) > since and raw.get("reply_users") != [bot]
    ]
    for thread in [raw["ts"] for raw in with_news] + older_threads:
        with contextlib.suppress(ThreadGone):
            raw_messages |= {raw["ts"]: raw for raw in await replies(api, channel, thread, since)}
    return [raw for ts, raw in raw_messages.items() if float(ts) > since and raw.get("user") != bot]


async def reread(api: Api, channel: str, messages: Mapping[str, str | None]) -> list[Json]:
    """Return those of the messages that still exist. `messages` maps each id to its thread."""
    raw_messages: list[Json] = []
    for thread in set(messages.values()):
        since = min(float(ts) for ts, parent in messages.items() if parent == thread) - 1
        with contextlib.suppress(ThreadGone):
            raw_messages += await (replies(api, channel, thread, since) if thread else top_level(api, channel, since))
    return [raw for raw in raw_messages if raw["ts"] in messages and raw.get("subtype") != "tombstone"]
