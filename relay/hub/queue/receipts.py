"""Every input is decided once, however often it is delivered."""

from dataclasses import dataclass

from sqlmodel import col, select

from platforms.base import Place, SendsPrivately
from relay.hub import outbox
from relay.hub.core import audit, capabilities, notices
from relay.store.database import Transaction
from relay.store.prepared import Prepared
from relay.store.tables import Receipt, ReceiptKind

NO_AGENT = "no agent was attached to the channel"
BEFORE_ATTACH = "it was written before the agent was attached"
NO_COMMAND_THREAD = "it does not mention the bot, and no command began its thread"
NO_ACCESS = "its author has no access"
DID_NOTHING = "it did nothing"
_TELL_EVERY_SECONDS = 3600
_EXISTS = Prepared("SELECT 1 FROM receipt WHERE channel = :channel AND source_key = :key")


@dataclass(frozen=True, slots=True)
class Verdict:
    kind: ReceiptKind
    reason: str = ""
    command_id: int | None = None
    private_notice: str = ""


def find(tx: Transaction, channel: str, source_key: str) -> Receipt | None:
    return tx.get(Receipt, (channel, source_key)) if tx.rows(_EXISTS, channel=channel, key=source_key) else None


def forget(tx: Transaction, receipt: Receipt) -> None:
    """Only for an input that was passed over for a reason which no longer holds."""
    tx.delete(receipt)
    tx.flush()


def record(tx: Transaction, place: Place, source_key: str, author: str, verdict: Verdict) -> None:
    if verdict.kind is ReceiptKind.REFUSED:
        audit.record(tx, author, "refused", place.channel, detail=verdict.reason)
    if is_told := verdict.private_notice and not _told_lately(tx, author):
        if capabilities.lacks(tx, place.channel, SendsPrivately):  # the notice then goes under the message
            place = Place(place.channel, place.thread or source_key)
        in_public = notices.no_agent(place.channel, author) if verdict.reason == NO_AGENT else notices.REFUSED_IN_PUBLIC
        outbox.whisper(tx, place, author, verdict.private_notice, in_public=in_public)
    tx.insert(
        Receipt,
        channel=place.channel,
        source_key=source_key,
        author=author,
        decision=verdict.kind,
        reason=verdict.reason,
        command_id=verdict.command_id,
        decided_at=tx.now,
        told_at=tx.now if is_told else None,
    )


def _told_lately(tx: Transaction, person: str) -> bool:
    query = select(Receipt.author).where(Receipt.author == person, col(Receipt.told_at) > tx.now - _TELL_EVERY_SECONDS)
    return tx.exec(query).first() is not None
