"""Making a restored database safe to serve. Whatever it shows as unfinished may have run since."""

from sqlmodel import col, delete, select, update

from relay.hub import outbox, queue
from relay.hub.core import audit, clocks, notices
from relay.hub.core.access import LOCAL_OPERATOR
from relay.hub.queue import approvals
from relay.store.backup import UNKNOWN_IDS
from relay.store.database import Transaction
from relay.store.tables import Binding, Channel, Errand, Inquiry, Participant, Post, PostState, Request, Session, State

_HELD = "The relay was restored from a backup, and this may have run since that was made, so it waits for a person. "


def hold_everything(tx: Transaction) -> int:
    """Returns how many commands now wait for a person."""
    tx.exec(update(Post).where(col(Post.state) == PostState.PENDING).values(attempted=True))  # so each is looked for
    for key in tx.exec(select(Request.key).where(col(Request.verdict).is_(None))).all():
        approvals.withdraw(tx, key)
    commands = queue.commands_of(tx, None, queue.UNFINISHED)
    for command in commands:
        if command.state is State.CLAIMED:
            queue.move(tx, command, State.QUEUED, LOCAL_OPERATOR)
        if to := {State.QUEUED: State.HELD, State.RUNNING: State.UNCERTAIN}.get(command.state):
            queue.move(tx, command, to, LOCAL_OPERATOR)
        command.held_until = None
        buttons = notices.run_or_skip("Run", command)
        outbox.reply(tx, command, _HELD + notices.choose("Run", command), buttons)
    tx.exec(delete(Errand))
    tx.exec(delete(Inquiry))
    tx.exec(update(Session).values(lease_holder=None, fence=Session.fence + UNKNOWN_IDS))  # past any that a bridge has
    # Past any cursor that a reader has, which must never fit a later event.
    tx.exec(update(Participant).values(last_sequence=int(tx.now * 1_000_000)))
    # What was written since has no receipt here, and catch-up would run it again.
    for binding in tx.exec(select(Binding)).all():
        clocks.listen_from_now(tx, binding)
        tx.get_one(Channel, binding.channel).cursor = binding.listens_since
    tx.exec(update(Binding).where(col(Binding.watching_since).is_not(None)).values(watching_since=tx.now))
    audit.record(tx, LOCAL_OPERATOR, "restored", None)
    return len(commands)
