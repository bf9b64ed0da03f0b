"""Record sessions, and choose the one that a binding's messages go to."""

from sqlmodel import select

from relay.hub.bindings import bindings, branches
from relay.hub.core import threads
from relay.hub.queue import pauses
from relay.protocol.messages import LOCAL_BRIDGE
from relay.store.database import Topic, Transaction
from relay.store.queries import permissions
from relay.store.tables import Binding, Session
from runtimes.base import SessionInfo


def session_for(tx: Transaction, runtime: str, info: SessionInfo, bridge: str = LOCAL_BRIDGE) -> Session:
    """Create or update the row of a session that has just been checked, and end any pause that the check settles."""
    known = find(tx, bridge, runtime, info.reference)
    session = known or Session(bridge=bridge, runtime=runtime, reference=info.reference)
    session.directory = info.directory
    session.permissions = info.permissions
    pauses.clear_after_a_check(tx, session)
    tx.add(session)
    tx.flush()
    branches.follow(tx, session)
    return session


def find(tx: Transaction, bridge: str, runtime: str, reference: str) -> Session | None:
    return tx.exec(select(Session).filter_by(bridge=bridge, runtime=runtime, reference=reference)).first()


def find_or_add(tx: Transaction, runtime: str, info: SessionInfo, bridge: str) -> Session:
    """Return the session's row. Unlike `session_for`, keep its pause and the permissions that chat last heard of."""
    known = find(tx, bridge, runtime, info.reference)
    if not known or known.directory != info.directory:
        return session_for(tx, runtime, info, bridge)
    branches.follow(tx, known)
    return known


def point_at(tx: Transaction, binding: Binding, session: Session) -> None:
    """Send later messages to this session, which must work in the binding's directory, on the same machine."""
    binding.chosen_at = tx.now
    old = binding.session
    if old is session:
        return
    permissions.end_allowances(tx, binding.id, old.id)
    if session.reference and not session.is_fork:  # Only a session that is made from the old one keeps a wider mode.
        permissions.drop_wider_modes(tx, binding.id)
    if session.runtime != old.runtime:
        binding.model = binding.effort = ""
        agents = bindings.attached_in(tx, binding.channel)
        if binding.name == old.runtime and not bindings.by_name(agents, session.runtime):
            bindings.rename(tx, binding, session.runtime)
    if old.reference:
        binding.before_id = old.id
    if binding.watching_since:
        binding.watching_since = tx.now
    binding.session = session
    tx.wake(Topic.QUEUE, session.bridge)


def start_new(tx: Transaction, binding: Binding) -> None:
    """Give the binding a new session. This adds only a row: the runtime creates the session for its first command."""
    point_at(tx, binding, threads.session_like(tx, binding.session, binding.directory))
