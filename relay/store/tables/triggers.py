"""The tables of triggers and their runs."""

import sqlalchemy as sa
from sqlmodel import Field, Relationship, SQLModel

from relay.store.columns import free_text, json_list
from relay.store.tables.bindings import Binding


class Trigger(SQLModel, table=True):
    """A webhook that runs its owner's instruction."""

    __tablename__ = "webhook_trigger"
    __table_args__ = (sa.Index("one_trigger_per_name", "channel", "name", unique=True),)

    id: str = Field(primary_key=True)  # This is random, and ends the webhook's address.
    channel: str
    name: str
    binding_id: int = Field(foreign_key="binding.id")
    author: str
    instruction: str = free_text()
    secret: str  # A digest would not do, because a signature is checked with the secret itself.
    events: list[str] = json_list()
    conditions: list[str] = json_list()  # Each is `FIELD=VALUE`, or has several values with commas between them.
    may_write: bool = False
    why_paused: str = free_text()
    created_at: float

    binding: Binding = Relationship()


class TriggeredRun(SQLModel, table=True):
    """A delivery that has made a command."""

    __tablename__ = "triggered_run"
    __table_args__ = (
        sa.Index("one_run_per_delivery", "trigger_id", "delivery", unique=True),
        sa.Index("triggered_run_age", "trigger_id", "received_at"),
    )

    command_id: int = Field(foreign_key="command.id", primary_key=True)
    trigger_id: str
    delivery: str  # This is a digest of the sender's id for the delivery.
    received_at: float
