"""The API's tables: jobs, participants with their events and notes, and idempotency keys."""

import sqlalchemy as sa
from sqlmodel import Field, Relationship, SQLModel

from relay.store.columns import free_text, json_list, partial_index
from relay.store.tables.queue import Command


class Change(SQLModel, table=True):
    """The result of an operation, kept under its idempotency key so that a repeat gets the same answer."""

    caller: str = Field(primary_key=True)
    key: str = Field(primary_key=True)
    digest: str  # This is a hash of the operation and its content.
    result: str = free_text()
    created_at: float = Field(index=True)


class Job(SQLModel, table=True):
    """What a command that was started through the API has besides the usual columns."""

    __table_args__ = (sa.Index("job_caller", "caller", "command_id"),)

    command_id: int = Field(foreign_key="command.id", primary_key=True)
    caller: str
    model: str = ""
    effort: str = ""
    image_folder: str = free_text()
    problem: str = free_text()
    changed: list[str] = json_list()
    images: list[str] = json_list()

    command: Command = Relationship()


class Participant(SQLModel, table=True):
    """A script or an agent that has joined through the API."""

    __table_args__ = (sa.Index("one_participant_per_key", "caller", "client_key", unique=True),)

    id: str = Field(primary_key=True)  # This is random, so that no id is given out again after a restore.
    caller: str
    client_key: str  # This is empty for an attached agent.
    binding_id: int | None = None  # This is set if the caller is an attached agent, and not a token.
    name: str
    person: str
    seen_at: float
    has_left: bool = False
    last_sequence: int = 0  # Numbers up to this have been given out, or were skipped at a restore.
    expired_up_to: int = 0


class Event(SQLModel, table=True):
    """One piece of the output that a participant streams."""

    participant_id: str = Field(foreign_key="participant.id", primary_key=True)
    sequence: int = Field(primary_key=True)
    kind: str
    payload: str = free_text()  # JSON
    created_at: float = Field(index=True)


class Note(SQLModel, table=True):
    """A message from one participant to another's inbox."""

    __table_args__ = (
        partial_index("note_inbox", "recipient_id", "id", where="acknowledged_at IS NULL"),
        {"sqlite_autoincrement": True},
    )

    id: int = Field(default=None, primary_key=True)
    key: str = Field(unique=True, index=True)  # This is the note's id in the API.
    sender_id: str = Field(foreign_key="participant.id", index=True)
    recipient_id: str = Field(foreign_key="participant.id")
    payload: str = free_text()  # JSON
    given_in: str = ""  # An attached agent was given the note in the turn with this tag.
    created_at: float
    acknowledged_at: float | None = Field(default=None, index=True)
