"""Show an operator how things stand: the agents, their queues, and whether the database works."""

from dataclasses import dataclass

from relay.common.text import count
from relay.hub import queue
from relay.hub.bindings import bindings, status
from relay.hub.bindings.status import BindingStatus, CommandStatus
from relay.hub.core import access
from relay.hub.core.access import Policy
from relay.store.database import Transaction
from relay.store.tables import Binding, State, WriteCheck


@dataclass(frozen=True, slots=True)
class AgentOverview:
    agent: BindingStatus
    people: dict[str, str]  # The role of each person who can reach it.
    commands: list[CommandStatus]


def agents(tx: Transaction, policy: Policy) -> list[AgentOverview]:
    """Return each attached agent of a running hub, with its people and its unfinished commands."""
    return [
        AgentOverview(
            agent=status.of_binding(tx, binding, online=True),
            people=access.who_can_reach(tx, policy, binding),
            commands=unfinished_commands(tx, binding),
        )
        for binding in bindings.attached(tx)
    ]


def unfinished_commands(tx: Transaction, binding: Binding | None = None) -> list[CommandStatus]:
    """Return the unfinished commands of one agent, or of all."""
    return [status.of_command(tx, command) for command in queue.commands_of(tx, binding, queue.UNFINISHED)]


def summary(tx: Transaction) -> str:
    """Count the bindings and the running and queued commands, in one line."""
    running = len(queue.commands_of(tx, None, [State.RUNNING]))
    queued = len(queue.commands_of(tx, None, [State.QUEUED]))
    return f"{count(len(bindings.attached(tx)), 'binding')}, {running} running, {queued} queued"


def check_writable(tx: Transaction) -> None:
    """Write one row, to prove that the database works. A read would still succeed on a full disk."""
    tx.merge(WriteCheck(id=1, at=tx.now))
