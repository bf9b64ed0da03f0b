"""What a bridge's token lets its person do, and what the hub's operator can see of a bridge.

A function that takes a token's digest checks it in the same transaction, so a token that was just revoked does nothing.
"""

from dataclasses import dataclass

from platforms.base import ChannelInfo
from relay.errors import CallRefused, Conflict, RelayError, UsageError
from relay.hub.admin import attaching, opening, tokens
from relay.hub.bindings import agent_names, bindings, status
from relay.hub.core.access import LOCAL_OPERATOR, Policy
from relay.hub.dispatch import tokens as token_checks
from relay.hub.features.terminal import alerts
from relay.protocol.http import Attach, Attached, FindOpenable, Openable, Opened, Welcome
from relay.store.database import Transaction
from relay.store.tables import EXTERNAL, Binding, Bridge, Token, TokenKind


@dataclass(frozen=True, slots=True)
class BridgeInfo:
    name: str
    person: str
    channels: tuple[str, ...]  # The channels that its person may attach sessions to.
    is_online: bool

    @property
    def actor(self) -> str:
        """Return who the audit trail names for an action that came through this bridge."""
        return f"bridge {self.name}" if self.person == LOCAL_OPERATOR else self.person

    def not_open(self, written: str) -> CallRefused:
        """Return the refusal for a channel that is not open to this bridge, whether or not the channel exists."""
        fix = f"An admin can open it, on the hub: relay token open {self.name} {written}"
        return CallRefused("not_found", f"{written} is not open to this bridge. {fix}")


def find(tx: Transaction, name: str) -> BridgeInfo:
    """Return the bridge that the operator names."""
    return _info_of(tx, tokens.find(tx, name))


def identify(tx: Transaction, digest: str) -> BridgeInfo:
    """Return the bridge whose token has this digest, or raise if the token is not valid."""
    return _info_of(tx, token_checks.check(tx, digest, TokenKind.BRIDGE).token)


def welcome(tx: Transaction, digest: str) -> Welcome:
    """Tell a bridge's machine what the hub knows of its token and its bindings."""
    secret = token_checks.check(tx, digest, TokenKind.BRIDGE)
    bridge = _info_of(tx, secret.token)
    return Welcome(
        name=bridge.name,
        person=bridge.person,
        online=bridge.is_online,
        channels=bridge.channels,
        bindings=tuple(status.on_bridge(tx, bridge.name)),
        expires_at=secret.expires_at,
        thread_only=tuple(status.on_bridge(tx, bridge.name, thread_only=True)),
    )


def attach(tx: Transaction, policy: Policy, digest: str, channel: ChannelInfo, wanted: Attach) -> Attached:
    """Attach one of the bridge's sessions, within the limits of its token."""
    bridge = identify(tx, digest)
    agent_names.check_valid(wanted.runtime)
    if wanted.runtime == EXTERNAL:
        raise UsageError("An external agent is attached on the hub.")
    if channel.id not in bridge.channels:
        raise bridge.not_open(channel.id)
    agents = bindings.attached_in(tx, channel.id)
    if wanted.traits.default and any(each.is_default and each.session.bridge != bridge.name for each in agents):
        raise Conflict("Another person's agent is the default there. Attach this one without --default.")
    return attaching.attach(tx, policy, bridge.actor, bridge.name, channel, wanted)


def own_binding(tx: Transaction, bridge: str, channel: str, name: str) -> Binding:
    """Return the bridge's binding in a channel. For a bridge, the bindings of other machines do not exist."""
    in_threads = bindings.thread_only_in(tx, channel) if name else []
    own = [each for each in bindings.attached_in(tx, channel) + in_threads if each.session.bridge == bridge]
    if not name and len(own) > 1:
        raise UsageError(f"Say which with --name: {', '.join(each.name for each in own)}.")
    binding = bindings.by_name(own, name) if name else next(iter(own), None)
    if not binding:
        raise CallRefused("not_found", "This bridge has no such binding. `relay status` lists its own.")
    return binding


def problem_with_recipient(tx: Transaction, policy: Policy, digest: str, to: str) -> str:
    """Return why the bridge may not send its alerts to this recipient, or an empty text."""
    bridge = identify(tx, digest)
    try:
        alerts.check_recipient(tx, policy, bridge.name, to)
    except CallRefused as refusal:
        if bridge.person == LOCAL_OPERATOR:
            return "This bridge's token names no person. Under [notify], `to` must be an admin of the hub, or a room."
        return f"{refusal} That is {bridge.person}."
    return ""


def find_openable(tx: Transaction, digest: str, wanted: FindOpenable) -> list[Openable]:
    """Return the bridge's sessions that `relay open` can resume."""
    return opening.find(tx, identify(tx, digest).name, wanted)


def announce_opened(tx: Transaction, digest: str, session: Opened) -> None:
    """Tell the channels of one of the bridge's sessions that it has been resumed in a terminal."""
    bridge = identify(tx, digest)
    opening.announce(tx, bridge.actor, bridge.name, session.runtime, session.reference)


def _info_of(tx: Transaction, token: Token) -> BridgeInfo:
    bridge = tx.get(Bridge, token.name)
    if not bridge:
        raise RelayError(f"{token.name} is not a bridge's token. `relay token list` shows the kinds.")
    return BridgeInfo(token.name, token.person, tuple(token.channels), is_online=bridge.offline_since is None)
