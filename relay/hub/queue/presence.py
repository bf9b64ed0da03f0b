"""Which bridges are there. Each name has one process at a time, and those who wait for an absent one are told."""

import asyncio

from sqlmodel import col, select

from platforms.base import Place
from relay.hub import outbox
from relay.hub.core import audit, notices
from relay.hub.core.access import RELAY, Policy
from relay.protocol.messages import LOCAL_BRIDGE, NameInUse, Poll
from relay.store.database import Store, Topic, Transaction
from relay.store.tables import EXTERNAL, Bridge, Command, Errand, Inquiry, Session, State

_NOTED_PER_SILENCE = 9  # so that not every poll is a write


def absent(tx: Transaction, session: Session) -> Bridge | None:
    bridge = tx.get(Bridge, session.bridge) if session.bridge != LOCAL_BRIDGE else None
    return bridge if bridge and bridge.offline_since is not None else None


def has_bridges(tx: Transaction) -> bool:
    """Or external agents, whose workers stand in a bridge's place."""
    return any(
        tx.exec(query).first() for query in (select(Bridge.name), select(Session.id).filter_by(runtime=EXTERNAL))
    )


def is_away(bridge: Bridge) -> str:
    return f"The agent's machine, `{bridge.name}`, is offline."


def arrive(tx: Transaction, policy: Policy, poll: Poll) -> None:
    """A restart takes its name back at once. Any other process must wait until the name has fallen silent."""
    bridge = tx.get_one(Bridge, poll.bridge)
    is_restart = poll.first and poll.holder == bridge.holder
    if (poll.holder, poll.life) != (bridge.holder, bridge.life) and bridge.offline_since is None and not is_restart:
        raise NameInUse
    if bridge.offline_since is not None:
        audit.record(tx, RELAY, "bridge online", None, detail=bridge.name)
    if bridge.offline_since is not None or abs(tx.now - bridge.seen_at) > policy.offline_after / _NOTED_PER_SILENCE:
        bridge.seen_at = tx.now
    bridge.holder, bridge.life, bridge.offline_since = poll.holder, poll.life, None


def has_the_name(tx: Transaction, poll: Poll) -> bool:
    bridge = tx.get_one(Bridge, poll.bridge)
    return bridge.life == poll.life and bridge.offline_since is None


def leave(tx: Transaction, name: str, life: str) -> None:
    if (bridge := tx.get_one(Bridge, name)).life == life:
        go_offline(tx, bridge)


def go_offline(tx: Transaction, bridge: Bridge) -> None:
    if bridge.offline_since is not None:
        return
    bridge.offline_since = tx.now
    audit.record(tx, RELAY, "bridge offline", None, detail=bridge.name)
    unfinished = col(Command.state).in_((State.QUEUED, State.CLAIMED, State.RUNNING))
    of_bridge = select(Command).join(Session).where(Session.bridge == bridge.name, unfinished)
    for command in tx.exec(of_bridge.order_by(col(Command.id))).all():
        tell_if_offline(tx, command)
    # Hours later, nobody would want a take-over or a switch any more.
    for errand in tx.exec(select(Errand).join(Session).where(Session.bridge == bridge.name)).all():
        text = f"{is_away(bridge)} `/{errand.word}` got no answer, and is not sent again."
        outbox.say(tx, Place(errand.binding.channel, errand.thread), errand.binding.name, text)
        tx.delete(errand)
    _give_up_starting(tx, bridge)
    tx.wake(Topic.QUEUE)


def _give_up_starting(tx: Transaction, bridge: Bridge) -> None:
    """End each `/start` that waits for the bridge, which frees the name that it asked for."""
    for inquiry in tx.exec(select(Inquiry).where(Inquiry.bridge == bridge.name)).all():
        if wanted := inquiry.start:
            text = f"Nothing was started. {is_away(bridge)} Send `/start` again once it is back."
            outbox.say(tx, Place(wanted["channel"], wanted["thread"]), notices.NOBODYS_LABEL, text)
            tx.delete(inquiry)


def tell_if_offline(tx: Transaction, command: Command) -> None:
    """Tell the command's author if its bridge is offline. Each author is told once in each absence."""
    if bridge := absent(tx, command.session):
        first = "This turn's outcome is posted" if command.state is State.RUNNING else "This message runs"
        text = f"{is_away(bridge)} {first} once it is back, and later messages wait too."
        outbox.reply(tx, command, text, once=f"offline-{command.binding_id}-{bridge.offline_since}-{command.author}")


def sweep(tx: Transaction, policy: Policy) -> float:
    """Returns in how many seconds the next may have fallen silent."""
    due = [tx.now + policy.offline_after]
    for bridge in tx.exec(select(Bridge)).all():
        if bridge.offline_since is not None:
            _give_up_starting(tx, bridge)
        elif bridge.seen_at + policy.offline_after <= tx.now:
            go_offline(tx, bridge)
        else:
            due.append(bridge.seen_at + policy.offline_after)
    return min(due) - tx.now


async def keep_sweeping(store: Store, policy: Policy) -> None:
    await asyncio.sleep(policy.offline_after * 2 / 3)  # while the hub was down, none could be heard
    while True:
        await asyncio.sleep(await store.run(sweep, policy))
