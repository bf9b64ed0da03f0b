"""Describes how an input reached the hub."""

from dataclasses import dataclass

from relay.store.tables import Gate


@dataclass(frozen=True, slots=True)
class Arrival:
    """How an input reached the hub."""

    prefix: str = "/agent"  # This is the platform's slash command.
    gate: Gate | None = None  # A command made from the input waits until catch-up opens this gate.
    missed: bool = False  # The input was written while the relay was away.
