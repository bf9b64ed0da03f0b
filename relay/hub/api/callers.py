"""Identifies who is calling the API. This is checked again in the transaction of every call."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlmodel import select

from relay.errors import CallRefused
from relay.hub.core.access import Policy
from relay.hub.dispatch import leases, tokens
from relay.protocol.http import TOKEN_REFUSED
from relay.store.database import Transaction
from relay.store.tables import Command, Secret, Session, State, Token, TokenKind


@dataclass(frozen=True, slots=True)
class Caller:
    """The holder of an agent token, or an agent in one of its turns, together with the call's transaction."""

    tx: Transaction
    policy: Policy
    roots: Sequence[Path]
    id: str  # Jobs, files and participants belong to this id.
    name: str
    person: str
    channels: Sequence[str]
    token: Token | None = None
    turn: Command | None = None  # This is set in place of `token` for an agent that the relay runs.
    open_sessions: Collection[int] = ()

    @property
    def actor(self) -> str:
        """Return the caller's name as the audit log and chat show it."""
        return f"{'agent' if self.turn else 'token'} {self.name}"

    @property
    def on_behalf(self) -> str:
        """Say for whom the caller acts, for the audit log. For an agent, that need not be its owner."""
        return f"for {self.person}, owner {self.turn.binding.owner}" if self.turn else f"for {self.person}"

    def require_channel(self, channel: str) -> None:
        """Refuse the call unless this channel is granted to the caller."""
        if channel not in self.channels:
            message = "This token has no such channel. channels.list names its own."
            if self.token:
                message += f" An admin can grant it with `relay token open {self.name} CHANNEL`."
            raise CallRefused("not_found", message)


def not_found(what: str) -> CallRefused:
    """Return the refusal for something that does not exist or belongs to another caller. The two look the same."""
    return CallRefused("not_found", f"This token has no such {what}. Check the id.")


def identify(tx: Transaction, policy: Policy, roots: Sequence[Path], digest: str) -> Caller:
    """Return the caller whose token has this digest, or refuse the call.

    A session's token acts for the person who prompted the running turn, so that nobody gains the owner's rights by it.
    """
    session = None if tx.get(Secret, digest) else tx.exec(select(Session).filter_by(token_digest=digest)).first()
    if not session:
        token = tokens.check(tx, digest, TokenKind.AGENT).token
        return Caller(
            tx, policy, roots, id=token.name, name=token.name, person=token.person, channels=token.channels, token=token
        )
    turn = leases.active_command(tx, session)
    if not (turn and turn.state is State.RUNNING and turn.binding.gets_token and turn.binding.detached_at is None):
        raise CallRefused(TOKEN_REFUSED, "A session's token works only during its turns, and while `/token` is on.")
    caller_id = f"@{turn.binding_id}/{turn.author}"  # No token can have such a name.
    return Caller(
        tx, policy, roots, id=caller_id, name=turn.binding.name, person=turn.author, channels=[turn.channel], turn=turn
    )
