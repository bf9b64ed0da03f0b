"""The tables of the teams feature: hand-offs, briefings, brakes and decisions."""

import sqlalchemy as sa
from sqlmodel import Field, SQLModel

from relay.store.columns import free_text, json_list, partial_index


class Delegation(SQLModel, table=True):
    """Who sent a hand-off, a review or a job. The commands that follow from one command are its chain."""

    __table_args__ = (partial_index("delegation_chain", "root_id", where="root_id IS NOT NULL"),)

    command_id: int = Field(foreign_key="command.id", primary_key=True)
    sender: str  # This is the name of the agent or of the token.
    parent_id: int | None = Field(default=None, foreign_key="command.id")  # A script's job has no parent and no root.
    root_id: int | None = None  # This is the command that began the chain.


class Briefing(SQLModel, table=True):
    """How much of its thread's transcript an attempt at a command was given."""

    command_id: int = Field(foreign_key="command.id", primary_key=True)
    tag: str
    given_up_to: int


class CountedTurn(SQLModel, table=True):
    """A command that counts towards its channel's hourly limit."""

    __tablename__ = "counted_turn"
    __table_args__ = (sa.Index("counted_turn_hour", "channel", "is_automatic", "counted_at"),)

    command_id: int = Field(foreign_key="command.id", primary_key=True)
    channel: str
    is_automatic: bool
    counted_at: float


class BrakeCount(SQLModel, table=True):
    """How far agents have gone by themselves: in a channel since a person last spoke, or because of a script's job."""

    __tablename__ = "brake_count"

    channel: str = Field(primary_key=True)
    job_id: int = Field(primary_key=True)  # This is 0 in the channel's own row.
    agent_turns: int = 0
    stalled: int = 0  # This counts the turns in a row that showed no progress.
    # Only the channel's own row uses these two:
    evidence: list[str] = json_list()  # These are the latest signs of progress that bridges have reported.
    reset_by: int = 0  # This is the id of the person's command that last reset the counts.


class Decision(SQLModel, table=True):
    """Something that a channel has settled. Every agent there is told of it."""

    __tablename__ = "decided"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: int = Field(default=None, primary_key=True)
    channel: str = Field(index=True)
    text: str = free_text()
    person: str  # This person made the decision, or is responsible for the agent that did.
    agent: str = ""
    command_id: int | None = None
    created_at: float
    revoked_at: float | None = None
