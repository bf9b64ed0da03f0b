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

from relay.protocol.messages import VERSION, Label, Watch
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
    """It is random and long, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def mismatch(hub: int = VERSION, bridge: int = VERSION) -> str:
    older = "hub" if hub < bridge else "bridge"
    return f"The hub speaks protocol {hub} and the bridge {bridge}. Upgrade Agent Relay on the {older}."


@dataclass(frozen=True, slots=True)
class Mirror:
    watch: Watch
    turn: PastTurn


@dataclass(frozen=True, slots=True)
class Leave:
    life: Label


@dataclass(frozen=True, slots=True)
class OwnBinding:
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
    name: str
    person: str
    online: bool
    channels: tuple[str, ...]  # that are open to it
    bindings: tuple[OwnBinding, ...]
    expires_at: float | None


@dataclass(frozen=True, slots=True)
class Traits:
    """How a binding works with other agents. What is left out stays as it is."""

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
    runtime: str
    info: SessionInfo
    channel: str = ""  # as it was typed. If empty, the one last used for the directory
    owner: str = ""
    name: str = ""
    mode: Literal["mention", "dedicated"] | None = None
    take_over_idle: bool | None = None
    traits: Traits = Traits()
    here: bool = False  # a person chose this session to go on with, so it may replace an agent of any name
    turns: tuple[PastTurn, ...] = ()  # the session's last ones
    recap: bool | None = None  # whether to post them; by default, only where nobody else reads
    default_channel: str = ""  # From the config of the session's machine, for a directory that has had no channel.


@dataclass(frozen=True, slots=True)
class Attached:
    name: str
    channel: str
    channel_name: str
    people: dict[str, str]
    remarks: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Detach:
    channel: str
    name: str = ""


@dataclass(frozen=True, slots=True)
class Opened:
    runtime: str
    reference: str
