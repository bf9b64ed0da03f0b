"""What the CLI on the hub, or `/start`, asks of a bridge."""

from collections.abc import Iterator

from pydantic import TypeAdapter
from sqlmodel import select

from relay.hub.features.start import starting
from relay.protocol import messages
from relay.protocol.messages import ErrandResult, Poll
from relay.store.database import Topic, Transaction
from relay.store.tables import Inquiry

LONGEST_SECONDS = 60
_RESULT = TypeAdapter(ErrandResult)


def ask(tx: Transaction, bridge: str, runtime: str, reference: str) -> int:
    for old in tx.exec(select(Inquiry).where(Inquiry.created_at < tx.now - LONGEST_SECONDS)).all():
        if not old.start:
            tx.delete(old)
    tx.add(inquiry := Inquiry(bridge=bridge, runtime=runtime, reference=reference, created_at=tx.now))
    tx.flush()
    tx.wake(Topic.QUEUE)
    return inquiry.id


def serve(tx: Transaction, poll: Poll) -> Iterator[messages.Inquiry]:
    for inquiry in tx.exec(select(Inquiry).where(Inquiry.bridge == poll.bridge)).all():
        is_awaited = inquiry.start or inquiry.created_at > tx.now - LONGEST_SECONDS
        if is_awaited and inquiry.result is None and inquiry.id not in poll.inquiries:
            yield messages.Inquiry(inquiry.id, inquiry.runtime, inquiry.reference, starting.spec_of(inquiry))


def finish(tx: Transaction, bridge: str, result: ErrandResult) -> None:
    if (inquiry := tx.get(Inquiry, result.errand)) and inquiry.bridge == bridge:
        if inquiry.start:
            starting.finish(tx, inquiry, result)
        else:
            inquiry.result = _RESULT.dump_python(result, mode="json")


def take(tx: Transaction, number: int) -> ErrandResult | None:
    if not (inquiry := tx.get(Inquiry, number)) or inquiry.result is None:
        return None
    tx.delete(inquiry)
    return _RESULT.validate_python(inquiry.result)
