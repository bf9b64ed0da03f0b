"""Says whose machine each bridge runs on. Only that person may reach its sessions that were never attached."""

from sqlmodel import col, select

from relay.hub.core.access import LOCAL_OPERATOR, Policy
from relay.protocol.messages import LOCAL_BRIDGE
from relay.store.database import Transaction
from relay.store.tables import Token, TokenKind


def of_person(tx: Transaction, policy: Policy, person: str) -> list[str]:
    """Return the names of the person's bridges. An admin has the hub's own, and those whose tokens name nobody."""
    is_admin = person in policy.admins
    holders = [person, LOCAL_OPERATOR] if is_admin else [person]
    tokens = select(Token.name).filter_by(kind=TokenKind.BRIDGE, revoked_at=None, is_unconfirmed=False)
    names = tx.exec(tokens.where(col(Token.person).in_(holders)).order_by(col(Token.name))).all()
    return [LOCAL_BRIDGE, *names] if is_admin else list(names)
