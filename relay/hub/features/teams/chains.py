"""Records who sent each hand-off, review and job. The commands that follow from one command are its chain."""

from sqlmodel import col, select

from relay.hub import queue
from relay.hub.core import notices
from relay.store.database import Transaction
from relay.store.tables import Command, Delegation, Origin, State


def record(tx: Transaction, command: Command, sender: str, parent: Command | None) -> None:
    """Store who sent the command. `parent` is the command in whose turn that happened."""
    delegation = Delegation(command_id=command.id, sender=sender)
    if parent:
        delegation.parent_id = parent.id
        delegation.root_id = root_id_of(tx, parent)
    tx.add(delegation)


def _delegation_of(tx: Transaction, command: Command) -> Delegation | None:
    return tx.get(Delegation, command.id) if command.origin.is_automatic else None


def sender_of(tx: Transaction, command: Command) -> str:
    """Return the name of the agent or the token that sent the command, or "" if a person did."""
    delegation = _delegation_of(tx, command)
    return delegation.sender if delegation else ""


def parent_of(tx: Transaction, command: Command) -> Command | None:
    """Return the command whose turn sent this one."""
    delegation = _delegation_of(tx, command)
    return tx.get(Command, delegation.parent_id) if delegation and delegation.parent_id else None


def root_id_of(tx: Transaction, command: Command) -> int:
    """Return the id of the command that began the chain, which may be this command."""
    delegation = _delegation_of(tx, command)
    return delegation.root_id if delegation and delegation.root_id else command.id


def began_with_a_webhook(tx: Transaction, command: Command) -> bool:
    """Return whether a trigger began the chain. Anything that its turns write may then be a stranger's words."""
    return tx.get_one(Command, root_id_of(tx, command)).origin is Origin.TRIGGER


def stop_the_rest(tx: Transaction, command: Command, actor: str) -> None:
    """Interrupt or cancel the other commands that agents have sent in the command's chain."""
    others = (
        select(Command)
        .join(Delegation, col(Delegation.command_id) == Command.id)
        .where(Delegation.root_id == root_id_of(tx, command), Command.id != command.id)
        .where(col(Command.state).in_((*queue.WAITING, State.RUNNING)))
    )
    for other in tx.exec(others).all():
        if other.state is State.RUNNING:
            queue.interrupt(tx, other, actor)
        else:
            queue.cancel(tx, other, actor, f"{notices.person(actor)} interrupted its chain")
