"""Stores what each bridge says its open terminals are doing, for `status`."""

from sqlmodel import select

from relay.protocol.terminals import TerminalStates
from relay.store.database import Topic, Transaction
from relay.store.tables import OpenTerminal


def replace_all(tx: Transaction, bridge: str, states: TerminalStates) -> None:
    reported = {(each.runtime, each.reference): each.state for each in states.terminals}
    for row in tx.exec(select(OpenTerminal).filter_by(bridge=bridge)).all():
        if state := reported.pop((row.runtime, row.reference), None):
            row.state = state
        else:
            tx.delete(row)
    for (runtime, reference), state in reported.items():
        tx.add(OpenTerminal(bridge=bridge, runtime=runtime, reference=reference, state=state))
    tx.wake(Topic.VIEWS)
