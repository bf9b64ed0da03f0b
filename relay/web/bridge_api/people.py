"""What a bridge's person may do with its token: see, attach and detach their own sessions."""

from dataclasses import replace

from aiohttp import web

from platforms.base import ChannelInfo, PlatformError
from relay.config import addresses
from relay.errors import CallRefused, Conflict, RelayError, UsageError
from relay.hub import controls
from relay.hub.admin import attaching
from relay.hub.bindings import agent_names, bindings, status
from relay.hub.core.access import LOCAL_OPERATOR
from relay.hub.dispatch import tokens
from relay.hub.dispatch.service import Dispatch
from relay.protocol import http
from relay.store.database import Transaction
from relay.store.tables import EXTERNAL, Bridge, Role, Token, TokenKind
from relay.web.bridge_api.bridges import CALLER, body_of
from relay.web.calls import RELAY, Relay, answer

routes = web.RouteTableDef()


def _token(tx: Transaction, caller: Dispatch) -> Token:
    return tokens.check(tx, caller.digest, TokenKind.BRIDGE).token


def _actor(token: Token) -> str:
    return f"bridge {token.name}" if token.person == LOCAL_OPERATOR else token.person


@routes.post(f"{http.PREFIX}hello")
async def hello(request: web.Request) -> web.Response:
    caller = request[CALLER]

    def welcome(tx: Transaction) -> http.Welcome:
        secret = tokens.check(tx, caller.digest, TokenKind.BRIDGE)
        shown = tuple(status.on_bridge(tx, caller.bridge))
        token, online = secret.token, tx.get_one(Bridge, caller.bridge).offline_since is None
        return http.Welcome(token.name, token.person, online, tuple(token.channels), shown, secret.expires_at)

    return answer(await caller.store.run(welcome))


def _not_open(token: Token, written: str) -> CallRefused:
    fix = f"An admin can open it, on the hub: relay token open {token.name} {written}"
    return CallRefused("not_found", f"{written} is not open to this bridge. {fix}")


async def _open_channel(relay: Relay, token: Token, written: str) -> ChannelInfo:
    """It tells nothing of a channel that is not open to the token."""
    name, rest, known = relay.installation.parse_channel(written)
    found = ChannelInfo(known or "", "", "The channel was not checked: the hub cannot reach it.")
    if name in relay.platforms and (not known or known in token.channels):
        try:
            found = await relay.platforms[name].find_channel(rest)
        except PlatformError as error:
            found = replace(found, warning=f"The channel could not be checked: {error}.")
    if found.id not in token.channels:
        raise _not_open(token, written)
    return found


@routes.post(f"{http.PREFIX}attach")
async def attach(request: web.Request) -> web.Response:
    relay, caller, wanted = request.app[RELAY], request[CALLER], await body_of(request, http.Attach)
    agent_names.check_valid(wanted.runtime)
    if wanted.runtime == EXTERNAL:
        raise UsageError("An external agent is attached on the hub.")
    token = await relay.store.run(_token, caller)
    last = await relay.store.run(attaching.last_binding_for, token.name, wanted.info.directory)
    if not (written := wanted.channel or (last and last.channel) or (len(token.channels) == 1 and token.channels[0])):
        raise UsageError(f"Name the channel. Open to this bridge: {', '.join(token.channels) or 'none yet'}.")
    channel = await _open_channel(relay, token, written)
    platform, owner = addresses.platform_of(channel.id), wanted.owner
    if last and last.channel == channel.id and wanted.here:
        owner, wanted = owner or last.owner, replace(wanted, mode=wanted.mode or last.mode.value)
    owner = addresses.parse_owner(owner or token.person * (addresses.platform_of(token.person) == platform), platform)

    def place(tx: Transaction) -> http.Attached:
        if channel.id not in _token(tx, caller).channels:
            raise _not_open(token, written)
        if wanted.traits.default and any(
            each.is_default and each.session.bridge != token.name for each in bindings.attached_in(tx, channel.id)
        ):
            raise Conflict("Another person's agent is the default there. Attach this one without --default.")
        joined = attaching.place(tx, _actor(token), token.name, channel, replace(wanted, owner=owner))
        return attaching.describe(tx, caller.policy, joined, channel)

    attached = await relay.store.run(place)
    names = await caller.names.of(attached.people)
    people = {f"{names[each]} ({each})" if each in names else each: role for each, role in attached.people.items()}
    return answer(replace(attached, people=people))


@routes.post(f"{http.PREFIX}detach")
async def detach(request: web.Request) -> web.Response:
    relay, caller, wanted = request.app[RELAY], request[CALLER], await body_of(request, http.Detach)

    def run(tx: Transaction) -> str:
        channel = bindings.named_channel(tx, wanted.channel) if "#" in wanted.channel else None
        channel = channel or relay.installation.parse_channel(wanted.channel)[2]
        own = [
            each for each in bindings.attached(tx) if (each.channel, each.session.bridge) == (channel, caller.bridge)
        ]
        if not (own := [each for each in own if wanted.name.lower() in ("", each.name.lower())]):
            raise CallRefused("not_found", "This bridge has no such binding. `relay status` lists its own.")
        if own[1:]:
            raise RelayError(f"Say which with --name: {', '.join(each.name for each in own)}.")
        call = controls.Call(tx, caller.policy, own[0], _actor(_token(tx, caller)), Role.OWNER)
        return f"{own[0].name} in {channel}: {controls.run(call, 'detach')}"

    return answer(await relay.store.run(run))


@routes.post(f"{http.PREFIX}opened")
async def opened(request: web.Request) -> web.Response:
    caller, session = request[CALLER], await body_of(request, http.Opened)

    def announce(tx: Transaction) -> None:
        attaching.announce_opened(tx, _actor(_token(tx, caller)), caller.bridge, session.runtime, session.reference)

    await caller.store.run(announce)
    return answer(None)
