"""Inputs, and the commands that come of them."""

from enum import StrEnum

import sqlalchemy as sa
from sqlmodel import Field, Relationship, SQLModel

from relay.store.columns import choice, free_text, json_list, partial_index
from relay.store.tables.bindings import Binding, Session
from runtimes.base import Cause

DESK = "desk"  # as a command's origin: it only gives a mirrored turn its thread, and is completed from the start
HAND_OFF, REVIEW, JOB = BY_AGENTS = ("hand-off", "review", "job")  # likewise origins


class State(StrEnum):
    QUEUED = "queued"
    HELD = "held"
    CLAIMED = "claimed"
    RUNNING = "running"
    UNCERTAIN = "uncertain"
    COMPLETED = "completed"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    CANCELLED = "cancelled"


class Gate(StrEnum):
    """What a command waits for after a gap in the chat connection."""

    REREAD = "reread"  # it was stored before: was it edited or deleted meanwhile?
    CATCH_UP = "catch_up"  # it came after: was anything written before it?


class ReceiptKind(StrEnum):
    ACCEPTED = "accepted"
    CONTROL = "control"
    REFUSED = "refused"
    IGNORED = "ignored"


class Command(SQLModel, table=True):
    __table_args__ = (
        # However often a message is delivered, it makes one command.
        sa.Index("one_command_per_source", "binding_id", "source_key", unique=True),
        # Promise 4: one turn at a time per session.
        partial_index("one_turn_per_session", "session_id", where="state IN ('claimed', 'running')", unique=True),
        sa.Index("command_queue", "state", "session_id", "written_at"),
        sa.Index("command_binding", "binding_id", "state"),
        sa.Index("command_attempt", "session_id", "fence"),
        sa.Index("command_message", "channel", "message_id"),
        sa.Index("command_channel", "channel", "state"),
        sa.Index("command_latest", "channel", "id"),
        sa.Index("command_thread", "channel", "thread"),
        partial_index("command_unexpired", "wanted_at", where="NOT expired"),
        partial_index("command_fetching", "id", where="fetching"),
        partial_index("command_mark_due", "mark_due", where="mark_due IS NOT NULL"),
        partial_index("command_chain", "root_id", where="root_id IS NOT NULL"),
        partial_index("command_counted", "channel", "counted_at", where="counted_at IS NOT NULL"),
        {"sqlite_autoincrement": True},  # people quote these ids, so none is ever used again
    )

    id: int = Field(default=None, primary_key=True)
    binding_id: int = Field(foreign_key="binding.id")
    session_id: int = Field(foreign_key="session.id")
    source_key: str
    origin: str  # "message", or the control that made it: "ask", "steer", "skill" or "compact"; or as above
    parent_id: int | None = Field(default=None, foreign_key="command.id")
    author: str  # the responsible person
    channel: str
    thread: str  # where to reply
    message_id: str | None = None
    text: str = free_text()
    quoted: str = free_text()
    files: list[str] = json_list()
    mentions: list[str] = json_list()
    written_at: float
    edited_at: float = 0
    wanted_at: float  # when it was written, or a person last asked for it to run
    state: State = choice(State, default=State.QUEUED)
    gate: Gate | None = choice(Gate, default=None)
    fence: int | None = None
    tag: str = ""  # the latest attempt's
    holder: str = ""  # of the lease under which that attempt started
    decisions: int = 0  # how often a person has queued it again; older buttons are stale
    unreceived: int = 0  # attempts in a row that never reached the agent
    started_at: float | None = None
    interrupted_by: str | None = None
    answer: str = free_text()
    cause: Cause | None = choice(Cause, default=None)
    mark: str | None = None  # as last shown on its message
    mark_due: float | None = None
    skill: str = free_text()
    context: str = free_text()  # what others wrote before it
    wants_thread: bool = False  # as more of that
    expired: bool = False  # its texts, files, steps and posts have been deleted
    fetching: bool = False  # its files or thread; it cannot start until then
    root_id: int | None = None  # the command that began its chain
    sender: str = ""  # the agent that it came from
    counted_at: float | None = None  # by the brakes
    held_until: float | None = None  # by an hourly one
    waits_for: str = free_text()  # a brake or a directory, for people
    waits_behind: int | None = None  # the command that has its directory, or the job that its turn waits for
    given_up_to: int = 0  # in the transcript, by its latest attempt

    binding: Binding = Relationship()
    session: Session = Relationship()


class Receipt(SQLModel, table=True):
    __table_args__ = (
        sa.Index("receipt_age", "channel", "decided_at"),
        partial_index("receipt_told", "author", "told_at", where="told_at IS NOT NULL"),
    )

    channel: str = Field(primary_key=True)
    source_key: str = Field(primary_key=True)
    author: str
    decision: ReceiptKind = choice(ReceiptKind)
    reason: str = free_text()
    command_id: int | None = Field(default=None, foreign_key="command.id")
    decided_at: float
    told_at: float | None = None  # when its author was sent a notice of the refusal


class WriteCheck(SQLModel, table=True):
    """One row, which `/readyz` changes to learn whether a message could be stored."""

    __tablename__ = "write_check"

    id: int = Field(primary_key=True)
    at: float


class Audit(SQLModel, table=True):
    id: int = Field(default=None, primary_key=True)
    at: float = Field(index=True)
    actor: str
    action: str
    channel: str | None = None
    command_id: int | None = Field(default=None, foreign_key="command.id", index=True)
    detail: str = free_text()
