"""Check the token that comes with a call. Only the digests of tokens are stored."""

from relay.errors import CallRefused
from relay.protocol.http import TOKEN_REFUSED
from relay.store.database import Transaction
from relay.store.queries import access as queries
from relay.store.tables import Secret, TokenKind


def check(tx: Transaction, digest: str, kind: TokenKind) -> Secret:
    name_if_valid(tx, digest, kind)
    return tx.get_one(Secret, digest)


def bridge_name(tx: Transaction, digest: str) -> str:
    """Return the name of the bridge whose token has this digest, or raise if the token is not valid."""
    return name_if_valid(tx, digest, TokenKind.BRIDGE)


def name_if_valid(tx: Transaction, digest: str, kind: TokenKind) -> str:
    if not (validity := queries.token_validity(tx, digest, kind)):
        raise CallRefused(TOKEN_REFUSED, f"The hub has no such {kind} token. Check RELAY_TOKEN.")
    name, revoked_at, expires_at, is_unconfirmed = validity
    if revoked_at is not None:
        raise CallRefused(TOKEN_REFUSED, "This token has been revoked. Ask the hub's admin for a new one.")
    if expires_at is not None and expires_at <= tx.now:
        fix = f"Ask the hub's admin to run `relay token rotate {name}`."
        raise CallRefused(TOKEN_REFUSED, f"This token has expired. {fix}")
    if is_unconfirmed:
        fix = "Ask the hub's admin to run `relay confirm-access`."
        raise CallRefused(TOKEN_REFUSED, f"The hub was restored from a backup, so this token is off. {fix}")
    return name
