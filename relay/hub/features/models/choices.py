"""Applies the model and the effort that were chosen in chat."""

from dataclasses import replace

from relay.hub.core import threads
from relay.protocol.messages import Order
from relay.store.database import Transaction
from relay.store.tables import Command


def add_to_order(tx: Transaction, command: Command, order: Order) -> Order:
    """Add the choices of the command's thread if it has made any, and otherwise those of its binding."""
    binding = command.binding
    chooser = threads.with_own_session(tx, binding, command.thread) or binding
    return replace(order, model=chooser.model or binding.model, effort=chooser.effort or binding.effort)
