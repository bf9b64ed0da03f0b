"""Fill in what an attach leaves out: the channel, the owner and the mode. The rules are the same on every machine."""

from dataclasses import replace

from sqlmodel import col, select
from sqlmodel.sql.expression import SelectOfScalar

from relay.config import addresses
from relay.errors import UsageError
from relay.hub.bindings import bindings
from relay.hub.core.access import Policy
from relay.protocol.http import Attach
from relay.store.database import Transaction
from relay.store.tables import Binding, Session, Token, TokenKind


def choose_channel(tx: Transaction, bridge: str, wanted: Attach) -> str:
    """Return the channel to attach to, as a person would write it.

    It is the first of: the channel named, the one last used for the directory, the `default_channel` of the session's
    machine, and the only channel that is open to its bridge.
    """
    if wanted.channel:
        return wanted.channel
    if last := tx.exec(_bindings_on(bridge).where(Binding.directory == wanted.info.directory)).first():
        return last.channel
    if wanted.default_channel:
        return wanted.default_channel
    token = _token_of(tx, bridge)
    if not token:
        raise UsageError(
            "No channel has been used for this directory. Name one, as in `relay attach --here slack:C0123 "
            "--owner U0123`, or set `default_channel` in the config."
        )
    if len(token.channels) != 1:
        raise UsageError(f"Name the channel. Open to this bridge: {', '.join(token.channels) or 'none yet'}.")
    return token.channels[0]


def with_owner_and_mode(tx: Transaction, policy: Policy, bridge: str, channel: str, wanted: Attach) -> Attach:
    """Return the request with its owner's full id, and with the mode that `--here` carries over.

    The owner is the first of: the person named, the last owner for this directory in the channel, the bridge's person,
    the last owner of any of this machine's agents in the channel, and the platform's only admin. Only `--here` uses
    earlier owners and the admin. Another machine's agents never count, or their owner would get this session.
    """
    platform = addresses.platform_of(channel)
    same_directory = same_machine = None
    admins = []
    if wanted.here:
        in_channel = _bindings_on(bridge).where(Binding.channel == channel)
        same_directory = tx.exec(in_channel.where(Binding.directory == wanted.info.directory)).first()
        same_machine = tx.exec(in_channel).first()
        admins = [admin for admin in policy.admins if addresses.platform_of(admin) == platform]
    token = _token_of(tx, bridge)

    if wanted.owner:
        owner = wanted.owner
    elif same_directory:
        owner = same_directory.owner
    elif token and addresses.platform_of(token.person) == platform:
        owner = token.person
    elif same_machine:
        owner = same_machine.owner
    else:
        owner = admins[0] if len(admins) == 1 else ""

    earlier = same_directory or same_machine
    mode = wanted.mode or (earlier.mode.value if earlier else None)
    return replace(wanted, owner=addresses.parse_owner(owner, platform), mode=mode)


def _bindings_on(bridge: str) -> SelectOfScalar[Binding]:
    """Select a machine's bindings: attached ones before detached ones, and the most recently chosen first."""
    query = select(Binding).join(Session).where(Session.bridge == bridge, bindings.IS_ORDINARY)
    return query.order_by(col(Binding.detached_at).is_not(None), col(Binding.chosen_at).desc(), col(Binding.id).desc())


def _token_of(tx: Transaction, bridge: str) -> Token | None:
    """Return the bridge's token. The hub's own machine has none."""
    token = tx.get(Token, bridge)
    return token if token and token.kind is TokenKind.BRIDGE else None
