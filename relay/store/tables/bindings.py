"""Channels, sessions, and who may reach which."""

from enum import StrEnum

import sqlalchemy as sa
from sqlmodel import Field, Relationship, SQLModel

from relay.store.columns import choice, free_text, json_list, partial_index
from runtimes.base import Cause

EXTERNAL = "external"  # as a runtime: the holder of an agent token works its queue, in a bridge's place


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


class Channel(SQLModel, table=True):
    id: str = Field(primary_key=True)
    name: str = free_text()
    cursor: float  # by the platform's clock: everything written before this has a receipt
    scanned_at: float = 0  # when catch-up last read it
    keeps_transcript: bool = False  # somebody reads it
    has_hand_offs: bool = False


class Session(SQLModel, table=True):
    __table_args__ = (
        sa.Index("one_row_per_session", "bridge", "runtime", "reference", unique=True),
        partial_index("session_leased", "bridge", where="lease_holder IS NOT NULL"),
        partial_index("session_paused", "pause_cause", where="pause_cause IS NOT NULL"),
    )

    id: int = Field(default=None, primary_key=True)
    bridge: str
    runtime: str
    reference: str | None = None  # None from `new` until its first turn
    like: str | None = None  # until then: the session whose model and permissions it takes
    like_at: float = 0  # as they were at this time
    forks: bool = False  # and whose history too
    access: str | None = None  # or it starts confined
    worktree: str = ""  # the name of the one that it is made in
    directory: str = free_text()
    permissions: str = free_text()
    pause_cause: Cause | None = choice(Cause, default=None)
    pause_reason: str = free_text()
    paused_at: float | None = None
    probe_at: float = 0
    probes: int = 0
    failed_turns: int = 0  # in a row, for this cause:
    failure_cause: Cause | None = choice(Cause, default=None)
    lease_holder: str | None = None
    lease_expires_at: float = 0
    fence: int = 0
    token_digest: str | None = Field(default=None, index=True)  # of the token that its agent was given
    # While it is paused for a terminal:
    terminal: str = free_text()  # its id, if it can be taken over
    terminal_state: str = free_text()
    can_fork: bool = False
    is_fork: bool = False


class Binding(SQLModel, table=True):
    # Detached bindings stay, because commands and the audit point at them.
    __table_args__ = (
        partial_index("one_name_per_channel", "channel", "name", where="detached_at IS NULL", unique=True),
        partial_index("binding_watching", "id", where="watching_since IS NOT NULL"),
    )

    id: int = Field(default=None, primary_key=True)
    channel: str = Field(foreign_key="channel.id", index=True)
    name: str
    owner: str
    mode: Mode = choice(Mode)
    session_id: int = Field(foreign_key="session.id", index=True)
    listens_since: float = 0  # by the platform's clock: nothing written earlier is input
    cutoff_is_unchecked: bool = False  # the platform's clock could not be read then, so ours stood in for it
    paused_by: str | None = None  # a person's pause is the binding's, so that it outlasts `new`
    detached_at: float | None = None
    verbosity: Verbosity = choice(Verbosity, default=Verbosity.NORMAL)
    brings_context: bool = True
    model: str = free_text()  # empty: the session's own
    effort: str = free_text()
    takes_over_idle: bool = False
    watching_since: float | None = None
    directory: str = free_text()  # where it works, for as long as it lasts; empty until that is known
    successor_id: int | None = None  # once it is detached: the binding that carries on its threads
    chosen_at: float = 0  # when it was last given a session
    before_id: int | None = None  # the session that it had last
    listed: list[list[str]] = json_list()  # by `sessions`: each one's runtime and reference
    role: str = free_text()  # its job among the channel's agents
    is_default: bool = False
    takes_hand_offs: bool = False
    guarded: bool = True
    per_thread: str = ""  # "new" or "fork": its session is then only the pattern for its threads' own
    worktrees: bool = False
    parallel: int = 1
    gets_token: bool = False
    for_jobs: bool = False  # a job's new session, which is reached only through its own thread
    participant_id: str | None = None

    session: Session = Relationship()


class Thread(SQLModel, table=True):
    """What one binding has in one thread."""

    binding_id: int = Field(foreign_key="binding.id", primary_key=True)
    thread: str = Field(primary_key=True, index=True)
    given_up_to: int = 0  # in the transcript
    # With a session for each thread:
    session_id: int | None = Field(default=None, foreign_key="session.id", index=True)
    paused_by: str | None = None
    model: str = free_text()
    effort: str = free_text()


class Grant(SQLModel, table=True):
    binding_id: int = Field(foreign_key="binding.id", primary_key=True)
    person: str = Field(primary_key=True)
    role: Role = choice(Role)
    is_unconfirmed: bool = False  # it came from a backup and may have been revoked since, so it is off
