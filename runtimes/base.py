"""The contract between a bridge and a runtime, and the events that every runtime maps into."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, Protocol, runtime_checkable

from pydantic import BaseModel


class Cause(StrEnum):
    BUSY = "busy"  # another program has the session
    USAGE_LIMIT = "usage_limit"
    LOGIN = "login"
    DIRECTORY = "directory"
    PROGRAM = "program"  # missing, or it does not work
    SESSION = "session"  # unknown or archived
    PERMISSIONS = "permissions"
    CONTEXT = "context"  # the model's context is full
    PROVIDER = "provider"  # the model's provider is down, or out of reach
    OTHER = "other"


# Only the model's provider can say whether these still hold, so they take `Runtime.probe`.
ACCOUNT_CAUSES = frozenset({Cause.USAGE_LIMIT, Cause.LOGIN})


@dataclass(frozen=True, slots=True)
class Terminal:
    """Another program that has the session."""

    id: str = ""  # of its process, if it can be taken over. No later process has the same
    state: str = ""  # "idle", "busy" or "waiting", if that is known


@dataclass(frozen=True, slots=True)
class Problem:
    cause: Cause
    message: str  # for people: what happened, and what to do
    terminal: Terminal | None = None


class Blocked(Exception):
    """The call could not be made, and no prompt was sent."""

    def __init__(self, cause: Cause, message: str, terminal: Terminal | None = None) -> None:
        super().__init__(message)
        self.problem = Problem(cause, message, terminal)


class AgentLost(Exception):
    """The agent's process ended or stopped answering. Only its history can tell what it did."""


@dataclass(frozen=True, slots=True)
class ListedSession:
    reference: str
    directory: str
    first_prompt: str
    updated_at: float


@dataclass(frozen=True, slots=True)
class SessionInfo:
    reference: str
    directory: str
    permissions: str  # for people, and equal for equal permissions
    warning: str = ""  # for whoever attaches it
    read_only: bool = False  # it changes no file unless a person allows a request


@dataclass(frozen=True, slots=True)
class Alive:
    """The turn showed a sign of life."""


@dataclass(frozen=True, slots=True)
class OutputLost:
    """The agent wrote something unreadable, which may have been this turn's end."""


@dataclass(frozen=True, slots=True)
class Declined:
    request: str  # completes "The agent asked ..."
    detail: str = ""  # the agent's own words: a command, paths or a question
    kind: Literal["declined"] = "declined"


@dataclass(frozen=True, slots=True)
class Retrying:
    """The model's provider refused or failed, and the agent is trying again."""

    problem: Problem
    kind: Literal["retrying"] = "retrying"


@dataclass(frozen=True, slots=True)
class Branched:
    """Another program wrote to the session too, and this turn's history leaves some turns out."""

    turns: int
    kind: Literal["branched"] = "branched"


@dataclass(frozen=True, slots=True)
class Unread:
    """The turn ended before the agent had read a text that `steer` had accepted."""

    text: str  # as it was given to `steer`
    kind: Literal["unread"] = "unread"


@dataclass(frozen=True, slots=True)
class Noted:
    text: str  # for the thread, in your own words


@dataclass(frozen=True, slots=True)
class Finished:
    status: Literal["completed", "failed", "interrupted"]
    answer: str = ""
    problem: Problem | None = None
    kind: Literal["finished"] = "finished"
    steps: tuple[str, ...] = field(default=(), compare=False)  # of a failure that is read from the history


@dataclass(frozen=True, slots=True)
class FollowUp:
    """Part of a turn that the agent started by itself, because of the turn whose `emit` gets this, however late."""

    event: Finished | Declined
    kind: Literal["follow_up"] = "follow_up"


@dataclass(frozen=True, slots=True)
class Step:
    """The agent has begun on a tool."""

    text: str


@dataclass(frozen=True, slots=True)
class Ran:
    """A shell command has ended."""

    command: str
    failed: bool
    output: str


@dataclass(frozen=True, slots=True)
class Changed:
    paths: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Words:
    message: str  # tells one message from the next
    text: str
    whole: bool = False  # else it follows the earlier pieces


@dataclass(frozen=True, slots=True)
class Task:
    text: str
    status: str  # "pending", "in_progress" or "completed"


@dataclass(frozen=True, slots=True)
class Planned:
    tasks: tuple[Task, ...]


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens and cost add up over a turn's events. Of the rest, the latest counts. None is "not reported"."""

    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0
    cost: float | None = None  # in US dollars
    context_used: int | None = None
    context_size: int | None = None
    quota: str | None = None  # for people


@dataclass(frozen=True, slots=True)
class Image:
    """As an event: the agent made it."""

    media_type: str
    data: bytes


Doing = Step | Ran | Changed | Words | Planned | Usage | Image
Event = Alive | OutputLost | Declined | Retrying | Branched | Unread | Noted | FollowUp | Doing


@dataclass(frozen=True, slots=True)
class Option:
    label: str
    description: str = ""


@dataclass(frozen=True, slots=True)
class Answer:
    verdict: Literal["allow", "allow_session", "decline"]  # a question that is answered is allowed
    choices: tuple[int, ...] = ()  # by their places among the options
    text: str = ""  # a free answer, or the reason for declining

    @property
    def allows(self) -> bool:
        return self.verdict != "decline"


@dataclass(frozen=True, slots=True)
class Request:
    kind: Literal["approval", "question", "plan"]
    what: str  # completes "The agent asks ..."
    detail: str  # the whole command, diff, question or plan
    language: str = ""  # of the detail, such as "sh" or "diff"
    directory: str = ""
    reason: str = ""
    for_session: str = ""  # what allowing it for the session covers; empty if that is not offered
    options: tuple[Option, ...] = ()
    multiple: bool = False
    free_text: bool = True
    secret: bool = False

    def words_of(self, answer: Answer) -> list[str]:
        return [self.options[choice].label for choice in answer.choices] or [answer.text]


@dataclass(frozen=True, slots=True)
class Extras:
    """What a `FullSession`'s turn takes besides its prompt."""

    # Waits for a person, and may be called after the turn. Cancelling it withdraws the request. With None, decline.
    ask: Callable[[Request], Awaitable[Answer]] | None = None
    images: tuple[Image, ...] = ()  # checked and scaled
    model: str = ""  # from the catalogue, as are the next two
    effort: str = ""
    skill: str = ""  # run this, with the prompt as its arguments
    compact: bool = False  # do that, instead of the prompt


NO_EXTRAS = Extras()


@dataclass(frozen=True, slots=True)
class Model:
    name: str
    efforts: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Catalogue:
    models: tuple[Model, ...] = ()
    model: str = ""  # the session's own
    skills: tuple[Option, ...] = ()  # the user's, never a built-in command
    expands: str = ""  # a pattern for what the runtime would expand in a skill's arguments

    def efforts_of(self, model: str) -> tuple[str, ...] | None:
        """None for an unknown model. The session's own may not be listed, so with none named any effort passes."""
        if model:
            return next((each.efforts for each in self.models if each.name == model), None)
        return tuple(dict.fromkeys(effort for each in self.models for effort in each.efforts))


@dataclass(frozen=True, slots=True)
class Cut:
    """The turn began and is over, with no result."""

    known: str  # what the history shows of it
    kind: Literal["cut"] = "cut"
    steps: tuple[str, ...] | None = None  # the latest tools that it began; None if the history cannot tell


@dataclass(frozen=True, slots=True)
class NeverReceived:
    """Provably, the prompt never reached the model."""

    kind: Literal["never_received"] = "never_received"


@dataclass(frozen=True, slots=True)
class MayBeRunning:
    """The history shows no end, and a process that could be running the turn is alive."""


Finding = Finished | Cut | NeverReceived | MayBeRunning


class OpenSession(Protocol):
    """A session that this process has resumed. One turn runs at a time."""

    info: SessionInfo

    async def usable(self) -> bool:
        """False once it must be released and opened again before another turn."""

    async def ready(self) -> None:
        """Raise `Blocked` if a prompt sent now would join a turn that the relay did not start."""

    async def turn(self, prompt: str, tag: str, emit: Callable[[Event], None], interrupt: asyncio.Event) -> Finished:
        """Run one turn, recorded under `tag`. Setting `interrupt`, however early, ends it and its shell commands."""

    async def force_stop(self, patience: float) -> str:
        """End a turn that ignored its interrupt, and say how. Other sessions' turns get `patience` seconds."""

    async def look_up(self, tag: str) -> Finding:
        """What the session's history says of the turn under `tag`."""

    async def has_background_work(self) -> bool: ...

    async def release(self) -> None:
        """Hand the session back, so that another program can open it. Never raises."""


@runtime_checkable
class FullSession(OpenSession, Protocol):
    """A session that can do more than take a prompt. An adapter need not offer it."""

    sees_images: bool

    async def turn(
        self, prompt: str, tag: str, emit: Callable[[Event], None], interrupt: asyncio.Event, extras: Extras = NO_EXTRAS
    ) -> Finished: ...

    async def steer(self, text: str) -> Literal["joined", "ended", "unable"]:
        """Add to the running turn, which then lasts until that is answered. Otherwise nothing was sent."""


@runtime_checkable
class SharedSession(FullSession, Protocol):
    """A session in a process that a terminal shares, where a turn outlives the relay."""

    async def rejoin(
        self, tag: str, emit: Callable[[Event], None], interrupt: asyncio.Event, extras: Extras
    ) -> Finished:
        """Like `turn`, for one that was sent earlier. Sends no prompt."""


@dataclass(frozen=True, slots=True)
class PastTurn:
    id: str
    prompt: str
    answer: str
    started_at: float
    ended_at: float | None
    waiting: bool = False  # for a person at the terminal


class Onlooker(Protocol):
    async def show(self, turn: PastTurn) -> None:
        """Repeats are harmless."""

    async def ask(self, turn: PastTurn, request: Request) -> Answer:
        """Returns only with a person's answer. Cancel it once the terminal has given one."""


@runtime_checkable
class AtTheDesk(Protocol):
    """A runtime that knows its terminal program. Where it cannot do one of these, it raises `Blocked`."""

    async def recent(self, reference: str, count: int) -> list[PastTurn]:
        """Oldest first, with no model request."""

    async def watch(self, reference: str, onlooker: Onlooker) -> None:
        """Show the latest turns as they change, until cancelled."""

    async def fork(self, reference: str) -> str:
        """Store a copy that may do no more than the original. Returns its reference."""

    async def resume_command(self, reference: str) -> list[str]: ...


@runtime_checkable
class ForksElsewhere(Protocol):
    async def fork_into(self, reference: str, directory: str) -> str:
        """Like `AtTheDesk.fork`, for a copy that works in another directory."""


@runtime_checkable
class Confines(Protocol):
    async def new_confined(self, directory: str, *, read_only: bool) -> str:
        """Store an empty session that must ask before it writes outside `directory`, or before it writes at all."""


@runtime_checkable
class TakesOver(Protocol):
    async def terminal_on(self, reference: str) -> Terminal | None:
        """A relay's own process counts too, but has no id."""

    async def end_terminal(self, terminal: Terminal) -> None:
        """Cleanly, and only if it is still that process."""


@runtime_checkable
class KeepsRestrictions(Protocol):
    """A runtime that records the options which restrict a session's terminal, and applies them at each resume."""

    async def note_terminal(self, reference: str, *, is_attaching: bool) -> str:
        """Record those of a terminal that has the session now. Returns a remark for whoever is attaching it.

        They are added to the earlier ones, unless a person is attaching the session: then they replace those.
        """

    def pass_restrictions(self, original: str, other: str) -> None:
        """Give the other session the original's, unless its own terminal has been seen."""


@runtime_checkable
class HidesOptions(Protocol):
    """A runtime whose terminal's options cannot be read, so that a person must state them."""

    async def state_options(self, reference: str, words: Sequence[str]) -> None: ...


@runtime_checkable
class HasCatalogue(Protocol):
    """A runtime whose models and skills can be chosen."""

    async def catalogue(self, reference: str, directory: str) -> Catalogue: ...


@runtime_checkable
class TakesMcp(Protocol):
    """A runtime whose settings can name an MCP server, which is passed `variables` of the agent's environment."""

    def mcp_entry(self, name: str, command: Sequence[str], variables: Sequence[str]) -> str: ...

    async def add_mcp_entry(self, name: str, command: Sequence[str], variables: Sequence[str]) -> None:
        """For all of the user's projects, in place of any under that name."""


@runtime_checkable
class Diagnoses(Protocol):
    """A runtime that helps `relay doctor` and `relay service install`."""

    variables: tuple[str, ...]  # of the environment, which say where its settings are. None may hold a secret

    def locate(self) -> str:
        """The program's path."""

    async def diagnose(self) -> dict[str, str]:
        """For each thing checked, what is wrong and its fix, or an empty text. It starts no turn."""


class Runtime(Protocol):
    """Any call may raise `Blocked` or `AgentLost`. Only `open` resumes a session."""

    def check_installed(self) -> None: ...

    async def list_sessions(self) -> list[ListedSession]:
        """Newest first."""

    async def validate(self, reference: str) -> SessionInfo: ...

    async def new(self, like: str | None, as_of: float, directory: str) -> str:
        """Store an empty session with the model of `like`, and the permissions it had then. Returns its reference.

        With None it gets the user's model, and may do no more than a fresh session in their terminal.
        """

    async def open(
        self, reference: str, check_directory: Callable[[str], None], environment: Mapping[str, str] = {}
    ) -> OpenSession:
        """Resume with permissions no wider than the last recorded turn's. Calls `check_directory` first.

        `environment` is for this session's commands and MCP servers alone.
        """

    async def peek(self, reference: str, tag: str) -> Finding:
        """Like `OpenSession.look_up`, for a session that another program has. Never `NeverReceived`."""

    async def probe(self, reference: str) -> None:
        """Raise `Blocked` while the session's model refuses this account. Adds nothing to the session."""

    async def close(self) -> None: ...


@dataclass(frozen=True, slots=True)
class Abilities:
    """What a runtime may state in an attribute `abilities`."""

    shares_process: bool = False  # one process serves all its sessions, so they do not count against the cap
    sees_terminals: bool = False  # `open` and `ready` can be trusted to notice one
    can_watch: bool = False
    session_variable: str = ""  # has the reference, in the environment of the terminal program's shell commands


def abilities_of(runtime: Runtime) -> Abilities:
    return getattr(runtime, "abilities", Abilities())


MARK_START = "[relay "


def mark(tag: str) -> str:
    """How the hub begins a prompt. An agent that stores no id of ours still stores this."""
    return f"{MARK_START}{tag}]"


@dataclass(frozen=True, slots=True)
class RuntimeAdapter:
    """What an `agent_relay.runtimes` entry point names."""

    settings: type[BaseModel]  # its table under [runtimes]
    create: Callable[[Any], Runtime]  # takes those settings
