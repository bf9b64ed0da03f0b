"""Show an operator the records of what happened, and send an undelivered post again."""

from dataclasses import dataclass

from relay.common.text import excerpt
from relay.hub.core.access import LOCAL_OPERATOR
from relay.hub.outbox import outcomes
from relay.store.database import Transaction
from relay.store.tables import Audit

AuditEntry = Audit  # The CLI prints these, and may not import a table itself.


@dataclass(frozen=True, slots=True)
class UndeliveredPost:
    id: int
    channel: str
    command: int | None
    error: str
    text: str  # Only its beginning.


def undelivered(tx: Transaction) -> list[UndeliveredPost]:
    """Return the posts that their platform refused for good, oldest first."""
    return [
        UndeliveredPost(
            id=post.id, channel=post.channel, command=post.command_id, error=post.error, text=excerpt(post.text)
        )
        for post in outcomes.undelivered(tx)
    ]


def resend(tx: Transaction, post_id: int) -> str:
    """Put an undelivered post back in the outbox, and return what to tell the operator."""
    outcomes.resend(tx, LOCAL_OPERATOR, post_id)
    return f"Post {post_id} is back in the outbox."
