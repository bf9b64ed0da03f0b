"""Attaching a session to a channel, and changing who can reach it."""

import re
from collections.abc import Iterable

from sqlalchemy import bindparam
from sqlmodel import col, select

from platforms.base import ChannelInfo
from relay.errors import Conflict, RelayError, UsageError
from relay.hub import queue
from relay.hub.core import audit, clocks, threads, transcript
from relay.hub.queue import cut_turns, pauses
from relay.protocol.messages import LOCAL_BRIDGE
from relay.store.database import Topic, Transaction
from relay.store.prepared import Prepared
from relay.store.tables import Binding, Channel, Grant, Mode, Role, Session, Token, TokenKind
from runtimes.base import SessionInfo

EVERYONE = ("all", "here", "channel", "everyone")  # which no agent may be named

_IS_ORDINARY = ~col(Binding.for_jobs)
_ATTACHED_IN = (  # with what intake needs next
    select(Binding, Session, Channel)
    .join(Session, col(Session.id) == Binding.session_id)
    .join(Channel, col(Channel.id) == Binding.channel)
    .where(Binding.channel == bindparam("channel"), col(Binding.detached_at).is_(None), _IS_ORDINARY)
    .order_by(col(Binding.id))
)
_FOR_A_JOB = Prepared("""
    SELECT binding.id FROM command JOIN binding ON binding.id = binding_id
    WHERE command.id IN (:number, (SELECT min(id) FROM command WHERE channel = :channel AND thread = :thread))
    AND binding.channel = :channel AND for_jobs AND detached_at IS NULL
""")


def latest(tx: Transaction, channel: str) -> Binding | None:
    """The newest that the channel has or had."""
    return tx.exec(
        select(Binding).where(Binding.channel == channel, _IS_ORDINARY).order_by(col(Binding.id).desc())
    ).first()


def attached(tx: Transaction) -> list[Binding]:
    return list(
        tx.exec(select(Binding).where(col(Binding.detached_at).is_(None), _IS_ORDINARY).order_by(col(Binding.id)))
    )


def attached_in(tx: Transaction, channel: str) -> list[Binding]:
    tx.loaded += (found := tx.exec(_ATTACHED_IN, params={"channel": channel}).all())
    return [binding for binding, _, _ in found]


def present(tx: Transaction, channel: str) -> list[Binding]:
    """The channel's bindings, or else the last one that it had."""
    return attached_in(tx, channel) or list(filter(None, [latest(tx, channel)]))


def with_those_for_jobs(tx: Transaction, channel: str, thread: str | None, written: str) -> list[Binding]:
    """A job's own session is present in its thread, and for a control that gives its command's id."""
    here, number = present(tx, channel), re.fullmatch(r"\W?\w+ #?([0-9]{1,15})", written[:100].strip())
    if not (own := tx.value(_FOR_A_JOB, channel=channel, thread=thread or "", number=int(number[1]) if number else 0)):
        return here
    return [*(each for each in here if each.detached_at is None), tx.get_one(Binding, own)]


def by_name(among: Iterable[Binding], name: str) -> Binding | None:
    return next((each for each in among if each.name.lower() == name.removeprefix("@").lower()), None)


def require_any(tx: Transaction, channel: str) -> list[Binding]:
    if not (found := attached_in(tx, channel)):
        raise RelayError(f"No agent is attached to {channel}. `relay status` lists the bindings.")
    return found


def require(tx: Transaction, channel: str, name: str | None = None) -> Binding:
    for_a_job = select(Binding).filter_by(channel=channel, name=name, detached_at=None, for_jobs=True)
    if name and (binding := tx.exec(for_a_job).first()):
        return binding
    found = require_any(tx, channel)
    names = ", ".join(each.name for each in found)
    if not name and found[1:]:
        raise UsageError(f"{channel} has several agents. Say which with --name: {names}.")
    if not (binding := by_name(found, name) if name else found[0]):
        raise RelayError(f"The agent in {channel} is named {names}, not {name}.")
    return binding


def named_channel(tx: Transaction, written: str) -> str | None:
    """A channel by the name that it had when it was attached, if only one had it. Its platform may be left out."""
    platform, colon, name = written.strip().rpartition(":")
    named = Channel.name == "#" + name.removeprefix("#").lower()
    found = tx.exec(
        select(Channel.id).where(named, col(Channel.id).startswith(platform + colon, autoescape=True))
    ).all()
    return found[0] if len(found) == 1 else None


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w([\w.-]{0,30}\w)?", name):
        raise UsageError(
            f"'{name}' cannot name an agent. Use up to 32 letters and digits, with dots or dashes between."
        )
    if name.lower() in EVERYONE:
        raise UsageError(f"'{name}' cannot name an agent, since @{name} addresses everyone. Choose another name.")


def check_free(tx: Transaction, channel: ChannelInfo, name: str) -> None:
    if taken := by_name(attached_in(tx, channel.id), name):
        raise Conflict(
            f"{taken.name} is already attached to {channel.name or channel.id}. Give this one another --name, "
            f"or run `relay detach {channel.id} --name {taken.name}` first."
        )


def session_for(tx: Transaction, runtime: str, info: SessionInfo, bridge: str = LOCAL_BRIDGE) -> Session:
    known = select(Session).filter_by(bridge=bridge, runtime=runtime, reference=info.reference)
    session = tx.exec(known).first() or Session(bridge=bridge, runtime=runtime, reference=info.reference)
    session.directory, session.permissions = info.directory, info.permissions
    pauses.clear(tx, session)
    tx.add(session)
    tx.flush()
    return session


def point_at(tx: Transaction, binding: Binding, session: Session) -> None:
    """Send later messages to this session, which must work in the binding's directory."""
    binding.chosen_at = tx.now
    if (old := binding.session) is session:
        return
    if session.runtime != old.runtime:
        binding.model = binding.effort = ""
        if binding.name == old.runtime and not by_name(attached_in(tx, binding.channel), session.runtime):
            binding.name = session.runtime
    binding.before_id = old.id if old.reference else binding.before_id
    binding.session, binding.watching_since = session, binding.watching_since and tx.now
    tx.wake(Topic.QUEUE)


def works_in(binding: Binding, bridge: str, directory: str) -> bool:
    """The same path on another machine is another directory."""
    return (binding.session.bridge, binding.directory) == (bridge, directory)


def _inherit_threads(tx: Transaction, new: Binding, others: list[Binding]) -> None:
    """A new binding carries on the threads of detached ones in its directory, if it has their name or no rival."""
    place, taken = (new.session.bridge, new.directory), {each.id for each in others}
    is_alone_there = not any(works_in(each, *place) for each in others)
    detached = select(Binding).where(Binding.channel == new.channel, col(Binding.detached_at).is_not(None))
    for old in tx.exec(detached.where(_IS_ORDINARY)).all():
        has_its_name = old.name.lower() == new.name.lower()
        if works_in(old, *place) and (has_its_name or (is_alone_there and old.successor_id not in taken)):
            old.successor_id = new.id


def channel_row(tx: Transaction, channel: str) -> Channel:
    if not (row := tx.get(Channel, channel)):
        tx.add(row := Channel(id=channel, cursor=clocks.now_in(tx, channel)))
        tx.flush()
    return row


def review_channel(tx: Transaction, channel: str) -> None:
    """After a change of who is in it."""
    here, row = attached_in(tx, channel), channel_row(tx, channel)
    row.has_hand_offs = any(each.takes_hand_offs for each in here)
    tokens = tx.exec(select(Token).where(Token.kind == TokenKind.AGENT, col(Token.revoked_at).is_(None)))
    has_readers = any(each.gets_token for each in here) or any(channel in token.channels for token in tokens.all())
    transcript.keep(tx, row, wanted=has_readers or len(here) > 1)


def make_default(tx: Transaction, binding: Binding) -> None:
    for each in attached_in(tx, binding.channel):
        each.is_default = each is binding


def attach(
    tx: Transaction,
    actor: str,
    channel: ChannelInfo,
    runtime: str,
    info: SessionInfo,
    name: str,
    owner: str,
    mode: Mode,
    bridge: str = LOCAL_BRIDGE,
) -> Binding:
    check_free(tx, channel, name)
    session = session_for(tx, runtime, info, bridge)
    row, others = channel_row(tx, channel.id), attached_in(tx, channel.id)
    row.name, row.cursor = channel.name or row.name, row.cursor if others else clocks.now_in(tx, channel.id)
    binding = Binding(
        channel=channel.id,
        name=name,
        owner=owner,
        mode=mode,
        session_id=session.id,
        directory=info.directory,
        chosen_at=tx.now,
    )
    clocks.listen_from_now(tx, binding)
    tx.add(binding)
    tx.flush()
    _inherit_threads(tx, binding, others)
    review_channel(tx, channel.id)
    where = f" on {bridge}" * (bridge != LOCAL_BRIDGE)
    audit.record(tx, actor, "attach", channel.id, detail=f"{name} ({runtime}{where}, {mode}), owner {owner}")
    return binding


def sharing_session(tx: Transaction, binding: Binding) -> list[str]:
    """The other channels whose agent is this same session."""
    return [other.channel for other in attached(tx) if other.session_id == binding.session_id and other is not binding]


def detach(tx: Transaction, actor: str, binding: Binding) -> int:
    """A running turn finishes and is answered. Returns how many commands were cancelled."""
    binding.detached_at = tx.now
    waiting = queue.commands_of(tx, binding, queue.CANCELLABLE)
    for command in waiting:
        queue.cancel(tx, command, actor, "the agent was detached")
    for cut in cut_turns.holding_in(tx, binding):
        cut_turns.skip(tx, cut)
    review_channel(tx, binding.channel)
    tx.wake(Topic.QUEUE)
    return len(waiting)


def start_new_session(tx: Transaction, binding: Binding) -> None:
    """Only a row for now: the runtime makes the session when its first command comes."""
    point_at(tx, binding, threads.session_like(tx, binding.session, binding.directory))


def grant(tx: Transaction, actor: str, binding: Binding, person: str, role: Role) -> None:
    if person == binding.owner:
        raise RelayError(f"{person} owns {binding.name}, and already may do everything.")
    tx.merge(Grant(binding_id=binding.id, person=person, role=role))
    audit.record(tx, actor, "grant", binding.channel, detail=f"{person} as {role}")


def revoke(tx: Transaction, actor: str, binding: Binding, person: str) -> None:
    if person == binding.owner:
        raise RelayError(f"{person} owns {binding.name}. To change the owner, detach and attach again.")
    if not (held := tx.get(Grant, (binding.id, person))):
        raise RelayError(f"{person} has no grant in {binding.channel}. Admins are set in the config.")
    tx.delete(held)
    audit.record(tx, actor, "revoke", binding.channel, detail=person)


def control_for(tx: Transaction, binding: Binding, word: str) -> str:
    """Return the beginning of a control that reaches this agent when it is typed anywhere in the channel."""
    return f"/{word} @{binding.name}" if attached_in(tx, binding.channel)[1:] else f"/{word}"
