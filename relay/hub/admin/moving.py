"""Follows a channel whose service has given it a new id, as Telegram does when a group becomes a supergroup."""

from sqlmodel import SQLModel, col, select, update

from relay.hub.core import access, audit
from relay.store.database import Topic, Transaction
from relay.store.tables import Channel, Receipt, Token


def move_channel(tx: Transaction, old: str, new: str) -> None:
    """Give all that belongs to a channel its new id, unless someone has already attached an agent under that."""
    before = tx.get(Channel, old)
    is_taken = tx.get(Channel, new) is not None
    if not before or is_taken:
        return
    tx.add(Channel.model_validate(before, update={"id": new}))
    # What was decided under the new id was decided as if the channel had no agent.
    for receipt in tx.exec(select(Receipt).where(col(Receipt.channel) == new)):
        tx.delete(receipt)
    tx.flush()
    for table in SQLModel.metadata.sorted_tables:
        if "channel" in table.c:
            tx.exec(update(table).where(table.c.channel == old).values(channel=new))
    tx.expire_all()
    for token in tx.exec(select(Token)):
        if old in token.channels:
            token.channels = [new if each == old else each for each in token.channels]
    tx.delete(before)
    audit.record(tx, access.RELAY, "moved", new, detail=f"it was {old}")
    for topic in Topic:
        tx.wake(topic)
