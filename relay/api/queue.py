"""Defines the operations with which an external worker takes and completes a binding's commands."""

from typing import Annotated, Literal

from pydantic import Field

from relay.api.base import ChannelId, Name, Number, Operation, Result, Wait, operation
from relay.api.messages import StoredFile

LeaseSeconds = Annotated[float, Field(ge=1, le=3600)]


class ClaimedCommand(Result):
    id: int
    fence: int
    """Names this attempt. Give it to renew and to complete."""
    expires_at: float
    channel: str
    agent: str
    session: int
    """Changes when a person asks for a new session."""
    author: str
    text: str
    prompt: str
    """The text under a header that names its author, with its context: what the relay would give a model."""
    model: str
    effort: str
    files: list[StoredFile]


class Claimed(Result):
    command: ClaimedCommand | None


@operation("commands.claim.v1", "POST /commands/claim")
class Claim(Operation[Claimed]):
    """Take the next command of this token's external bindings. It counts as running from now on."""

    channel: ChannelId | None = None
    agent: Name | None = None
    lease_seconds: LeaseSeconds = 60
    wait: Wait = 0


class Renewed(Result):
    expires_at: float
    interrupt: bool
    """A person wants the turn stopped."""


@operation("commands.renew.v1", "POST /commands/{command}/renew")
class Renew(Operation[Renewed]):
    """Keep a command's lease. If it lapses, the command ends uncertain, and a person chooses."""

    command: Number
    fence: Number
    lease_seconds: LeaseSeconds = 60


class Completed(Result):
    state: str


@operation("commands.complete.v1", "POST /commands/{command}/complete")
class Complete(Operation[Completed]):
    """End a command, and post its outcome. A late result counts until the session's next claim."""

    command: Number
    fence: Number
    status: Literal["completed", "failed", "interrupted"] = "completed"
    text: str = ""
    """The answer, or why it failed."""


class Binding(Result):
    channel: str
    agent: str
    runtime: str
    role: str
    state: str
    reason: str
    takes_jobs: bool
    running: int | None
    queued: int
    undecided: int
    """Held or uncertain: a person must choose."""


class Bindings(Result):
    bindings: list[Binding]


@operation("bindings.status.v1", "GET /bindings")
class BindingsStatus(Operation[Bindings]):
    """Say what the agents in this token's channels are doing."""

    channel: ChannelId | None = None
