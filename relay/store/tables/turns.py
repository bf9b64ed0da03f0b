"""The tables that record what happens during a turn."""

from typing import Any

import sqlalchemy as sa
from sqlmodel import Field, Relationship, SQLModel

from relay.store.columns import choice, free_text, json_list, partial_index
from relay.store.tables.queue import Command, State


class Turn(SQLModel, table=True):
    """One attempt at a command: its figures and its progress message."""

    __table_args__ = (
        sa.Index("one_turn_per_attempt", "command_id", "tag", unique=True),
        sa.Index("turn_usage", "binding_id", "updated_at"),
        partial_index("turn_due", "due", where="due IS NOT NULL"),
    )

    id: int = Field(default=None, primary_key=True)
    command_id: int = Field(foreign_key="command.id")
    binding_id: int = Field(foreign_key="binding.id")
    tag: str
    started_at: float
    updated_at: float
    ended_as: State | None = choice(State, default=None)
    steps: int = 0
    plan: list[list[str]] = json_list()
    words: str = free_text()
    files_changed: int = 0
    all_files_counted: bool = False  # Otherwise the turn may have changed more files.
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    context_used: int | None = None
    context_size: int | None = None
    quota: str = free_text()
    due: float | None = None  # The progress message is out of date, and should be updated at this time.
    attempted: bool = False
    message_id: str | None = None
    shown: str = free_text()

    command: Command = Relationship()


class Step(SQLModel, table=True):
    """One thing that the agent did in a turn, such as running a command."""

    turn_id: int = Field(foreign_key="turn.id", primary_key=True)
    number: int = Field(primary_key=True)
    seconds: float  # The step began this long after the turn.
    text: str = free_text()
    failed: bool | None = None  # This is None unless the step is a shell command whose end was reported.
    exit_status: int | None = None
    output: str = free_text()  # This is only the end of the output.
    call_digest: str = free_text()  # A bridge that rejoins the turn knows the step by this.


class CutTurn(SQLModel, table=True):
    """A command whose latest attempt ended before it was done."""

    __tablename__ = "cut_turn"
    __table_args__ = (partial_index("cut_turn_holding", "command_id", where="holds"),)

    command_id: int = Field(foreign_key="command.id", primary_key=True)
    steps: list[str] = json_list()  # These are the latest steps that its attempts began.
    holds: bool = False  # Its author's other messages wait until it is done or skipped.


class Request(SQLModel, table=True):
    """An approval, a question or a plan that an agent has put to a person."""

    __table_args__ = (partial_index("request_unsettled", "command_id", where="NOT settled"),)

    key: str = Field(primary_key=True)
    command_id: int = Field(foreign_key="command.id")
    life: str  # This life of the bridge waits for the answer.
    asked: dict[str, Any] = Field(sa_type=sa.JSON)
    card: str = free_text()  # This is the card's text, without the line on how to answer or how it was answered.
    expires_at: float
    chosen: list[int] = json_list()
    verdict: str | None = None  # This is None while the request is open.
    text: str = free_text()
    settled: bool = False  # The bridge has the verdict, or no longer needs one.

    command: Command = Relationship()


class UncheckedFile(SQLModel, table=True):
    """A file that `get` could not check for secrets. It is posted only if the owner confirms that."""

    __tablename__ = "unchecked_file"
    __table_args__ = ({"sqlite_autoincrement": True},)  # Buttons name these ids, so none is used again.

    id: int = Field(default=None, primary_key=True)
    binding_id: int = Field(foreign_key="binding.id")
    session_id: int = Field(foreign_key="session.id")
    thread: str | None = None
    path: str = free_text()
    created_at: float
