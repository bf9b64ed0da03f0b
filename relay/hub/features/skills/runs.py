"""Remembers which skill a command runs, and tells its bridge."""

from dataclasses import replace

from relay.protocol.messages import Order
from relay.store.database import Transaction
from relay.store.tables import Command, Origin, SkillRun


def record(tx: Transaction, command: Command, skill: str) -> None:
    tx.add(SkillRun(command_id=command.id, name=skill))


def add_to_order(tx: Transaction, command: Command, order: Order) -> Order:
    if command.origin is not Origin.SKILL:
        return order
    return replace(order, skill=tx.get_one(SkillRun, command.id).name)
