"""The protocol over HTTP, and the calls that a bridge's person makes with its token.

docs/reference/protocol.md describes it.
"""

import hashlib
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, TypeAdapter

from relay.protocol.fields import Label
from relay.protocol.messages import VERSION, Watch
from relay.protocol.terminals import RunningTurn
from runtimes.base import PastTurn, SessionInfo

T = TypeVar("T")

PREFIX = "/bridge/"
VERSION_HEADER = "Relay-Protocol"
MAX_CALL_BYTES = 8 * 2**20
LONGEST_POLL_SECONDS = 15
TOKEN_REFUSED, MISMATCH = "bad_token", "protocol_mismatch"


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def encode(value: object) -> bytes:
    return _adapter(type(value)).dump_json(value)


def decode(kind: type[T], data: bytes) -> T:
    value: T = _adapter(kind).validate_json(data)
    return value


def new_token() -> str:
    return f"relay_{secrets.token_hex(24)}"


def digest_of(secret: str) -> str:
    """Return the hash under which a token is stored. A token is random and long, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def mismatch(hub: int = VERSION, bridge: int = VERSION) -> str:
    """Say which side to upgrade when the two speak different versions of the protocol."""
    older = "hub" if hub < bridge else "bridge"
    return f"The hub speaks protocol {hub} and the bridge {bridge}. Upgrade Agent Relay on the {older}."


@dataclass(frozen=True, slots=True)
class Mirror:
    """A turn that was typed in a watched terminal."""

    watch: Watch
    turn: PastTurn


@dataclass(frozen=True, slots=True)
class Leave:
    """The bridge is shutting down, so the hub need not wait to call it offline."""

    life: Label


@dataclass(frozen=True, slots=True)
class OwnBinding:
    """One of a bridge's agents, as `relay status` shows it on that machine."""

    channel: str
    channel_name: str
    name: str
    runtime: str
    session: str | None
    directory: str
    state: str
    queued: int
    reason: str


@dataclass(frozen=True, slots=True)
class Welcome:
    """What the hub knows of the bridge whose token was used."""

    name: str
    person: str
    online: bool
    channels: tuple[str, ...]  # An admin has opened these to the bridge.
    bindings: tuple[OwnBinding, ...]
    expires_at: float | None
    thread_only: tuple[OwnBinding, ...] = ()  # Only the threads of alerts and of `sessions` reach these.


@dataclass(frozen=True, slots=True)
class Traits:
    """The options for how an agent works with others. An option that is left out stays as it is."""

    role: str = ""
    default: bool = False
    hand_offs: bool | None = None
    guard: bool | None = None
    per_thread: Literal["new", "fork"] | None = None
    worktree: bool = False
    parallel: Annotated[int, Field(ge=1, le=64)] = 4
    token: bool | None = None


@dataclass(frozen=True, slots=True)
class Attach:
    """A request to attach a session to a channel."""

    runtime: str
    info: SessionInfo
    channel: str = ""  # This is as it was typed. If it is empty, the directory's last channel is used.
    owner: str = ""
    name: str = ""
    mode: Literal["mention", "dedicated"] | None = None
    take_over_idle: bool | None = None
    traits: Traits = Traits()
    here: bool = False  # A person chose to go on with this session, so it may replace an agent of any name.
    turns: tuple[PastTurn, ...] = ()  # These are the session's last turns.
    running_turn: RunningTurn | None = None  # Its requests and its answer are posted.
    recap: bool | None = None  # By default, the turns are posted only where nobody else reads.
    default_channel: str = ""  # This is from the config of the session's machine, for a directory with no channel.


@dataclass(frozen=True, slots=True)
class Attached:
    """What to tell the person who attached a session."""

    name: str
    channel: str
    channel_name: str
    people: dict[str, str]
    remarks: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Detach:
    """A request to detach one of the bridge's agents."""

    channel: str
    name: str = ""


@dataclass(frozen=True, slots=True)
class FindOpenable:
    """`relay open` asks for this machine's sessions. A thread's own session is included only if it is named here."""

    command: Annotated[int, Field(ge=0, lt=2**53)] = 0  # The id of a message in the thread.
    worktree: Annotated[str, Field(max_length=255)] = ""  # The name of the thread's worktree.


@dataclass(frozen=True, slots=True)
class Openable:
    """A session that `relay open` can resume."""

    # It is the session of a channel's agent, of an agent that only threads reach, or the one that was asked for.
    kind: Literal["agent", "thread_only", "of_command", "of_worktree"]
    channel: str
    channel_name: str
    name: str
    runtime: str
    session: str | None
    directory: str
    has_thread_sessions: bool = False


@dataclass(frozen=True, slots=True)
class Recipient:
    """`relay doctor` asks whether the hub can send this bridge's alerts to `to`."""

    to: Annotated[str, Field(max_length=300)]


@dataclass(frozen=True, slots=True)
class Opened:
    """`relay open` has resumed this session in a terminal."""

    runtime: str
    reference: str
