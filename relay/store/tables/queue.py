"""Inputs, and the commands that are made from them."""

from enum import StrEnum

import sqlalchemy as sa
from sqlmodel import Field, Relationship, SQLModel

from relay.store.columns import choice, free_text, json_list, partial_index
from relay.store.tables.bindings import Binding, Session
from relay.store.tables.origins import Origin
from runtimes.base import Cause


class State(StrEnum):
    QUEUED = "queued"
    HELD = "held"  # It does not run until a person chooses, or until an hourly limit has room.
    CLAIMED = "claimed"  # A bridge is opening its session. The agent has not seen it.
    RUNNING = "running"
    UNCERTAIN = "uncertain"  # Its turn was cut, and nobody knows how much of it was done.
    COMPLETED = "completed"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    CANCELLED = "cancelled"


class Gate(StrEnum):
    """What a command waits for after a gap in the chat connection."""

    REREAD = "reread"  # It was stored before the gap, and may have been edited or deleted since.
    CATCH_UP = "catch_up"  # It came after the gap, and an earlier message may not have been read yet.


class ReceiptKind(StrEnum):
    ACCEPTED = "accepted"
    CONTROL = "control"
    REFUSED = "refused"
    IGNORED = "ignored"


class Command(SQLModel, table=True):
    """One prompt for one agent. What only a feature needs goes in that feature's table, keyed by the command's id."""

    __table_args__ = (
        # However often a message is delivered, it makes one command.
        sa.Index("one_command_per_source", "binding_id", "source_key", unique=True),
        # A session runs one turn at a time.
        partial_index("one_turn_per_session", "session_id", where="state IN ('claimed', 'running')", unique=True),
        sa.Index("command_queue", "state", "session_id", "written_at"),
        sa.Index("command_binding", "binding_id", "state"),
        sa.Index("command_attempt", "session_id", "fence"),
        sa.Index("command_message", "channel", "message_id"),
        sa.Index("command_channel", "channel", "state"),
        sa.Index("command_latest", "channel", "id"),
        sa.Index("command_thread", "channel", "thread"),
        partial_index("command_unexpired", "wanted_at", where="NOT expired"),
        {"sqlite_autoincrement": True},  # People quote these ids, so none is ever used again.
    )

    id: int = Field(default=None, primary_key=True)
    binding_id: int = Field(foreign_key="binding.id")
    session_id: int = Field(foreign_key="session.id")

    # What was asked:
    source_key: str  # This is the id of the input that it was made from.
    origin: Origin = choice(Origin)
    author: str  # This is the responsible person, even if an agent or a script sent it.
    channel: str
    thread: str  # Replies go here.
    message_id: str | None = None
    text: str = free_text()
    quoted: str = free_text()
    files: list[str] = json_list()
    mentions: list[str] = json_list()
    written_at: float
    edited_at: float = 0

    # Where it stands:
    state: State = choice(State, default=State.QUEUED)
    wanted_at: float  # This is when it was written, or when a person last asked for it to run.
    gate: Gate | None = choice(Gate, default=None)
    retries: int = 0  # This counts how often a person has queued it again. Older buttons are out of date.
    expired: bool = False  # Its texts, files, steps and posts have been deleted.

    # Its latest attempt:
    fence: int | None = None
    tag: str = ""  # This random mark is in the prompt, so that the turn can be found in the agent's history.
    holder: str = ""  # This is who held the lease when the attempt started.
    unreceived: int = 0  # This counts the attempts in a row that never reached the agent.
    started_at: float | None = None
    interrupted_by: str | None = None
    answer: str = free_text()
    cause: Cause | None = choice(Cause, default=None)

    binding: Binding = Relationship()
    session: Session = Relationship()


class CommandWait(SQLModel, table=True):
    """Why a command is not going on. The row is deleted whenever the command's state changes."""

    __tablename__ = "command_wait"

    command_id: int = Field(foreign_key="command.id", primary_key=True)
    reason: str = free_text()  # This is shown to people.
    behind: int | None = None  # This is the command that has its directory, or the job that its turn waits for.
    until: float | None = None  # A held command is queued again at this time.


class CommandContext(SQLModel, table=True):
    """What a command shows its agent besides its own text. Most commands have no such row."""

    __tablename__ = "command_context"
    __table_args__ = (partial_index("command_context_fetching", "command_id", where="fetching"),)

    command_id: int = Field(foreign_key="command.id", primary_key=True)
    text: str = free_text()
    subject_id: str | None = None  # This is the message that it replies to, or that the shortcut was used on.
    wants_subject: bool = False  # That message is still to be fetched.
    transcripts: list[list[str]] = json_list()  # Each is the name of one of its author's clips, and what is said in it.
    omissions: list[str] = json_list()  # Each is a sentence about something that cannot be passed on.
    wants_thread: bool = False  # The thread's earlier messages are still to be fetched.
    fetching: bool = False  # The command cannot start until its files and its thread have been fetched.


class Reaction(SQLModel, table=True):
    """The reaction that shows a command's state on its message."""

    __table_args__ = (partial_index("reaction_due", "due", where="due IS NOT NULL"),)

    command_id: int = Field(foreign_key="command.id", primary_key=True)
    shown: str | None = None
    due: float | None = None  # The reaction has been out of date since this time.


class Receipt(SQLModel, table=True):
    """What was decided about one message, slash command or click."""

    __table_args__ = (
        sa.Index("receipt_age", "channel", "decided_at"),
        partial_index("receipt_told", "author", "told_at", where="told_at IS NOT NULL"),
    )

    channel: str = Field(primary_key=True)
    source_key: str = Field(primary_key=True)
    author: str
    kind: ReceiptKind = choice(ReceiptKind)
    reason: str = free_text()
    command_id: int | None = Field(default=None, foreign_key="command.id")
    decided_at: float
    told_at: float | None = None  # This is when its author was sent a notice of the refusal.


class WriteCheck(SQLModel, table=True):
    """One row, which `/readyz` changes to learn whether a message could be stored."""

    __tablename__ = "write_check"

    id: int = Field(primary_key=True)
    at: float


class Audit(SQLModel, table=True):
    """One entry of the audit log."""

    id: int = Field(default=None, primary_key=True)
    at: float = Field(index=True)
    actor: str
    action: str
    channel: str | None = None
    command_id: int | None = Field(default=None, foreign_key="command.id", index=True)
    detail: str = free_text()
