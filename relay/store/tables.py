"""The tables. Times are Unix seconds by the database's clock, except `written_at`, which is the platform's."""

from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlmodel import Field, Relationship, SQLModel

from relay.text import storable
from runtimes.base import Cause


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
    PRIVATE = "private"
    EDIT = "edit"


class PostState(StrEnum):
    PENDING = "pending"
    SENT = "sent"
    UNDELIVERED = "undelivered"
    DROPPED = "dropped"


class _FreeText(sa.TypeDecorator[str]):
    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and storable(value)


def _text() -> Any:
    return Field(default="", sa_type=_FreeText)


def _choice(kind: type[StrEnum], **options: Any) -> Any:
    column: Any = sa.Enum(kind, native_enum=False, length=20, values_callable=lambda _: [each.value for each in kind])
    return Field(sa_type=column, **options)


def _list() -> Any:
    return Field(default_factory=list, sa_type=sa.JSON)


def _index(name: str, *columns: str, where: str, unique: bool = False) -> sa.Index:
    return sa.Index(name, *columns, unique=unique, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


class Channel(SQLModel, table=True):
    id: str = Field(primary_key=True)
    name: str = _text()
    cursor: float  # everything written before this has a receipt


class Session(SQLModel, table=True):
    __table_args__ = (sa.Index("one_row_per_session", "bridge", "runtime", "reference", unique=True),)

    id: int = Field(default=None, primary_key=True)
    bridge: str
    runtime: str
    reference: str | None = None  # None from `new` until its first turn
    like: str | None = None  # until then: the session whose model and permissions it takes
    like_at: float = 0  # as they were at this time
    directory: str = _text()
    permissions: str = _text()
    pause_cause: Cause | None = _choice(Cause, default=None)
    pause_reason: str = _text()
    paused_at: float | None = None
    probe_at: float = 0
    probes: int = 0
    lease_holder: str | None = None
    lease_expires_at: float = 0
    fence: int = 0


class Binding(SQLModel, table=True):
    # Detached bindings stay, because commands and the audit point at them.
    __table_args__ = (_index("one_name_per_channel", "channel", "name", where="detached_at IS NULL", unique=True),)

    id: int = Field(default=None, primary_key=True)
    channel: str = Field(foreign_key="channel.id", index=True)
    name: str
    owner: str
    mode: Mode = _choice(Mode)
    session_id: int = Field(foreign_key="session.id")
    listens_since: float  # nothing written earlier is input
    paused_by: str | None = None  # a person's pause is the binding's, so that it outlasts `new`
    detached_at: float | None = None

    session: Session = Relationship()


class Grant(SQLModel, table=True):
    binding_id: int = Field(foreign_key="binding.id", primary_key=True)
    person: str = Field(primary_key=True)
    role: Role = _choice(Role)


class Command(SQLModel, table=True):
    __table_args__ = (
        # However often a message is delivered, it makes one command.
        sa.Index("one_command_per_source", "binding_id", "source_key", unique=True),
        # Promise 4: one turn at a time per session.
        _index("one_turn_per_session", "session_id", where="state IN ('claimed', 'running')", unique=True),
        sa.Index("command_queue", "state", "session_id", "written_at"),
        sa.Index("command_attempt", "session_id", "fence"),
        sa.Index("command_message", "channel", "message_id"),
        _index("command_mark_due", "mark_due", where="mark_due IS NOT NULL"),
        {"sqlite_autoincrement": True},  # people quote these ids, so none is ever used again
    )

    id: int = Field(default=None, primary_key=True)
    binding_id: int = Field(foreign_key="binding.id")
    session_id: int = Field(foreign_key="session.id")
    source_key: str
    origin: str  # "message" or "ask"
    parent_id: int | None = Field(default=None, foreign_key="command.id")
    author: str  # the responsible person
    channel: str
    thread: str  # where to reply
    message_id: str | None = None
    text: str = _text()
    quoted: str = _text()
    files: list[str] = _list()
    mentions: list[str] = _list()
    written_at: float
    edited_at: float = 0
    wanted_at: float  # when it was written, or a person last asked for it to run
    state: State = _choice(State, default=State.QUEUED)
    gate: Gate | None = _choice(Gate, default=None)
    fence: int | None = None
    tag: str = ""  # the latest attempt's
    decisions: int = 0  # how often a person has queued it again; older buttons are stale
    unreceived: int = 0  # attempts in a row that never reached the agent
    started_at: float | None = None
    interrupted_by: str | None = None
    answer: str = _text()
    cause: Cause | None = _choice(Cause, default=None)
    mark: str | None = None  # as last shown on its message
    mark_due: float | None = None

    binding: Binding = Relationship()
    session: Session = Relationship()


class Receipt(SQLModel, table=True):
    __table_args__ = (_index("receipt_told", "author", "told_at", where="told_at IS NOT NULL"),)

    channel: str = Field(primary_key=True)
    source_key: str = Field(primary_key=True)
    author: str
    decision: Decision = _choice(Decision)
    reason: str = _text()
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
    kind: PostKind = _choice(PostKind)
    channel: str
    thread: str | None = None
    person: str | None = None  # who alone sees a private post
    command_id: int | None = Field(default=None, foreign_key="command.id", index=True)
    is_answer: bool = False
    label: str = _text()
    text: str = _text()
    buttons: list[list[str]] = _list()
    state: PostState = _choice(PostState, default=PostState.PENDING)
    created_at: float
    attempted: bool = False  # committed before the first try, so that a restart looks before it sends
    message_id: str | None = None
    error: str = _text()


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
    label: str = _text()
    text: str = _text()
    is_file: bool = False
    buttons: list[list[str]] = _list()
    written_at: float
    version: int = Field(default=0, index=True)  # rises across all rooms at each change, so that a page can resume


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
    detail: str = _text()
