"""Reads a room's earlier events, a page at a time."""

import json
from collections.abc import AsyncIterator, Sequence

from platforms.http import Json
from platforms.matrix import events
from platforms.matrix.api import Api

_PAGE = 100


async def _pages(api: Api, path: str, *parts: str, query: Json, next_name: str) -> AsyncIterator[list[Json]]:
    """Yield each page. Only a missing token marks the end, and a page before that can be empty."""
    while True:
        page = await api.call("GET", path, *parts, query=query | {"limit": _PAGE})
        yield page["chunk"]
        if page.get(next_name) in (None, query.get("from")):
            return
        query = query | {"from": page[next_name]}


async def _back_to(since: float, pages: AsyncIterator[list[Json]]) -> list[Json]:
    """Return the events of pages that go back in time, oldest first, as far as they are later than `since`."""
    found = []
    async for page in pages:
        found += [each for each in page if each["origin_server_ts"] / 1000 > since]
        if page and page[-1]["origin_server_ts"] / 1000 <= since:
            break
    return found[::-1]


async def messages_since(api: Api, room: str, since: float) -> list[Json]:
    query = {"dir": "b", "filter": json.dumps({"types": ["m.room.message"], "lazy_load_members": True})}
    return await _back_to(since, _pages(api, "rooms/{}/messages", room, query=query, next_name="end"))


def replies_backwards(api: Api, room: str, thread: str) -> AsyncIterator[list[Json]]:
    path = "/_matrix/client/v1/rooms/{}/relations/{}/m.thread"
    return _pages(api, path, room, thread, query={"dir": "b"}, next_name="next_batch")


async def replies_since(api: Api, room: str, thread: str, since: float) -> list[Json]:
    return await _back_to(since, replies_backwards(api, room, thread))


async def reactions_to(api: Api, room: str, event_id: str) -> list[Json]:
    path = "/_matrix/client/v1/rooms/{}/relations/{}/m.annotation"
    return await _back_to(0, _pages(api, path, room, event_id, query={"dir": "b"}, next_name="next_batch"))


async def content_at(api: Api, room: str, event: Json, milliseconds: int) -> Json:
    """Return what an event showed at that time."""
    latest = events.latest_edit(event)
    if not latest or latest["origin_server_ts"] <= milliseconds:
        return events.current_content(event)
    path = "/_matrix/client/v1/rooms/{}/relations/{}/m.replace"
    async for page in _pages(api, path, room, event["event_id"], query={"dir": "b"}, next_name="next_batch"):
        for edit in page:
            if edit["origin_server_ts"] <= milliseconds and events.may_edit(edit, event):
                return events.current_content(event, edit)
    return dict(event["content"])


async def between(api: Api, room: str, start: str, end: str, kinds: Sequence[str]) -> list[Json]:
    """Return the events between two tokens of a sync, oldest first."""
    query = {"dir": "f", "from": start, "to": end, "filter": json.dumps({"types": kinds, "lazy_load_members": True})}
    pages = _pages(api, "rooms/{}/messages", room, query=query, next_name="end")
    return [event async for page in pages for event in page]
