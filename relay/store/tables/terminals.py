"""The tables for the terminals that are open on the agents' machines."""

import sqlalchemy as sa
from sqlmodel import Field, Relationship, SQLModel

from relay.store.columns import free_text
from relay.store.tables.bindings import Binding


class OpenTerminal(SQLModel, table=True):
    """A terminal, as its bridge last reported it."""

    __tablename__ = "open_terminal"

    bridge: str = Field(primary_key=True)
    runtime: str = Field(primary_key=True)
    reference: str = Field(primary_key=True)
    state: str


class FollowedTurn(SQLModel, table=True):
    """A turn at a terminal whose requests and answer go to an agent's channel. The row is deleted when it ends."""

    __tablename__ = "followed_turn"

    binding_id: int = Field(foreign_key="binding.id", primary_key=True)
    turn: str = Field(primary_key=True)
    session_id: int = Field(foreign_key="session.id")
    since: float  # `Watch` describes this and `patience`.
    patience: float = 0
    unseen_since: float | None = None  # Since then, its terminal has not been seen working or waiting.
    created_at: float

    binding: Binding = Relationship()


class Mute(SQLModel, table=True):
    """A direct conversation gets no alerts about one session or, until some time, about any."""

    id: int = Field(default=None, primary_key=True)
    channel: str
    session_id: int | None = Field(default=None, foreign_key="session.id")
    until: float | None = None


class ListedSession(SQLModel, table=True):
    """A line of a list that `sessions` has posted. Its button names this row, since a reference stays out of chat."""

    __tablename__ = "listed_session"
    __table_args__ = (sa.Index("listed_session_channel", "channel", "id"), {"sqlite_autoincrement": True})

    id: int = Field(default=None, primary_key=True)
    channel: str
    source_key: str  # The lists that answer one control share this, and are numbered as one.
    number: int
    bridge: str
    runtime: str
    reference: str
    directory: str = free_text()
    created_at: float
