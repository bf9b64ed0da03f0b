"""Create and end bindings, and keep their channel's row up to date."""

from sqlmodel import col, select

from platforms.base import ChannelInfo
from relay.hub import queue
from relay.hub.bindings import agent_names, bindings, sessions
from relay.hub.core import audit, clocks, transcript
from relay.hub.queue import cut_turns
from relay.protocol.messages import LOCAL_BRIDGE
from relay.store.database import Topic, Transaction
from relay.store.tables import Binding, Channel, Mode, Session, Token, TokenKind
from runtimes.base import SessionInfo


def attach(
    tx: Transaction,
    actor: str,
    channel: ChannelInfo,
    *,
    runtime: str,
    info: SessionInfo,
    name: str,
    owner: str,
    mode: Mode = Mode.MENTION,
    bridge: str = LOCAL_BRIDGE,
) -> Binding:
    """Add an agent to a channel. It receives the messages that are written from now on."""
    agent_names.check_free(tx, channel, name)
    session = sessions.session_for(tx, runtime, info, bridge)
    row = channel_row(tx, channel.id)
    others = bindings.attached_in(tx, channel.id)
    row.name = channel.name or row.name
    if not (others or bindings.thread_only_in(tx, channel.id)):
        row.cursor = clocks.now_in(tx, channel.id)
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
    where = "" if bridge == LOCAL_BRIDGE else f" on {bridge}"
    audit.record(tx, actor, "attach", channel.id, detail=f"{name} ({runtime}{where}, {mode}), owner {owner}")
    return binding


def attach_for_threads(tx: Transaction, actor: str, channel: ChannelInfo, session: Session, owner: str) -> Binding:
    """Return the binding through which `owner` reaches the session in threads of this channel. Add it if needed."""
    existing = bindings.thread_only_in(tx, channel.id)
    for binding in existing:
        if (binding.session_id, binding.owner, binding.directory) == (session.id, owner, session.directory):
            return binding
    row = channel_row(tx, channel.id)
    row.name = channel.name or row.name
    if not (existing or bindings.attached_in(tx, channel.id)):
        row.cursor = clocks.now_in(tx, channel.id)
    binding = Binding(
        channel=channel.id,
        name=agent_names.for_threads(tx, channel.id, session.directory),
        owner=owner,
        mode=Mode.MENTION,
        session_id=session.id,
        directory=session.directory,
        chosen_at=tx.now,
        brings_context=False,  # Its threads hold only what the session itself has said.
        thread_only=True,
    )
    clocks.listen_from_now(tx, binding)
    tx.add(binding)
    tx.flush()
    audit.record(tx, actor, "attach", channel.id, detail=f"{binding.name} ({session.runtime}), owner {owner}")
    return binding


def detach(tx: Transaction, actor: str, binding: Binding) -> int:
    """End a binding, and return how many commands were cancelled. A running turn finishes and is answered."""
    binding.detached_at = tx.now
    waiting = queue.commands_of(tx, binding, queue.CANCELLABLE)
    for command in waiting:
        queue.cancel(tx, command, actor, "the agent was detached")
    for cut in cut_turns.holding_in(tx, binding):
        cut_turns.skip(tx, cut)
    review_channel(tx, binding.channel)
    tx.wake(Topic.QUEUE, binding.session.bridge)
    return len(waiting)


def make_default(tx: Transaction, binding: Binding) -> None:
    """Send the channel's messages that name no agent to this one."""
    for each in bindings.attached_in(tx, binding.channel):
        each.is_default = each is binding


def review_channel(tx: Transaction, channel: str) -> None:
    """Work out whether the channel has hand-offs and needs a transcript. Call it when its agents or tokens change."""
    agents = bindings.attached_in(tx, channel)
    row = channel_row(tx, channel)
    row.has_hand_offs = any(each.takes_hand_offs for each in agents)
    tokens = tx.exec(select(Token).where(Token.kind == TokenKind.AGENT, col(Token.revoked_at).is_(None))).all()
    has_readers = any(each.gets_token for each in agents) or any(channel in token.channels for token in tokens)
    transcript.keep(tx, row, wanted=has_readers or len(agents) > 1)


def channel_row(tx: Transaction, channel: str) -> Channel:
    """Return the channel's row, and create it if there is none."""
    row = tx.get(Channel, channel)
    if not row:
        row = Channel(id=channel, cursor=clocks.now_in(tx, channel))
        tx.add(row)
        tx.flush()
    return row


def _inherit_threads(tx: Transaction, new: Binding, others: list[Binding]) -> None:
    """Let a new binding carry on the threads of detached bindings that worked in its directory.

    It does so if it has the old binding's name, or if no other attached agent could be the successor.
    """
    bridge, directory = new.session.bridge, new.directory
    other_ids = {each.id for each in others}
    is_alone_there = not any(bindings.works_in(each, bridge, directory) for each in others)
    detached = select(Binding).where(Binding.channel == new.channel, col(Binding.detached_at).is_not(None))
    for old in tx.exec(detached.where(bindings.IS_ORDINARY)).all():
        has_same_name = old.name.lower() == new.name.lower()
        has_no_rival = is_alone_there and old.successor_id not in other_ids
        if bindings.works_in(old, bridge, directory) and (has_same_name or has_no_rival):
            old.successor_id = new.id
