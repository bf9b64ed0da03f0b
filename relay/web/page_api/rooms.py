"""The seat in a room, over HTTP: history, sending, clicks and live updates."""

import asyncio
from dataclasses import asdict, replace
from typing import Any

import structlog
from aiohttp import web
from pydantic import Field

from relay.common import tasks
from relay.errors import UsageError
from relay.hub import controls, queue
from relay.hub.core import notices
from relay.hub.core.files import MAX_FILES
from relay.room import messages, views
from relay.room.rendering import render
from relay.store.backend import StoreUnavailable
from relay.store.database import Topic
from relay.web.auth import SOCKET_PROTOCOL, is_signed_in
from relay.web.calls import RELAY, Fields, Id, Key, answer, read, room_of

log = structlog.get_logger()
routes = web.RouteTableDef()

SIGNED_OUT = 4401  # a close code
_PING_SECONDS = 20
_GATHER_SECONDS = 0.05  # a busy hub wakes this far more often than a person can read


class _Paging(Fields):
    thread: Id | None = None
    before: Id | None = None


class _Sending(Fields):
    key: Key
    text: str
    thread: Id | None = None
    files: list[Key] = Field(default=[], max_length=MAX_FILES)


class _Click(Fields):
    key: Key
    control: str = Field(max_length=200)
    token: str | None = Field(default=None, max_length=100)


class _OneMessage(Fields):
    message: Id


class _OneCommand(Fields):
    command: Id


class _Resuming(Fields):
    cursor: Id | None = None


async def _with_nodes(view: views.Page | views.Update) -> dict[str, Any]:
    shown = asdict(view)
    rendered = await asyncio.to_thread(lambda: [render(message.text) for message in view.messages])
    for message, nodes in zip(shown["messages"], rendered, strict=True):
        message["nodes"] = nodes
    return shown


@routes.get("/api/controls")
async def list_controls(_: web.Request) -> web.Response:
    """For the composer. A room has one seat, every message in it is a prompt, and an interrupt is Stop."""
    usages = [each for each in controls.usages() if each.word not in ("ask", "grant", "revoke", "context")]
    return answer([*usages, *(replace(each, word="stop") for each in usages if each.word == "interrupt")])


@routes.get("/api/rooms/{room}/messages")
async def history(request: web.Request) -> web.Response:
    paging = await read(request, _Paging)
    page = await request.app[RELAY].store.run(views.page, room_of(request), paging.thread, paging.before)
    return web.json_response(await _with_nodes(page))


@routes.post("/api/rooms/{room}/messages")
async def send(request: web.Request) -> web.Response:
    sending = await read(request, _Sending)
    if not ((text := sending.text.strip()) or sending.files):
        raise UsageError("The message is empty.")
    if len(text) > queue.MAX_MESSAGE_CHARS:
        raise UsageError(notices.too_long(len(text), queue.MAX_MESSAGE_CHARS))
    relay, channel = request.app[RELAY], room_of(request)
    message_id = await relay.room.send(channel, sending.key, text, sending.thread, sending.files)
    return answer({"id": message_id, "outcome": await relay.store.run(views.outcome, channel, message_id)})


@routes.get("/api/rooms/{room}/messages/{message}/outcome")
async def outcome(request: web.Request) -> web.Response:
    """Waits for it."""
    store, message_id = request.app[RELAY].store, (await read(request, _OneMessage)).message
    with store.watching(Topic.VIEWS) as changed:
        while not (found := await store.run(views.outcome, room_of(request), message_id, posted=True)):
            await changed.wait()
            changed.clear()
    return answer(found)


@routes.get("/api/rooms/{room}/messages/{message}/text")
async def whole_text(request: web.Request) -> web.Response:
    message_id = (await read(request, _OneMessage)).message
    message = await request.app[RELAY].store.run(messages.require, room_of(request), message_id)
    return web.Response(text=message.text, headers={"Content-Disposition": 'attachment; filename="answer.md"'})


@routes.get("/api/rooms/{room}/commands/{command}/steps")
async def steps(request: web.Request) -> web.Response:
    command = (await read(request, _OneCommand)).command
    return answer(await request.app[RELAY].store.run(views.steps, room_of(request), command))


@routes.post("/api/rooms/{room}/clicks")
async def click(request: web.Request) -> web.Response:
    clicked = await read(request, _Click)
    said = await request.app[RELAY].room.click(room_of(request), clicked.key, clicked.control, clicked.token)
    return answer({"answer": said})


@routes.post("/api/rooms/{room}/seen")
async def seen(request: web.Request) -> web.Response:
    await request.app[RELAY].store.run(messages.mark_seen, room_of(request), (await read(request, _OneMessage)).message)
    return answer({})


@routes.get("/api/live")
async def live(request: web.Request) -> web.StreamResponse:
    cursor = (await read(request, _Resuming)).cursor
    socket = web.WebSocketResponse(heartbeat=_PING_SECONDS, max_msg_size=1024, timeout=1, protocols=[SOCKET_PROTOCOL])
    await socket.prepare(request)
    pushing = asyncio.create_task(_push(request, socket, cursor))
    try:
        async for _ in socket:  # nothing is expected, but reading answers pings and notices the end
            pass
    finally:
        await tasks.cancel([pushing])
    return socket


async def _push(request: web.Request, socket: web.WebSocketResponse, cursor: int | None) -> None:
    relay = request.app[RELAY]
    with relay.store.watching(Topic.VIEWS) as changed:
        try:
            while is_signed_in(request, relay.installation.page_access):
                changed.clear()
                update = await relay.store.run(views.update, cursor)
                cursor = update.cursor
                await socket.send_json(await _with_nodes(update))
                if len(update.messages) < views.CHANGES_IN_A_PUSH:
                    await asyncio.sleep(_GATHER_SECONDS)
                    await changed.wait()
            await socket.close(code=SIGNED_OUT)
        except (StoreUnavailable, ConnectionError):
            pass
        except Exception:
            log.exception("a live update failed")
    await socket.close()  # the page connects again, where an open socket would only look alive
