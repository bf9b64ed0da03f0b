"""The seat in a room, over HTTP: history, sending, clicks and live updates."""

import asyncio
from dataclasses import asdict, replace
from typing import Annotated, Any

import structlog
from aiohttp import web
from pydantic import Field

from relay import supervise
from relay.errors import UsageError
from relay.hub import controls, notices, queue
from relay.room import messages, views
from relay.room.notation import NAME_RULE, qualify
from relay.room.rendering import render
from relay.store.database import StoreUnavailable, Topic
from relay.web.calls import RELAY, Fields, Id, answer, read
from relay.web.guard import has_token

log = structlog.get_logger()
routes = web.RouteTableDef()

SIGNED_OUT = 4401  # a close code
_PING_SECONDS = 20
_GATHER_SECONDS = 0.05  # a busy hub wakes this far more often than a person can read
_Key = Annotated[str, Field(pattern=r"^[\w.:-]{1,100}$")]


class _Paging(Fields):
    thread: Id | None = None
    before: Id | None = None


class _Sending(Fields):
    key: _Key
    text: str
    thread: Id | None = None


class _Click(Fields):
    key: _Key
    control: str = Field(max_length=200)
    token: str | None = Field(default=None, max_length=100)


class _OneMessage(Fields):
    message: Id


class _Resuming(Fields):
    cursor: Id | None = None


def _channel(request: web.Request) -> str:
    if not (channel := qualify(request.match_info["room"])):
        raise UsageError(f"That cannot name a room. {NAME_RULE}.")
    return channel


async def _with_nodes(view: views.Page | views.Update) -> dict[str, Any]:
    shown = asdict(view)
    rendered = await asyncio.to_thread(lambda: [render(message.text) for message in view.messages])
    for message, nodes in zip(shown["messages"], rendered, strict=True):
        message["nodes"] = nodes
    return shown


@routes.get("/api/controls")
async def list_controls(_: web.Request) -> web.Response:
    """For the composer. Every message in a room is a prompt, and its buttons call an interrupt Stop."""
    usages = [each for each in controls.usages() if each.word != "ask"]
    return answer([*usages, *(replace(each, word="stop") for each in usages if each.word == "interrupt")])


@routes.get("/api/rooms/{room}/messages")
async def history(request: web.Request) -> web.Response:
    paging = await read(request, _Paging)
    page = await request.app[RELAY].store.run(views.page, _channel(request), paging.thread, paging.before)
    return web.json_response(await _with_nodes(page))


@routes.post("/api/rooms/{room}/messages")
async def send(request: web.Request) -> web.Response:
    sending = await read(request, _Sending)
    if not (text := sending.text.strip()):
        raise UsageError("The message is empty.")
    if len(text) > queue.MAX_MESSAGE_CHARS:
        raise UsageError(notices.too_long(len(text), queue.MAX_MESSAGE_CHARS))
    relay, channel = request.app[RELAY], _channel(request)
    message_id = await relay.room.send(channel, sending.key, text, sending.thread)
    return answer({"id": message_id, "outcome": await relay.store.run(views.outcome, channel, message_id)})


@routes.get("/api/rooms/{room}/messages/{message}/outcome")
async def outcome(request: web.Request) -> web.Response:
    """Waits for it."""
    store, message_id = request.app[RELAY].store, (await read(request, _OneMessage)).message
    with store.watching(Topic.VIEWS) as changed:
        while not (found := await store.run(views.outcome, _channel(request), message_id, posted=True)):
            await changed.wait()
            changed.clear()
    return answer(found)


@routes.get("/api/rooms/{room}/messages/{message}/text")
async def whole_text(request: web.Request) -> web.Response:
    message_id = (await read(request, _OneMessage)).message
    message = await request.app[RELAY].store.run(messages.require, _channel(request), message_id)
    return web.Response(text=message.text, headers={"Content-Disposition": 'attachment; filename="answer.md"'})


@routes.post("/api/rooms/{room}/clicks")
async def click(request: web.Request) -> web.Response:
    clicked = await read(request, _Click)
    said = await request.app[RELAY].room.click(_channel(request), clicked.key, clicked.control, clicked.token)
    return answer({"answer": said})


@routes.post("/api/rooms/{room}/seen")
async def seen(request: web.Request) -> web.Response:
    await request.app[RELAY].store.run(
        messages.mark_seen, _channel(request), (await read(request, _OneMessage)).message
    )
    return answer({})


@routes.get("/api/live")
async def live(request: web.Request) -> web.StreamResponse:
    cursor = (await read(request, _Resuming)).cursor
    socket = web.WebSocketResponse(heartbeat=_PING_SECONDS, max_msg_size=1024, timeout=1)
    await socket.prepare(request)
    pushing = asyncio.create_task(_push(request, socket, cursor))
    try:
        async for _ in socket:  # nothing is expected, but reading answers pings and notices the end
            pass
    finally:
        await supervise.cancel([pushing])
    return socket


async def _push(request: web.Request, socket: web.WebSocketResponse, cursor: int | None) -> None:
    relay = request.app[RELAY]
    with relay.store.watching(Topic.VIEWS) as changed:
        try:
            while has_token(request, relay.installation.entrance):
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
