"""Making, rotating, revoking and checking tokens. Only their digests are stored."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import col, select, update

from relay.errors import CallRefused, Conflict, RelayError, UsageError
from relay.hub import queue
from relay.hub.bindings import bindings
from relay.hub.core import audit
from relay.hub.core.access import RELAY
from relay.hub.dispatch import results
from relay.hub.queue import presence
from relay.protocol.http import TOKEN_REFUSED, digest_of, new_token
from relay.protocol.messages import LOCAL_BRIDGE
from relay.store.database import Topic, Transaction
from relay.store.prepared import Prepared
from relay.store.tables import Binding, Bridge, Command, Job, Participant, Secret, Session, Token, TokenKind

_VALIDITY = Prepared("""
    SELECT token.name, revoked_at, expires_at, is_unconfirmed FROM secret JOIN token ON token.name = secret.name
    WHERE digest = :digest AND kind = :kind
""")


@dataclass(frozen=True, slots=True)
class TokenStatus:
    name: str
    kind: str
    person: str
    state: str  # "online", "offline", "valid", "unconfirmed", "expired" or "revoked"
    channels: list[str]
    created_at: float
    expires_at: float | None
    seen_at: float | None
    directories: list[str]
    access: str


def find(tx: Transaction, name: str) -> Token:
    if not (token := tx.get(Token, name.strip().lower())) or token.revoked_at is not None:
        raise RelayError(f"There is no token named '{name}', or it is revoked. `relay token list` shows them.")
    return token


def _secrets_of(tx: Transaction, token: Token) -> Sequence[Secret]:
    return tx.exec(select(Secret).where(Secret.name == token.name).order_by(col(Secret.created_at))).all()


def _issue(tx: Transaction, token: Token, lasts: float | None) -> str:
    secret = new_token()
    tx.add(Secret(digest=digest_of(secret), name=token.name, created_at=tx.now, expires_at=lasts and tx.now + lasts))
    return secret


def _review(tx: Transaction, token: Token, channels: Sequence[str]) -> None:
    """Jobs that have not begun, and their new sessions, go with the grant that they were started under."""
    for channel in channels if token.kind is TokenKind.AGENT else ():
        bindings.review_channel(tx, channel)
        if token.revoked_at is not None or channel not in token.channels:
            jobs = select(Command).join(Job).where(Job.caller == token.name, Command.channel == channel)
            for command in tx.exec(jobs.where(col(Command.state).in_(queue.WAITING))).all():
                queue.cancel(tx, command, RELAY, "its token no longer has access")
            for command in tx.exec(jobs.join(Binding).where(col(Binding.for_jobs))).all():
                command.binding.detached_at = command.binding.detached_at or tx.now


def create(
    tx: Transaction,
    actor: str,
    name: str,
    kind: TokenKind,
    person: str,
    channels: Sequence[str],
    lasts: float | None,
    directories: Sequence[str] = (),
    access: str = "",
) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,31}", name := name.strip().lower()) or name == LOCAL_BRIDGE:
        raise UsageError(f"'{name}' cannot name a token. Use up to 32 letters, digits and dashes, but not `local`.")
    if earlier := tx.get(Token, name):
        if earlier.revoked_at is None:
            raise Conflict(f"There is a token named {name}. `relay token rotate {name}` gives it a new secret.")
        has_left_things = (
            TokenKind.AGENT in (kind, earlier.kind) or tx.exec(select(Session).filter_by(bridge=name)).first()
        )
        if (earlier.person, earlier.kind) != (person, kind) and has_left_things:
            raise Conflict(
                f"{name} was the {earlier.kind} of {earlier.person}, whose things it would get. Use another name."
            )
        for old in _secrets_of(tx, earlier):
            tx.delete(old)
    wanted = Token(name=name, kind=kind, person=person, channels=sorted(set(channels)), created_at=tx.now)
    token = tx.merge(wanted)
    token.revoked_at, token.directories, token.access = None, list(directories), access
    tx.flush()
    _review(tx, token, token.channels)
    if kind is TokenKind.BRIDGE and not tx.get(Bridge, name):
        tx.add(Bridge(name=name, offline_since=tx.now))
    audit.record(tx, actor, "token created", None, detail=f"{name} ({kind}) for {person}")
    return _issue(tx, token, lasts)


def rotate(tx: Transaction, actor: str, name: str, overlap: float, lasts: float | None) -> str:
    """With no lifetime given, the new secret lasts as long as the last one did."""
    token = find(tx, name)
    *_, last = earlier = _secrets_of(tx, token)
    lasts = lasts or (last.expires_at and last.expires_at - last.created_at)
    for old in earlier:
        old.expires_at = min(old.expires_at or tx.now + overlap, tx.now + overlap)
    audit.record(tx, actor, "token rotated", None, detail=token.name)
    tx.wake(Topic.QUEUE)
    return _issue(tx, token, lasts)


def revoke(tx: Transaction, actor: str, name: str) -> None:
    (token := find(tx, name)).revoked_at = tx.now
    results.give_up_on(tx, token.name, "The token of the agent's machine was revoked.")
    if bridge := tx.get(Bridge, token.name):
        presence.go_offline(tx, bridge)
    tx.exec(update(Participant).where(col(Participant.caller) == token.name).values(has_left=True))
    _review(tx, token, token.channels)
    audit.record(tx, actor, "token revoked", None, detail=token.name)
    tx.wake(Topic.QUEUE)  # which ends its open poll


def set_channel(tx: Transaction, actor: str, name: str, channel: str, *, is_open: bool) -> Token:
    token = find(tx, name)
    if not (is_open or channel in token.channels):
        raise RelayError(f"{channel} is not open to {token.name}. `relay token list` shows what is.")
    token.channels = sorted({*token.channels, channel} if is_open else set(token.channels) - {channel})
    _review(tx, token, [channel])
    audit.record(tx, actor, "channel opened" if is_open else "channel closed", channel, detail=token.name)
    return token


def worker_for(tx: Transaction, channel: str, name: str | None) -> Token:
    """The token that works an external binding."""
    valid = select(Token).where(Token.kind == TokenKind.AGENT, col(Token.revoked_at).is_(None))
    granted = [each for each in tx.exec(valid) if channel in each.channels]
    if len(meant := [each for each in granted if not name or each.name == name.lower()]) != 1:
        fix = f"`relay token create NAME --kind agent --channel {channel}` makes one."
        names = ", ".join(each.name for each in granted) or "none"
        raise RelayError(f"Name its agent token with --worker. Those that have the channel: {names}. {fix}")
    return meant[0]


def check(tx: Transaction, digest: str, kind: TokenKind) -> Secret:
    name_if_valid(tx, digest, kind)
    return tx.get_one(Secret, digest)


def name_if_valid(tx: Transaction, digest: str, kind: TokenKind) -> str:
    if not (found := tx.rows(_VALIDITY, digest=digest, kind=kind.value)):
        raise CallRefused(TOKEN_REFUSED, f"The hub has no such {kind} token. Check RELAY_TOKEN.")
    name, revoked_at, expires_at, is_unconfirmed = found[0]
    if revoked_at is not None:
        raise CallRefused(TOKEN_REFUSED, "This token has been revoked. Ask the hub's admin for a new one.")
    if expires_at is not None and expires_at <= tx.now:
        fix = f"Ask the hub's admin to run `relay token rotate {name}`."
        raise CallRefused(TOKEN_REFUSED, f"This token has expired. {fix}")
    if is_unconfirmed:
        fix = "Ask the hub's admin to run `relay confirm-access`."
        raise CallRefused(TOKEN_REFUSED, f"The hub was restored from a backup, so this token is off. {fix}")
    return str(name)


def listed(tx: Transaction, *, serving: bool) -> list[TokenStatus]:
    found = []
    for token in tx.exec(select(Token).order_by(Token.name)).all():
        expires_at, bridge = _secrets_of(tx, token)[-1].expires_at, tx.get(Bridge, token.name)
        state = "online" if serving and bridge and bridge.offline_since is None else "offline" if bridge else "valid"
        state = "unconfirmed" if token.is_unconfirmed else state
        state = "revoked" if token.revoked_at else "expired" if expires_at and expires_at <= tx.now else state
        facts = (token.channels, token.created_at, expires_at, (bridge and bridge.seen_at) or None)
        found.append(TokenStatus(token.name, token.kind, token.person, state, *facts, token.directories, token.access))
    return found
