"""What the API's callers leave: jobs, participants with their output and notes, and the keys of their changes."""

import sqlalchemy as sa
from sqlmodel import Field, Relationship, SQLModel

from relay.store.columns import free_text, json_list, partial_index
from relay.store.tables.queue import Command


class Change(SQLModel, table=True):
    caller: str = Field(primary_key=True)
    key: str = Field(primary_key=True)
    digest: str  # of its operation and content
    result: str = free_text()
    created_at: float = Field(index=True)


class Job(SQLModel, table=True):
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
    __table_args__ = (sa.Index("one_participant_per_key", "caller", "client_key", unique=True),)

    id: str = Field(primary_key=True)  # random, so that none from after a backup fits another
    caller: str
    client_key: str  # empty for a bound agent itself
    binding_id: int | None = None  # where its caller is one, and not a token
    name: str
    person: str
    seen_at: float
    has_left: bool = False
    last_sequence: int = 0  # given out, or skipped at a restore
    expired_up_to: int = 0


class Event(SQLModel, table=True):
    participant_id: str = Field(foreign_key="participant.id", primary_key=True)
    sequence: int = Field(primary_key=True)
    kind: str
    payload: str = free_text()  # JSON
    created_at: float = Field(index=True)


class Note(SQLModel, table=True):
    __table_args__ = (
        partial_index("note_inbox", "recipient_id", "id", where="acknowledged_at IS NULL"),
        {"sqlite_autoincrement": True},
    )

    id: int = Field(default=None, primary_key=True)
    key: str = Field(unique=True, index=True)  # its id in the API
    sender_id: str = Field(foreign_key="participant.id", index=True)
    recipient_id: str = Field(foreign_key="participant.id")
    payload: str = free_text()  # JSON
    given_in: str = ""  # the tag of the bound agent's turn that it came with
    created_at: float
    acknowledged_at: float | None = Field(default=None, index=True)
