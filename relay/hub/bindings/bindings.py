"""Look up bindings: by channel, by the agent's name, or by session. Nothing here changes one."""

from collections.abc import Iterable

from sqlmodel import col, select

from relay.config import addresses
from relay.errors import RelayError, UsageError
from relay.hub.core.access import LOCAL_OPERATOR
from relay.store.database import Transaction
from relay.store.queries import bindings as queries
from relay.store.queries import budgets
from relay.store.tables import Binding, Channel

IS_ORDINARY = ~col(Binding.thread_only)  # A thread-only binding is not one of the channel's agents.


def latest(tx: Transaction, channel: str) -> Binding | None:
    """Return the channel's newest binding, whether or not it is still attached."""
    return tx.exec(
        select(Binding).where(Binding.channel == channel, IS_ORDINARY).order_by(col(Binding.id).desc())
    ).first()


def attached(tx: Transaction) -> list[Binding]:
    """Return the attached bindings of every channel, oldest first."""
    return list(
        tx.exec(select(Binding).where(col(Binding.detached_at).is_(None), IS_ORDINARY).order_by(col(Binding.id)))
    )


def attached_in(tx: Transaction, channel: str) -> list[Binding]:
    """Return the channel's attached bindings, oldest first."""
    return queries.load_attached(tx, channel)


def present(tx: Transaction, channel: str) -> list[Binding]:
    """Return the channel's attached bindings. If it has none, return the last one that it had."""
    if agents := attached_in(tx, channel):
        return agents
    last = latest(tx, channel)
    return [last] if last else []


def reachable_from(tx: Transaction, channel: str, thread: str | None, command_id: int = 0) -> list[Binding]:
    """Return the bindings that a message can reach: the channel's agents, and perhaps thread-only bindings.

    One of those can be reached in its own threads, and by a control that gives the id of one of its commands.
    """
    agents = present(tx, channel)
    thread_only = [tx.get_one(Binding, each) for each in queries.thread_only_ids(tx, channel, thread or "", command_id)]
    thread_only = [each for each in thread_only if each.detached_at is None]
    if not thread_only:
        return agents
    return [each for each in agents if each.detached_at is None] + thread_only


def listening(tx: Transaction) -> list[Binding]:
    """Return every binding that takes messages, including the thread-only ones."""
    return list(tx.exec(select(Binding).where(col(Binding.detached_at).is_(None)).order_by(col(Binding.id))))


def thread_only_in(tx: Transaction, channel: str) -> list[Binding]:
    """Return the channel's thread-only bindings, oldest first."""
    query = select(Binding).filter_by(channel=channel, detached_at=None, thread_only=True)
    return list(tx.exec(query.order_by(col(Binding.id))))


def never_attached(tx: Transaction) -> list[Binding]:
    """Return the thread-only bindings that alerts and `sessions` have made, oldest first. A job's is not one."""
    query = select(Binding).filter_by(detached_at=None, thread_only=True).where(Binding.owner != LOCAL_OPERATOR)
    return list(tx.exec(query.order_by(col(Binding.id))))


def itself_or_successor(tx: Transaction, binding: Binding) -> Binding | None:
    """Return the binding if it is attached, or else the attached one that carries on its work in its directory."""
    current = tx.get(Binding, binding.successor_id) if binding.detached_at and binding.successor_id else binding
    return current if current and current.detached_at is None else None


def rename(tx: Transaction, binding: Binding, name: str) -> None:
    """Change the agent's name, and that in its budgets."""
    budgets.follow_new_name(tx, binding.channel, binding.name, name)
    binding.name = name


def is_personal(binding: Binding) -> bool:
    """Return whether an alert or `pick` made the binding. It stands for a session that its owner has not shared."""
    return binding.thread_only and binding.owner != LOCAL_OPERATOR


def by_name(among: Iterable[Binding], name: str) -> Binding | None:
    """Return the binding with this name, ignoring case and a leading `@`."""
    return next((each for each in among if each.name.lower() == name.removeprefix("@").lower()), None)


def require_any(tx: Transaction, channel: str) -> list[Binding]:
    """Return the channel's attached bindings, or raise if it has none."""
    if not (agents := attached_in(tx, channel)):
        raise RelayError(f"No agent is attached to {channel}. `relay status` lists the agents.")
    return agents


def require(tx: Transaction, channel: str, name: str | None = None) -> Binding:
    """Return the attached binding that an operator means. The name is optional where the channel has one agent."""
    in_a_thread = select(Binding).filter_by(channel=channel, name=name, detached_at=None, thread_only=True)
    if name and (binding := tx.exec(in_a_thread).first()):
        return binding
    agents = require_any(tx, channel)
    names = ", ".join(each.name for each in agents)
    if not name and len(agents) > 1:
        raise UsageError(f"{channel} has several agents. Say which with --name: {names}.")
    binding = by_name(agents, name) if name else agents[0]
    if not binding:
        raise RelayError(f"The agent in {channel} is named {names}, not {name}.")
    return binding


def named_channel(tx: Transaction, written: str) -> str | None:
    """Return the id of the only channel that had this name when it was attached. The platform may be left out."""
    platform, name = addresses.split_platform(written)
    has_name = Channel.name == "#" + name.removeprefix("#").lower()
    is_on_platform = col(Channel.id).startswith(addresses.prefix_of(platform) if platform else "", autoescape=True)
    ids = tx.exec(select(Channel.id).where(has_name, is_on_platform)).all()
    return ids[0] if len(ids) == 1 else None


def works_in(binding: Binding, bridge: str, directory: str) -> bool:
    """Return whether the agent works in this directory. The same path on another machine is another directory."""
    return (binding.session.bridge, binding.directory) == (bridge, directory)


def sharing_session(tx: Transaction, binding: Binding) -> list[str]:
    """Return the other channels that this binding's session is attached to."""
    return [other.channel for other in attached(tx) if other.session_id == binding.session_id and other is not binding]


def control_for(tx: Transaction, binding: Binding, word: str) -> str:
    """Return the beginning of a control that reaches this agent when it is typed anywhere in the channel."""
    return f"/{word} @{binding.name}" if len(attached_in(tx, binding.channel)) > 1 else f"/{word}"
