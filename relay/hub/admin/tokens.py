"""Create, rotate, revoke and list the tokens of bridges and of the API. Only their digests are stored."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import col, select, update

from relay.errors import Conflict, RelayError, UsageError
from relay.hub import queue
from relay.hub.bindings import lifecycle
from relay.hub.core import audit
from relay.hub.core.access import RELAY
from relay.hub.dispatch import results
from relay.hub.queue import presence
from relay.protocol.http import digest_of, new_token
from relay.protocol.messages import LOCAL_BRIDGE
from relay.store.database import Topic, Transaction
from relay.store.tables import Binding, Bridge, Command, Job, Participant, Secret, Session, Token, TokenKind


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
    """Return the token with this name. Raise if there is none, or if it is revoked."""
    token = tx.get(Token, name.strip().lower())
    if not token or token.revoked_at is not None:
        raise RelayError(f"There is no token named '{name}', or it is revoked. `relay token list` shows them.")
    return token


def create(
    tx: Transaction,
    actor: str,
    name: str,
    kind: str,
    person: str,
    channels: Sequence[str],
    lifetime: float | None = None,
    directories: Sequence[str] = (),
    access: str = "",
) -> str:
    """Create a token, and return its secret. With no `lifetime` in seconds, it never expires.

    An agent token's jobs may start sessions in `directories`, which may do no more than `access` allows.
    """
    name, kind = name.strip().lower(), TokenKind(kind)
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,31}", name) or name == LOCAL_BRIDGE:
        raise UsageError(f"'{name}' cannot name a token. Use up to 32 letters, digits and dashes, but not `local`.")
    if earlier := tx.get(Token, name):
        _check_name_can_be_reused(tx, earlier, kind, person)
        for secret in _secrets_of(tx, earlier):
            tx.delete(secret)
    token = tx.merge(Token(name=name, kind=kind, person=person, channels=sorted(set(channels)), created_at=tx.now))
    token.revoked_at = None
    token.directories = list(directories)
    token.access = access
    tx.flush()
    _after_access_changed(tx, token, token.channels)
    if kind is TokenKind.BRIDGE and not tx.get(Bridge, name):
        tx.add(Bridge(name=name, offline_since=tx.now))
    audit.record(tx, actor, "token created", None, detail=f"{name} ({kind}) for {person}")
    return _issue_secret(tx, token, lifetime)


def rotate(tx: Transaction, actor: str, name: str, overlap: float, lifetime: float | None) -> str:
    """Give a token a new secret, and return it. The old secrets work for at most `overlap` more seconds.

    With no `lifetime`, the new secret lasts as long as the previous one did.
    """
    token = find(tx, name)
    old_secrets = _secrets_of(tx, token)
    previous = old_secrets[-1]
    if not lifetime and previous.expires_at:
        lifetime = previous.expires_at - previous.created_at
    overlap_ends_at = tx.now + overlap
    for secret in old_secrets:
        secret.expires_at = min(secret.expires_at or overlap_ends_at, overlap_ends_at)
    audit.record(tx, actor, "token rotated", None, detail=token.name)
    tx.wake(Topic.QUEUE, token.name)  # An open poll then checks its secret again.
    return _issue_secret(tx, token, lifetime)


def revoke(tx: Transaction, actor: str, name: str) -> None:
    """End a token at once, and give up on the turns that were running under it."""
    token = find(tx, name)
    token.revoked_at = tx.now
    results.give_up_on(tx, token.name, "The token of the agent's machine was revoked.")
    if bridge := tx.get(Bridge, token.name):
        presence.go_offline(tx, bridge)
    tx.exec(update(Participant).where(col(Participant.caller) == token.name).values(has_left=True))
    _after_access_changed(tx, token, token.channels)
    audit.record(tx, actor, "token revoked", None, detail=token.name)
    tx.wake(Topic.QUEUE, token.name)  # This ends its open poll.


def set_channel(tx: Transaction, actor: str, name: str, channel: str, *, is_open: bool) -> Token:
    """Open a channel to a token, or close it."""
    token = find(tx, name)
    if is_open:
        token.channels = sorted({*token.channels, channel})
    elif channel in token.channels:
        token.channels = sorted(set(token.channels) - {channel})
    else:
        raise RelayError(f"{channel} is not open to {token.name}. `relay token list` shows what is.")
    _after_access_changed(tx, token, [channel])
    audit.record(tx, actor, "channel opened" if is_open else "channel closed", channel, detail=token.name)
    return token


def worker_for(tx: Transaction, channel: str, name: str | None) -> Token:
    """Return the agent token for an external agent's worker: the one named, or the only one that has the channel."""
    valid = select(Token).where(Token.kind == TokenKind.AGENT, col(Token.revoked_at).is_(None))
    granted = [each for each in tx.exec(valid) if channel in each.channels]
    matches = [each for each in granted if not name or each.name == name.lower()]
    if len(matches) != 1:
        fix = f"`relay token create NAME --kind agent --channel {channel}` makes one."
        names = ", ".join(each.name for each in granted) or "none"
        raise RelayError(f"Name its agent token with --worker. Those that have the channel: {names}. {fix}")
    return matches[0]


def listed(tx: Transaction, *, serving: bool) -> list[TokenStatus]:
    """Return the status of every token, by name. Unless a hub is `serving`, no bridge counts as online."""
    return [_status_of(tx, token, serving=serving) for token in tx.exec(select(Token).order_by(Token.name)).all()]


def _status_of(tx: Transaction, token: Token, *, serving: bool) -> TokenStatus:
    expires_at = _secrets_of(tx, token)[-1].expires_at
    bridge = tx.get(Bridge, token.name)
    if token.revoked_at:
        state = "revoked"
    elif expires_at and expires_at <= tx.now:
        state = "expired"
    elif token.is_unconfirmed:
        state = "unconfirmed"
    elif bridge:
        state = "online" if serving and bridge.offline_since is None else "offline"
    else:
        state = "valid"
    return TokenStatus(
        name=token.name,
        kind=token.kind,
        person=token.person,
        state=state,
        channels=token.channels,
        created_at=token.created_at,
        expires_at=expires_at,
        seen_at=bridge.seen_at if bridge and bridge.seen_at else None,
        directories=token.directories,
        access=token.access,
    )


def _check_name_can_be_reused(tx: Transaction, earlier: Token, kind: TokenKind, person: str) -> None:
    """Raise if the earlier token is still valid, or if someone else would inherit its sessions or jobs."""
    name = earlier.name
    if earlier.revoked_at is None:
        raise Conflict(f"There is a token named {name}. `relay token rotate {name}` gives it a new secret.")
    if (earlier.person, earlier.kind) == (person, kind):
        return
    if TokenKind.AGENT in (kind, earlier.kind) or tx.exec(select(Session).filter_by(bridge=name)).first():
        raise Conflict(
            f"{name} was the {earlier.kind} of {earlier.person}, whose things it would get. Use another name."
        )


def _secrets_of(tx: Transaction, token: Token) -> Sequence[Secret]:
    return tx.exec(select(Secret).where(Secret.name == token.name).order_by(col(Secret.created_at))).all()


def _issue_secret(tx: Transaction, token: Token, lifetime: float | None) -> str:
    secret = new_token()
    expires_at = None if lifetime is None else tx.now + lifetime
    tx.add(Secret(digest=digest_of(secret), name=token.name, created_at=tx.now, expires_at=expires_at))
    return secret


def _after_access_changed(tx: Transaction, token: Token, channels: Sequence[str]) -> None:
    """Update these channels for an agent token. Where it has lost access, cancel its waiting jobs.

    The sessions that its jobs created there are detached too, since they were started under that access.
    """
    if token.kind is not TokenKind.AGENT:
        return
    for channel in channels:
        lifecycle.review_channel(tx, channel)
        if token.revoked_at is None and channel in token.channels:
            continue
        jobs = select(Command).join(Job).where(Job.caller == token.name, Command.channel == channel)
        for command in tx.exec(jobs.where(col(Command.state).in_(queue.WAITING))).all():
            queue.cancel(tx, command, RELAY, "its token no longer has access")
        for command in tx.exec(jobs.join(Binding).where(col(Binding.thread_only))).all():
            command.binding.detached_at = command.binding.detached_at or tx.now
