"""Serve the page's form for attaching: the sessions to choose from, directory completion, and the attach itself."""

import asyncio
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
from relay.config.room_notation import ROOM
from relay.errors import UsageError
from relay.hub.admin import attaching
from relay.hub.bindings import bindings
from relay.hub.core.access import LOCAL_OPERATOR
from relay.installation import channel_lookup, session_lookup
from relay.protocol.http import Attach
from relay.protocol.messages import LOCAL_BRIDGE
from relay.store.database import Transaction
from relay.web.calls import RELAY, Fields, answer, read
from runtimes.base import SessionInfo

routes = web.RouteTableDef()

_MAX_SESSIONS = 500
_MAX_COMPLETIONS = 50
_ROOM_NAME_CHARS = 34  # This leaves room for a number.


class _TypedPath(Fields):
    path: str = Field(max_length=4096)


class _AttachRequest(Fields):
    runtime: str
    session: str = Field(default="", max_length=500)
    directory: str = Field(default="", max_length=4096)  # In place of a session: start a new one there.
    channel: str = Field(default="", max_length=500)  # By default, a new room.
    owner: str = Field(default="", max_length=100)
    name: str = Field(default="", max_length=100)
    mode: Literal["mention", "dedicated"] | None = None


@routes.get("/api/sessions")
async def sessions(request: web.Request) -> web.Response:
    runtimes = request.app[RELAY].runtimes
    listing = await list_sessions(runtimes)
    newest = [replace(each, first_prompt=excerpt(each.first_prompt, 200)) for each in listing.sessions[:_MAX_SESSIONS]]
    return answer(
        {
            "sessions": newest,
            "installed": [name for name in runtimes if name not in listing.missing],
            "missing": listing.missing,
            "broken": listing.broken,
            "home": str(Path.home()),
        }
    )


@routes.get("/api/directories")
async def directories(request: web.Request) -> web.Response:
    typed = await read(request, _TypedPath)
    return answer(await asyncio.to_thread(_complete_directory, typed.path))


@routes.post("/api/bindings")
async def attach(request: web.Request) -> web.Response:
    relay = request.app[RELAY]
    form = await read(request, _AttachRequest)
    if form.runtime not in relay.runtimes or bool(form.session) == bool(form.directory):
        raise UsageError(f"Name a runtime ({', '.join(relay.runtimes)}), and either a session or a directory.")
    runtime = relay.runtimes[form.runtime]
    if form.session:
        _, info = await session_lookup.choose({form.runtime: runtime}, form.session)
    else:
        info = SessionInfo("", _real_directory(form.directory), "")
    written = form.channel.strip() or await relay.store.run(_unused_room, info.directory)
    channel = (await channel_lookup.find(relay.installation, written, connected=relay.platforms)).channel
    wanted = Attach(form.runtime, info, owner=form.owner, name=form.name.strip(), mode=form.mode)
    policy = relay.installation.policy
    if not form.session:
        # The session is created last, so that a refusal leaves none behind.
        await relay.store.run(attaching.check, policy, LOCAL_BRIDGE, channel, wanted)
        info = await runtime.validate(await runtime.new(None, time.time(), info.directory))
        wanted = replace(wanted, info=info)
    attached = await relay.store.run(attaching.attach, policy, LOCAL_OPERATOR, LOCAL_BRIDGE, channel, wanted)
    warning = " ".join([info.warning, *attached.remarks]).strip()
    return answer({"channel": attached.channel, "permissions": info.permissions, "warning": warning})


def _real_directory(written: str) -> str:
    """Resolve a directory that was typed on the page, or raise if there is none."""
    path = os.path.expanduser(written.strip())  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    if not Path(path).is_absolute():
        raise UsageError(f"'{written}' is not a full path. Begin it with / or ~/.")
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a long name)
        raise UsageError(f"'{written}' is not a directory on this machine. Check its spelling, or create it.")
    return str(Path(path).resolve())


def _complete_directory(typed: str) -> list[str]:
    """Return the directories that begin with what was typed. Hidden ones appear once their dot is typed."""
    parent, slash, prefix = typed.rpartition("/")
    try:
        with os.scandir(_real_directory(parent + slash)) as entries:
            names = [entry.name for entry in entries if entry.name.startswith(prefix) and entry.is_dir()]
    except (OSError, ValueError, UsageError):
        return []
    shown = sorted(name for name in names if name.isprintable() and (prefix or not name.startswith(".")))
    return [f"{parent}/{name}/" for name in shown[:_MAX_COMPLETIONS]]


def _unused_room(tx: Transaction, directory: str) -> str:
    """Return a room that is named after the directory and has never had an agent."""
    name = re.sub(r"[^\w.-]+", "-", Path(directory).name.lower()).strip(".-")[:_ROOM_NAME_CHARS] or "room"
    room = f"{ROOM}:{name}"
    candidates = itertools.chain([room], (f"{room}-{number}" for number in itertools.count(2)))
    return next(channel for channel in candidates if not bindings.latest(tx, channel))
