"""Where `relay attach --here` puts a session."""

from sqlmodel import col, select

from platforms.base import ChannelInfo
from relay.hub import audit, bindings
from relay.hub.access import LOCAL_OPERATOR
from relay.store.database import Transaction
from relay.store.tables import Binding, Grant, Session
from runtimes.base import SessionInfo


def last_binding_for(tx: Transaction, directory: str) -> Binding | None:
    """By its present session, or else by the one before, since a channel can go from project to project."""
    for pointer in (Binding.session_id, Binding.before_id):
        query = select(Binding).join(Session, col(Session.id) == pointer).where(Session.directory == directory)
        order = col(Binding.detached_at).is_not(None), col(Binding.chosen_at).desc(), col(Binding.id).desc()
        if found := tx.exec(query.order_by(*order)).first():
            return found
    return None


def take_the_place_of(
    tx: Transaction, channel: ChannelInfo, owner: str, runtime: str, info: SessionInfo
) -> Binding | None:
    """Gives the channel's binding this session, unless that would let its people into another directory."""
    binding = bindings.latest(tx, channel.id)
    if not binding or binding.detached_at is not None or binding.owner != owner:
        return None
    if binding.session.directory != info.directory and tx.exec(select(Grant).filter_by(binding_id=binding.id)).first():
        return None
    bindings.point_at(tx, binding, bindings.session_for(tx, runtime, info))
    binding.directory = info.directory
    audit.record(tx, LOCAL_OPERATOR, "switched", channel.id, detail=runtime)
    return binding
