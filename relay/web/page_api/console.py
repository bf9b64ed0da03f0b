"""The operator's console, over HTTP: what the CLI does, for every platform."""

import asyncio
import contextlib
import itertools
import os
import re
import time
from dataclasses import replace
from pathlib import Path
from typing import Literal

from aiohttp import web
from pydantic import Field

from relay.bridge.sessions.discovery import list_sessions
from relay.common.text import excerpt
from relay.config import addresses
from relay.config.room_notation import ROOM
from relay.errors import RelayError, UsageError
from relay.hub import controls, queue
from relay.hub.admin import attaching, grants
from relay.hub.bindings import bindings, joining, status
from relay.hub.core import access, audit
from relay.hub.core.access import LOCAL_OPERATOR, Policy
from relay.hub.outbox import outcomes
from relay.installation import attach_lookup
from relay.protocol import http
from relay.protocol.messages import LOCAL_BRIDGE
from relay.store.database import Transaction
from relay.store.tables import Mode, Role
from relay.web.calls import RELAY, Fields, Id, Relay, answer, read
from runtimes.base import SessionInfo

routes = web.RouteTableDef()

_MOST_SESSIONS, _MOST_DIRECTORIES, _AUDIT_ENTRIES = 500, 50, 100


class _Typed(Fields):
    path: str = Field(max_length=4096)


class _Attach(Fields):
    runtime: str
    session: str = Field(default="", max_length=500)  # or a directory, to start one there
    directory: str = Field(default="", max_length=4096)
    channel: str = Field(default="", max_length=500)  # by default, a new room
    owner: str = Field(default="", max_length=100)
    name: str = Field(default="", max_length=100)
    mode: Mode = Mode.MENTION


class _Control(Fields):
    channel: str
    word: Literal["pause", "resume", "interrupt", "cancel", "retry", "new", "detach"]
    command: Id | None = None
    name: str | None = None


class _Grant(Fields):
    channel: str
    person: str = Field(max_length=100)
    role: Literal["member", "operator"] | None  # None revokes
    name: str | None = None


class _OnePost(Fields):
    post: Id


def _overview(tx: Transaction, policy: Policy) -> dict[str, object]:
    return {
        "bindings": [
            {
                "agent": status.of_binding(tx, each, online=True),
                "people": access.who_can_reach(tx, policy, each),
                "commands": [status.of_command(tx, one) for one in queue.commands_of(tx, each, queue.UNFINISHED)],
            }
            for each in bindings.attached(tx)
        ],
        "undelivered": [
            {"id": post.id, "channel": post.channel, "error": post.error, "text": excerpt(post.text)}
            for post in outcomes.undelivered(tx)
        ],
        "audit": audit.latest(tx, _AUDIT_ENTRIES),
    }


@routes.get("/api/overview")
async def overview(request: web.Request) -> web.Response:
    relay = request.app[RELAY]
    services = [
        {"name": name, "on": name in relay.platforms, "problem": relay.rejected.get(name)}
        | {"set_up": relay.installation.how_to_set_up(name)}
        for name in addresses.platform_adapters()
    ]
    return answer(await relay.store.run(_overview, relay.installation.policy) | {"services": services})


@routes.get("/api/sessions")
async def sessions(request: web.Request) -> web.Response:
    runtimes = request.app[RELAY].runtimes
    listing = await list_sessions(runtimes)
    newest = [replace(each, first_prompt=excerpt(each.first_prompt, 200)) for each in listing.sessions[:_MOST_SESSIONS]]
    return answer(
        {"sessions": newest, "missing": listing.missing, "broken": listing.broken, "home": str(Path.home())}
        | {"installed": [name for name in runtimes if name not in listing.missing]}
    )


def _completions(typed: str) -> list[str]:
    parent, slash, start = typed.rpartition("/")
    with (
        contextlib.suppress(OSError, ValueError, UsageError),
        os.scandir(attach_lookup.real_directory(parent + slash)) as entries,
    ):
        names = [each.name for each in entries if each.name.startswith(start) and each.is_dir()]
        shown = sorted(name for name in names if name.isprintable() and (start or not name.startswith(".")))
        return [f"{parent}/{name}/" for name in shown[:_MOST_DIRECTORIES]]
    return []


@routes.get("/api/directories")
async def directories(request: web.Request) -> web.Response:
    return answer(await asyncio.to_thread(_completions, (await read(request, _Typed)).path))


def _new_room(tx: Transaction, directory: str) -> str:
    name = re.sub(r"[^\w.-]+", "-", Path(directory).name.lower()).strip(".-")[:34] or "room"
    candidates = (f"{ROOM}:{name}" + f"-{number}" * (number > 1) for number in itertools.count(1))
    return next(channel for channel in candidates if not bindings.latest(tx, channel))


async def _find_channel(relay: Relay, written: str) -> attach_lookup.FoundChannel:
    name, rest, known = relay.installation.parse_channel(written)
    if not (known or name in relay.platforms):
        raise RelayError(f"Cannot look up {written} without the tokens.\n{relay.installation.how_to_set_up(name)}")
    return await attach_lookup.find_channel(relay.platforms.get(name), written, rest, known)


@routes.post("/api/bindings")
async def attach(request: web.Request) -> web.Response:
    relay, wanted = request.app[RELAY], await read(request, _Attach)
    if wanted.runtime not in relay.runtimes or bool(wanted.session) == bool(wanted.directory):
        raise UsageError(f"Name a runtime ({', '.join(relay.runtimes)}), and either a session or a directory.")
    runtime, name = relay.runtimes[wanted.runtime], wanted.name.strip()
    if wanted.session:
        _, info = await attach_lookup.choose({wanted.runtime: runtime}, wanted.session)
    else:
        info = SessionInfo("", attach_lookup.real_directory(wanted.directory), "")
    written = wanted.channel.strip() or await relay.store.run(_new_room, info.directory)
    channel = (await _find_channel(relay, written)).channel
    owner = addresses.parse_owner(wanted.owner, addresses.platform_of(channel.id))
    placed = http.Attach(wanted.runtime, info, owner=owner, name=name, mode=wanted.mode.value)
    if not wanted.session:  # last, so that a refusal leaves no session behind
        await relay.store.run(joining.plan, LOCAL_BRIDGE, channel, placed)
        info = await runtime.validate(await runtime.new(None, time.time(), info.directory))
    await relay.store.run(attaching.place, LOCAL_OPERATOR, LOCAL_BRIDGE, channel, replace(placed, info=info))
    warning = f"{channel.warning} {info.warning}".strip()
    return answer({"channel": channel.id, "permissions": info.permissions, "warning": warning})


@routes.post("/api/controls")
async def run_control(request: web.Request) -> web.Response:
    relay, wanted = request.app[RELAY], await read(request, _Control)

    def run(tx: Transaction) -> str:
        binding, args = bindings.require(tx, wanted.channel, wanted.name), str(wanted.command or "")
        call = controls.Call(tx, relay.installation.policy, binding, LOCAL_OPERATOR, Role.OWNER, args)
        return controls.run(call, wanted.word)

    return answer({"answer": await relay.store.run(run)})


@routes.post("/api/grants")
async def change_grant(request: web.Request) -> web.Response:
    wanted = await read(request, _Grant)

    def change(tx: Transaction) -> str:
        binding = bindings.require(tx, wanted.channel, wanted.name)
        person = addresses.parse_person(wanted.person, addresses.platform_of(binding.channel))
        if not wanted.role:
            grants.revoke(tx, LOCAL_OPERATOR, binding, person)
            return f"The grant of {person} is gone."
        grants.grant(tx, LOCAL_OPERATOR, binding, person, Role(wanted.role))
        return f"{person} can now reach {binding.name} as {wanted.role}. It may: {binding.session.permissions}."

    return answer({"answer": await request.app[RELAY].store.run(change)})


@routes.get("/api/outbox/{post}/text")
async def post_text(request: web.Request) -> web.Response:
    return web.Response(
        text=await request.app[RELAY].store.run(outcomes.whole_text, (await read(request, _OnePost)).post)
    )


@routes.post("/api/outbox/resend")
async def resend(request: web.Request) -> web.Response:
    post = (await read(request, _OnePost)).post
    await request.app[RELAY].store.run(outcomes.resend, LOCAL_OPERATOR, post)
    return answer({"answer": f"Post {post} is back in the outbox."})
