"""Serve the calls that a bridge's person makes with its token: to see, attach and detach their own sessions."""

from dataclasses import replace

from aiohttp import web

from platforms.base import ChannelInfo, PlatformError
from relay.doctor import notify
from relay.errors import RelayError
from relay.hub.admin import attach_defaults, bridges
from relay.hub.bindings import bindings
from relay.hub.controls import operator
from relay.installation import channel_lookup
from relay.protocol import http
from relay.web.bridge_api.bridges import CALLER, body_of
from relay.web.calls import RELAY, Relay, answer

routes = web.RouteTableDef()


@routes.post(f"{http.PREFIX}hello")
async def hello(request: web.Request) -> web.Response:
    caller = request[CALLER]
    return answer(await caller.store.run(bridges.welcome, caller.digest))


@routes.post(f"{http.PREFIX}attach")
async def attach(request: web.Request) -> web.Response:
    caller = request[CALLER]
    wanted = await body_of(request, http.Attach)
    bridge = await caller.store.run(bridges.identify, caller.digest)
    written = await caller.store.run(attach_defaults.choose_channel, bridge.name, wanted)
    channel = await _find_open_channel(request.app[RELAY], bridge, written)
    attached = await caller.store.run(bridges.attach, caller.policy, caller.digest, channel, wanted)
    names = await caller.names.of(attached.people)
    people = {f"{names[each]} ({each})" if each in names else each: role for each, role in attached.people.items()}
    return answer(replace(attached, people=people))


@routes.post(f"{http.PREFIX}detach")
async def detach(request: web.Request) -> web.Response:
    caller = request[CALLER]
    wanted = await body_of(request, http.Detach)
    channel = await caller.store.run(bindings.named_channel, wanted.channel) if "#" in wanted.channel else None
    if not channel:
        _, _, channel = request.app[RELAY].installation.parse_channel(wanted.channel)
    result = await caller.store.run(
        operator.detach_for_bridge, caller.policy, caller.digest, channel or "", wanted.name
    )
    return answer(str(result))


@routes.post(f"{http.PREFIX}openable")
async def openable(request: web.Request) -> web.Response:
    caller = request[CALLER]
    wanted = await body_of(request, http.FindOpenable)
    return answer(await caller.store.run(bridges.find_openable, caller.digest, wanted))


@routes.post(f"{http.PREFIX}opened")
async def opened(request: web.Request) -> web.Response:
    caller = request[CALLER]
    await caller.store.run(bridges.announce_opened, caller.digest, await body_of(request, http.Opened))
    return answer(None)


@routes.post(f"{http.PREFIX}recipient")
async def recipient(request: web.Request) -> web.Response:
    """Answer with the reason why this bridge's alerts cannot go to the recipient, or with an empty text."""
    caller = request[CALLER]
    to = (await body_of(request, http.Recipient)).to
    problem = await caller.store.run(bridges.problem_with_recipient, caller.policy, caller.digest, to)
    return answer(problem or await notify.problem_with_recipient(to, request.app[RELAY].platforms))


async def _find_open_channel(relay: Relay, bridge: bridges.BridgeInfo, written: str) -> ChannelInfo:
    """Look a channel up for a bridge, without revealing anything about a channel that is not open to it."""
    _, _, channel_id = relay.installation.parse_channel(written)
    if channel_id and channel_id not in bridge.channels:
        raise bridge.not_open(written)
    try:
        channel = (await channel_lookup.find(relay.installation, written, connected=relay.platforms)).channel
    except (RelayError, PlatformError):
        if channel_id:
            raise
        raise bridge.not_open(written) from None
    if channel.id not in bridge.channels:
        raise bridge.not_open(written)
    return channel
