"""A channel's transcript, which its other agents and the API's callers read."""

from enum import StrEnum

import sqlalchemy as sa
from sqlmodel import Field, SQLModel

from relay.store.columns import choice, free_text, json_list


class Speaker(StrEnum):
    PERSON = "person"
    AGENT = "agent"
    PARTICIPANT = "participant"


class Said(SQLModel, table=True):
    """One entry of the transcript: a person's message, an agent's answer, or a post through the API."""

    __table_args__ = (
        sa.Index("one_said_per_key", "channel", "key", unique=True),
        sa.Index("said_channel", "channel", "id"),
        sa.Index("said_thread", "channel", "thread", "id"),
        {"sqlite_autoincrement": True},  # Readers keep these ids as cursors, so none is ever used again.
    )

    id: int = Field(default=None, primary_key=True)
    channel: str
    thread: str
    key: str  # For a person's message, this is its id.
    speaker: Speaker = choice(Speaker)
    name: str = ""  # This is empty for a person.
    person: str  # This person wrote it, or is responsible for it.
    binding_id: int | None = None
    command_id: int | None = None  # An answer names its command.
    text: str = free_text()
    files: list[str] = json_list()
    created_at: float = Field(index=True)
