"""The tables. Times are Unix seconds by the database's clock, except `written_at`, which is the platform's."""

from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlmodel import Field, Relationship, SQLModel

from relay.store.columns import choice, free_text, json_list, partial_index
from runtimes.base import Cause

DESK = "desk"  # as a command's origin: it only gives a mirrored turn its thread, and is completed from the start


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


class Mode(StrEnum):
    MENTION = "mention"
    DEDICATED = "dedicated"


class Verbosity(StrEnum):
    QUIET = "quiet"
    NORMAL = "normal"
    FULL = "full"


class Role(StrEnum):
    MEMBER = "member"
    OPERATOR = "operator"
    OWNER = "owner"


class Decision(StrEnum):
    ACCEPTED = "accepted"
    CONTROL = "control"
    REFUSED = "refused"
    IGNORED = "ignored"


class PostKind(StrEnum):
    TEXT = "text"
    FILE = "file"
    OPENING = "opening"  # begins the thread of a command that came with no message
    UPLOAD = "upload"  # a stored file, where FILE is a text too long to post
    PRIVATE = "private"
    EDIT = "edit"


class PostState(StrEnum):
    PENDING = "pending"
    SENT = "sent"
    UNDELIVERED = "undelivered"
    DROPPED = "dropped"


class Channel(SQLModel, table=True):
    id: str = Field(primary_key=True)
    name: str = free_text()
    cursor: float  # everything written before this has a receipt


class Session(SQLModel, table=True):
    __table_args__ = (sa.Index("one_row_per_session", "bridge", "runtime", "reference", unique=True),)

    id: int = Field(default=None, primary_key=True)
    bridge: str
    runtime: str
    reference: str | None = None  # None from `new` until its first turn
    like: str | None = None  # until then: the session whose model and permissions it takes
    like_at: float = 0  # as they were at this time
    directory: str = free_text()
    permissions: str = free_text()
    pause_cause: Cause | None = choice(Cause, default=None)
    pause_reason: str = free_text()
    paused_at: float | None = None
    probe_at: float = 0
    probes: int = 0
    lease_holder: str | None = None
    lease_expires_at: float = 0
    fence: int = 0
    # While it is paused for a terminal:
    terminal: str = free_text()  # its id, if it can be taken over
    terminal_state: str = free_text()
    can_fork: bool = False
    is_fork: bool = False


class Binding(SQLModel, table=True):
    # Detached bindings stay, because commands and the audit point at them.
    __table_args__ = (
        partial_index("one_name_per_channel", "channel", "name", where="detached_at IS NULL", unique=True),
    )

    id: int = Field(default=None, primary_key=True)
    channel: str = Field(foreign_key="channel.id", index=True)
    name: str
    owner: str
    mode: Mode = choice(Mode)
    session_id: int = Field(foreign_key="session.id")
    listens_since: float  # nothing written earlier is input
    paused_by: str | None = None  # a person's pause is the binding's, so that it outlasts `new`
    detached_at: float | None = None
    verbosity: Verbosity = choice(Verbosity, default=Verbosity.NORMAL)
    brings_context: bool = True
    model: str = free_text()  # empty: the session's own
    effort: str = free_text()
    takes_over_idle: bool = False
    watching_since: float | None = None
    directory: str = free_text()  # where it was attached, once it has had another session
    chosen_at: float = 0  # when it was last given a session
    before_id: int | None = None  # the session that it had last
    listed: list[list[str]] = json_list()  # by `sessions`: each one's runtime and reference

    session: Session = Relationship()


class Grant(SQLModel, table=True):
    binding_id: int = Field(foreign_key="binding.id", primary_key=True)
    person: str = Field(primary_key=True)
    role: Role = choice(Role)


class Command(SQLModel, table=True):
    __table_args__ = (
        # However often a message is delivered, it makes one command.
        sa.Index("one_command_per_source", "binding_id", "source_key", unique=True),
        # Promise 4: one turn at a time per session.
        partial_index("one_turn_per_session", "session_id", where="state IN ('claimed', 'running')", unique=True),
        sa.Index("command_queue", "state", "session_id", "written_at"),
        sa.Index("command_attempt", "session_id", "fence"),
        sa.Index("command_message", "channel", "message_id"),
        sa.Index("command_thread", "channel", "thread"),
        partial_index("command_unexpired", "wanted_at", where="NOT expired"),
        partial_index("command_fetching", "id", where="fetching"),
        partial_index("command_mark_due", "mark_due", where="mark_due IS NOT NULL"),
        {"sqlite_autoincrement": True},  # people quote these ids, so none is ever used again
    )

    id: int = Field(default=None, primary_key=True)
    binding_id: int = Field(foreign_key="binding.id")
    session_id: int = Field(foreign_key="session.id")
    source_key: str
    origin: str  # "message", or the control that made it: "ask", "steer", "skill" or "compact"; or DESK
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

    binding: Binding = Relationship()
    session: Session = Relationship()


class Receipt(SQLModel, table=True):
    __table_args__ = (partial_index("receipt_told", "author", "told_at", where="told_at IS NOT NULL"),)

    channel: str = Field(primary_key=True)
    source_key: str = Field(primary_key=True)
    author: str
    decision: Decision = choice(Decision)
    reason: str = free_text()
    command_id: int | None = Field(default=None, foreign_key="command.id")
    decided_at: float
    told_at: float | None = None  # when its author was sent a notice of the refusal


class Post(SQLModel, table=True):
    """A row of the outbox: one chunk."""

    __table_args__ = (
        sa.Index("one_post_per_key", "key", "part", unique=True),
        sa.Index("post_lane", "state", "channel", "id"),
        {"sqlite_autoincrement": True},
    )

    id: int = Field(default=None, primary_key=True)
    key: str  # shared by the chunks of one text
    part: int = 0
    kind: PostKind = choice(PostKind)
    channel: str
    thread: str | None = None
    person: str | None = None  # who alone sees a private post
    command_id: int | None = Field(default=None, foreign_key="command.id", index=True)
    is_answer: bool = False
    label: str = free_text()
    text: str = free_text()
    buttons: list[list[str]] = json_list()
    state: PostState = choice(PostState, default=PostState.PENDING)
    created_at: float
    attempted: bool = False  # committed before the first try, so that a restart looks before it sends
    message_id: str | None = None
    error: str = free_text()
    ping: str | None = None
    file_id: str | None = None
    outdated: bool = False  # it was changed after an attempt whose outcome is not known yet


class File(SQLModel, table=True):
    """On its way to an agent or to a channel, or kept by a room."""

    id: str = Field(primary_key=True)
    name: str = free_text()
    command_id: int | None = Field(default=None, foreign_key="command.id", index=True)  # that it was sent with
    source: str = free_text()  # until it has been fetched
    created_at: float


class Content(SQLModel, table=True):
    """Apart from its file, so that listing files reads no megabytes."""

    file_id: str = Field(primary_key=True, foreign_key="file.id")
    data: bytes = Field(sa_type=sa.LargeBinary)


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
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    context_used: int | None = None
    context_size: int | None = None
    quota: str = free_text()
    due: float | None = None  # its progress message is out of date
    attempted: bool = False
    message_id: str | None = None
    shown: str = free_text()

    command: Command = Relationship()


class Step(SQLModel, table=True):
    turn_id: int = Field(foreign_key="turn.id", primary_key=True)
    number: int = Field(primary_key=True)
    seconds: float  # into the turn
    text: str = free_text()


class Request(SQLModel, table=True):
    __table_args__ = (partial_index("request_unsettled", "command_id", where="NOT settled"),)

    key: str = Field(primary_key=True)
    command_id: int = Field(foreign_key="command.id")
    life: str  # of the bridge that waits for it
    asked: dict[str, Any] = Field(sa_type=sa.JSON)
    card: str = free_text()  # without what became of it
    expires_at: float
    chosen: list[int] = json_list()
    verdict: str | None = None  # None while it is open
    text: str = free_text()
    settled: bool = False  # the bridge has the verdict, or no use for one

    command: Command = Relationship()


class Errand(SQLModel, table=True):
    """What a control has asked of a bridge. The row goes once that is answered."""

    __table_args__ = ({"sqlite_autoincrement": True},)

    id: int = Field(default=None, primary_key=True)
    word: str  # the control's
    args: str = free_text()
    binding_id: int = Field(foreign_key="binding.id")
    session_id: int = Field(foreign_key="session.id")
    author: str
    thread: str | None = None
    source_key: str
    message_id: str | None = None
    mentions: list[str] = json_list()
    command_id: int | None = None  # the one to steer
    tag: str = ""  # of its turn
    life: str | None = None  # of the bridge that it was given to
    created_at: float

    binding: Binding = Relationship()
    session: Session = Relationship()


class RoomMessage(SQLModel, table=True):
    """What a chat service would keep, for the built-in platform."""

    __table_args__ = (
        # However often it is sent, it is stored once.
        sa.Index("one_room_message_per_key", "channel", "key", unique=True),
        sa.Index("room_timeline", "channel", "thread", "id"),
        sa.Index("room_unread", "channel", "author", "id"),
        {"sqlite_autoincrement": True},
    )

    id: int = Field(default=None, primary_key=True)
    channel: str
    key: str
    thread: int | None = None
    author: str  # empty for the relay's own posts
    label: str = free_text()
    text: str = free_text()
    is_file: bool = False
    buttons: list[list[str]] = json_list()
    written_at: float
    version: int = Field(default=0, index=True)  # rises across all rooms at each change, so that a page can resume
    files: list[list[str]] = json_list()  # each one's id and name


class RoomSeen(SQLModel, table=True):
    channel: str = Field(primary_key=True)
    message_id: int  # the latest that has been on a screen


class Audit(SQLModel, table=True):
    id: int = Field(default=None, primary_key=True)
    at: float
    actor: str
    action: str
    channel: str | None = None
    command_id: int | None = Field(default=None, foreign_key="command.id", index=True)
    detail: str = free_text()
