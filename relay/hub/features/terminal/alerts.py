"""Tells a person privately that one of their terminals needs them. The session need not be attached anywhere."""

from sqlmodel import select

from platforms.base import ChannelInfo
from relay.common.text import duration
from relay.config import addresses
from relay.config.room_notation import ROOM, ROOM_USER
from relay.errors import CallRefused
from relay.hub.bindings import agent_names, bindings, lifecycle, machines, sessions
from relay.hub.core import directories
from relay.hub.core.access import RELAY, Policy
from relay.hub.features.terminal import following, mirroring, muting
from relay.protocol.messages import LOCAL_BRIDGE
from relay.protocol.terminals import Alert, RunningTurn
from relay.store.database import Topic, Transaction
from relay.store.tables import Binding, Session


def person_behind(recipient: str) -> str:
    """Return who reads the alerts for `notify.to`, which names a person or a room."""
    return ROOM_USER if addresses.platform_of(recipient) == ROOM else recipient


def check_recipient(tx: Transaction, policy: Policy, bridge: str, recipient: str) -> None:
    """Raise unless the bridge may write to this recipient. A remote bridge may write only to its own person."""
    if bridge != LOCAL_BRIDGE and bridge not in machines.of_person(tx, policy, person_behind(recipient)):
        raise CallRefused("forbidden", "Under [notify], `to` must name the person of this bridge's token.")


def receive(tx: Transaction, policy: Policy, bridge: str, channel: ChannelInfo, alert: Alert) -> None:
    """Post an ended turn's answer in the recipient's conversation, or follow a waiting turn there."""
    check_recipient(tx, policy, bridge, alert.to)
    agent_names.check_valid(alert.runtime)
    session = sessions.find_or_add(tx, alert.runtime, alert.session, bridge)
    if muting.is_muted(tx, channel.id, session, at=tx.now - alert.late_by) or _is_shown_already(tx, session, alert):
        return
    binding = lifecycle.attach_for_threads(tx, RELAY, channel, session, person_behind(alert.to))
    turn = alert.turn
    if alert.is_waiting:
        # The request's card will be the first post. If the turn has ended, its answer is old and is not posted.
        since = 0 if turn.ended_at is None else turn.ended_at + 1
        following.start(tx, binding, RunningTurn(turn.id, seen_at=since), patience=alert.after)
        return
    took = duration((turn.ended_at or 0) - turn.started_at)
    heading = f"**{alert.runtime} in {directories.shown(session.directory)} has finished,** after {took}."
    if alert.late_by:
        heading += f" That was {duration(alert.late_by)} ago, while the relay was away."
    mirroring.post_answer(tx, policy, mirroring.command_for(tx, policy, binding, turn.id), turn, heading)


def _is_shown_already(tx: Transaction, session: Session, alert: Alert) -> bool:
    """Return whether a channel hears of this turn anyway. Its owner is pinged there."""
    of_session = tx.exec(select(Binding).filter_by(session_id=session.id, detached_at=None)).all()
    if any(each.watching_since for each in of_session) or following.is_followed(tx, session.id, alert.turn.id):
        return True
    if alert.is_waiting:
        return False
    return any(mirroring.has_posted_answer(tx, binding, alert.turn.id) for binding in of_session)


def open_room(tx: Transaction, recipient: str | None) -> None:
    """Make the room that `notify.to` names, if it names one, so that it can be used before its first alert."""
    if recipient and addresses.platform_of(recipient) == ROOM:
        lifecycle.channel_row(tx, recipient)
        tx.wake(Topic.VIEWS)


def end_former_access(tx: Transaction, policy: Policy, recipient: str | None) -> None:
    """Detach unattached sessions from anyone whom the config no longer gives their machine or its alerts."""
    for binding in bindings.never_attached(tx):
        bridge = binding.session.bridge
        gets_its_alerts = bridge == LOCAL_BRIDGE and binding.owner == recipient
        if not gets_its_alerts and bridge not in machines.of_person(tx, policy, binding.owner):
            lifecycle.detach(tx, RELAY, binding)
