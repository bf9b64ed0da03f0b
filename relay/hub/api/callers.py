"""Who is calling, checked in the transaction of every call."""

from collections.abc import Sequence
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
    tx: Transaction
    policy: Policy
    roots: Sequence[Path]
    id: str  # owns what it makes
    name: str
    person: str
    channels: Sequence[str]
    token: Token | None = None
    turn: Command | None = None  # in place of a token: it is an agent that the relay runs, in this turn

    @property
    def actor(self) -> str:
        return f"{'agent' if self.turn else 'token'} {self.name}"

    def require(self, channel: str) -> None:
        if channel not in self.channels:
            fix = f"An admin can grant it with `relay token open {self.name} CHANNEL`." * bool(self.token)
            raise CallRefused(
                "not_found", f"This token has no such channel. channels.list names its own. {fix}".strip()
            )


def not_found(what: str) -> CallRefused:
    return CallRefused("not_found", f"This token has no such {what}. Check the id.")


def identify(tx: Transaction, policy: Policy, roots: Sequence[Path], digest: str) -> Caller:
    """A session's token acts for the person whose turn it is, so that nobody gains its owner's reach through it."""
    if tx.get(Secret, digest) or not (session := tx.exec(select(Session).filter_by(token_digest=digest)).first()):
        token = tokens.check(tx, digest, TokenKind.AGENT).token
        return Caller(tx, policy, roots, token.name, token.name, token.person, token.channels, token)
    turn = leases.active_command(tx, session)
    if not (turn and turn.state is State.RUNNING and turn.binding.gets_token and turn.binding.detached_at is None):
        raise CallRefused(TOKEN_REFUSED, "A session's token works only during its turns, and while `/token` is on.")
    own_id = f"@{turn.binding_id}/{turn.author}"  # which no token can be named
    return Caller(tx, policy, roots, own_id, turn.binding.name, turn.author, [turn.channel], turn=turn)
