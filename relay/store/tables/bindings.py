"""The tables of channels, sessions and agents, and of who may reach each agent."""

from enum import StrEnum

import sqlalchemy as sa
from sqlmodel import Field, Relationship, SQLModel

from relay.store.columns import choice, free_text, json_list, partial_index
from runtimes.base import Cause

# A session with this runtime has no bridge. A worker with an agent token takes its commands through the API.
EXTERNAL = "external"


class Mode(StrEnum):
    MENTION = "mention"  # A message outside a thread is a prompt only if it mentions the bot.
    DEDICATED = "dedicated"  # Every message is a prompt.


class Verbosity(StrEnum):
    QUIET = "quiet"
    NORMAL = "normal"
    FULL = "full"


class Role(StrEnum):
    READER = "reader"  # This lets a person see a room. To the hub's rules it is no role.
    MEMBER = "member"
    OPERATOR = "operator"
    OWNER = "owner"


class Channel(SQLModel, table=True):
    """A channel that has, or has had, an agent."""

    id: str = Field(primary_key=True)
    name: str = free_text()
    cursor: float  # Every message written before this time, by the platform's clock, has a receipt.
    scanned_at: float = 0  # Catch-up last read the channel at this time.
    keeps_transcript: bool = False  # This is on only while an agent or a token could read the transcript.
    has_hand_offs: bool = False


class Session(SQLModel, table=True):
    """A runtime's own conversation, with its pause and its lease. Several bindings can share one."""

    __table_args__ = (
        sa.Index("one_row_per_session", "bridge", "runtime", "reference", unique=True),
        partial_index("session_leased", "bridge", where="lease_holder IS NOT NULL"),
        partial_index("session_paused", "pause_cause", where="pause_cause IS NOT NULL"),
    )

    id: int = Field(default=None, primary_key=True)
    bridge: str
    runtime: str
    reference: str | None = None  # A fresh session has none until the runtime makes it, at its first turn.

    # These say how to make a fresh session. `SessionSpec` describes them.
    like: str | None = None
    like_at: float = 0
    forks: bool = False
    access: str | None = None
    worktree: str = ""

    directory: str = free_text()
    permissions: str = free_text()

    pause_cause: Cause | None = choice(Cause, default=None)
    pause_reason: str = free_text()
    paused_at: float | None = None
    probe_at: float = 0
    probes: int = 0
    failed_turns: int = 0  # This many turns in a row have failed for `failure_cause`.
    failure_cause: Cause | None = choice(Cause, default=None)

    lease_holder: str | None = None
    lease_expires_at: float = 0
    fence: int = 0
    token_digest: str | None = Field(default=None, index=True)  # This is the digest of the agent's own API token.

    # These are set while the session is paused because a terminal has it.
    terminal: str = free_text()  # This is the terminal's id, if it can be taken over.
    terminal_state: str = free_text()
    can_fork: bool = False

    is_fork: bool = False


class Binding(SQLModel, table=True):
    """A named agent in a channel. A detached binding keeps its row, because commands and the audit point at it."""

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
    listens_since: float = 0  # A message written before this time, by the platform's clock, is ignored.
    cutoff_is_unchecked: bool = False  # `listens_since` came from our clock, because the platform's could not be read.
    paused_by: str | None = None  # A person pauses the binding and not its session, so that the pause outlasts `new`.
    detached_at: float | None = None
    verbosity: Verbosity = choice(Verbosity, default=Verbosity.NORMAL)
    brings_context: bool = True
    model: str = free_text()  # If this is empty, the session keeps its own model.
    effort: str = free_text()
    takes_over_idle: bool = False
    watching_since: float | None = None
    directory: str = free_text()  # This never changes once it is known.
    successor_id: int | None = None  # Once this binding is detached, that one carries on its threads.
    chosen_at: float = 0  # The binding was last given a session at this time.
    before_id: int | None = None  # This is the previous session, to which `switch back` returns.
    listed: list[list[str]] = json_list()  # `sessions` last listed these, each as a runtime and a reference.
    role: str = free_text()  # This describes the agent's job to the channel's other agents.
    is_default: bool = False
    takes_hand_offs: bool = False
    guarded: bool = True
    per_thread: str = ""  # With "new" or "fork", each thread gets its own session, modelled on the binding's.
    has_fresh_threads: bool = False  # Without `per_thread`, a schedule or a trigger has given threads their own.
    worktrees: bool = False
    parallel: int = 1
    gets_token: bool = False
    thread_only: bool = False  # It was made for a job or an unattached session, and is reached only in its threads.
    participant_id: str | None = None

    session: Session = Relationship()


class Thread(SQLModel, table=True):
    """What one agent has in one thread."""

    binding_id: int = Field(foreign_key="binding.id", primary_key=True)
    thread: str = Field(primary_key=True, index=True)
    given_up_to: int = 0  # The agent has been given the thread's transcript up to the entry with this id.

    # These are used only if the thread has its own session.
    session_id: int | None = Field(default=None, foreign_key="session.id", index=True)
    paused_by: str | None = None
    model: str = free_text()
    effort: str = free_text()


class Grant(SQLModel, table=True):
    """A person's role for one agent."""

    binding_id: int = Field(foreign_key="binding.id", primary_key=True)
    person: str = Field(primary_key=True)
    role: Role = choice(Role)
    is_unconfirmed: bool = False  # The grant came from a backup and may have been revoked since, so it is off.
