"""Makes a restored database safe to serve. Whatever it shows as unfinished may have run since."""

from sqlmodel import col, delete, select, update

from relay.hub import features, outbox, queue
from relay.hub.core import audit, buttons, clocks, notices
from relay.hub.core.access import LOCAL_OPERATOR
from relay.hub.features.undo import restoring as undos
from relay.hub.queue import approvals
from relay.store.backup import IDS_TO_SKIP
from relay.store.database import Transaction
from relay.store.tables import (
    Binding,
    Channel,
    CommandWait,
    FollowedTurn,
    Participant,
    PendingCall,
    Post,
    PostState,
    Request,
    Session,
    State,
)

_HELD = "The relay was restored from a backup, and this may have run since that was made, so it waits for a person. "


def hold_everything(tx: Transaction) -> int:
    """Keep every unfinished command from running until a person chooses. Return how many there are."""
    # A pending or undelivered post may have been sent since, so each is looked for first.
    unsent = col(Post.state).in_((PostState.PENDING, PostState.UNDELIVERED))
    tx.exec(update(Post).where(unsent).values(attempted=True))
    for key in tx.exec(select(Request.key).where(col(Request.verdict).is_(None))).all():
        approvals.withdraw(tx, key)
    commands = queue.commands_of(tx, None, queue.UNFINISHED)
    for command in commands:
        if command.state is State.CLAIMED:
            queue.requeue(tx, command, LOCAL_OPERATOR)
        if command.state is State.QUEUED:
            queue.hold(tx, command, LOCAL_OPERATOR)
        elif command.state is State.RUNNING:
            queue.end(tx, command, State.UNCERTAIN, LOCAL_OPERATOR)
        offered = buttons.run_or_skip("Run", command)
        outbox.reply(tx, command, _HELD + notices.choose("Run", command), offered)
    tx.exec(update(CommandWait).values(until=None))
    tx.exec(delete(PendingCall))
    tx.exec(delete(FollowedTurn))
    undos.distrust(tx)
    for after_restore in features.AFTER_RESTORE:
        after_restore(tx)
    # Fences jump past any that a bridge has, and sequence numbers past any cursor that a reader has.
    tx.exec(update(Session).values(lease_holder=None, fence=Session.fence + IDS_TO_SKIP))
    tx.exec(update(Participant).values(last_sequence=int(tx.now * 1_000_000)))
    # What was written since has no receipt here, and catch-up would run it again.
    for binding in tx.exec(select(Binding)).all():
        clocks.listen_from_now(tx, binding)
        tx.get_one(Channel, binding.channel).cursor = binding.listens_since
    tx.exec(update(Binding).where(col(Binding.watching_since).is_not(None)).values(watching_since=tx.now))
    audit.record(tx, LOCAL_OPERATOR, "restored", None)
    return len(commands)
