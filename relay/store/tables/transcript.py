"""What a channel's agents know of it besides their own prompts."""

from enum import StrEnum

import sqlalchemy as sa
from sqlmodel import Field, SQLModel

from relay.store.columns import choice, free_text, json_list


class Speaker(StrEnum):
    PERSON = "person"
    AGENT = "agent"
    PARTICIPANT = "participant"


class Said(SQLModel, table=True):
    __table_args__ = (
        sa.Index("one_said_per_key", "channel", "key", unique=True),
        sa.Index("said_channel", "channel", "id"),
        sa.Index("said_thread", "channel", "thread", "id"),
        {"sqlite_autoincrement": True},  # cursors rest on these ids
    )

    id: int = Field(default=None, primary_key=True)
    channel: str
    thread: str
    key: str  # a person's message's id
    speaker: Speaker = choice(Speaker)
    name: str = ""  # unless it is a person
    person: str  # who wrote it, or is responsible for it
    binding_id: int | None = None
    command_id: int | None = None  # that it answers
    text: str = free_text()
    files: list[str] = json_list()
    created_at: float = Field(index=True)


class Decision(SQLModel, table=True):
    __tablename__ = "decided"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: int = Field(default=None, primary_key=True)
    channel: str = Field(index=True)
    text: str = free_text()
    person: str  # who made it, or is responsible for the agent that did
    agent: str = ""
    command_id: int | None = None
    created_at: float
    revoked_at: float | None = None
