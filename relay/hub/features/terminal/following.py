"""Records which single turns at a terminal are followed. Their requests and answers are posted, but no prompt is."""

from sqlmodel import col, delete, select

from relay.hub.bindings import status
from relay.hub.core import threads
from relay.protocol.messages import Watch
from relay.protocol.terminals import RunningTurn
from relay.store.database import Topic, Transaction
from relay.store.tables import Binding, FollowedTurn

_LOST_AFTER_SECONDS = 15  # By then a plugin has reconnected, and an agent has stored its turn's end.
_LONGEST_UNSEEN_SECONDS = 24 * 3600  # A turn whose terminal was killed never ends.


def start(tx: Transaction, binding: Binding, turn: RunningTurn, *, patience: float = 0) -> None:
    """Follow a turn of the binding's session until it ends."""
    if not tx.get(FollowedTurn, (binding.id, turn.id)):
        row = FollowedTurn(
            binding_id=binding.id,
            turn=turn.id,
            session_id=binding.session_id,
            since=turn.seen_at,
            patience=patience,
            created_at=tx.now,
        )
        tx.add(row)
        tx.wake(Topic.QUEUE, binding.session.bridge)


def end(tx: Transaction, binding: Binding, turn_id: str) -> None:
    tx.delete(tx.get_one(FollowedTurn, (binding.id, turn_id)))
    tx.wake(Topic.QUEUE, binding.session.bridge)


def is_followed(tx: Transaction, session_id: int, turn_id: str) -> bool:
    """Return whether any channel follows this turn."""
    return any(watch.session == session_id and watch.turn == turn_id for watch in watches(tx))


def watches(tx: Transaction) -> dict[Watch, Binding]:
    """Return a watch for each followed turn, with its binding."""
    wanted = {}
    for row in tx.exec(select(FollowedTurn)).all():
        if _is_still_wanted(tx, row):
            spec = threads.spec_of(row.binding.session)
            wanted[Watch(row.binding_id, row.session_id, spec, row.since, row.turn, row.patience)] = row.binding
    return wanted


def forget_unwanted(tx: Transaction) -> None:
    """Stop following the turns that nobody waits for any more."""
    for row in tx.exec(select(FollowedTurn)).all():
        if not _is_still_wanted(tx, row):
            tx.delete(row)


def lost_from_sight(tx: Transaction, bridge: str) -> list[FollowedTurn]:
    """Return the bridge's followed turns whose terminals have not been seen at work for a while."""
    lost = []
    for row in tx.exec(select(FollowedTurn)).all():
        if row.binding.session.bridge != bridge or not _is_still_wanted(tx, row):
            continue
        if status.terminal_state(tx, row.binding.session) in status.AT_THE_DESK:
            row.unseen_since = None
        elif row.unseen_since is None:
            row.unseen_since = tx.now
        elif tx.now - row.unseen_since >= _LOST_AFTER_SECONDS:
            lost.append(row)
    return lost


def _is_still_wanted(tx: Transaction, row: FollowedTurn) -> bool:
    binding = row.binding
    if binding.detached_at is not None or binding.session_id != row.session_id or binding.watching_since:
        return False
    return row.unseen_since is None or tx.now - row.unseen_since < _LONGEST_UNSEEN_SECONDS


def prune(tx: Transaction, before: float) -> None:
    tx.exec(delete(FollowedTurn).where(col(FollowedTurn.created_at) < before))
