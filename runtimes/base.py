"""The contract between a bridge and a runtime, and the events that every runtime translates its output into."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal, Protocol, runtime_checkable

from pydantic import BaseModel


class Cause(StrEnum):
    """Why a session cannot take a turn, or why a turn failed."""

    BUSY = "busy"  # another program has the session
    USAGE_LIMIT = "usage_limit"
    LOGIN = "login"
    DIRECTORY = "directory"
    PROGRAM = "program"  # the program is missing, or does not work
    SESSION = "session"  # the session is unknown or archived
    PERMISSIONS = "permissions"
    CONTEXT = "context"  # the model's context is full
    PROVIDER = "provider"  # the model's provider is down, or out of reach
    INPUT = "input"  # what was asked cannot be run as it is written, so trying again would not help
    OTHER = "other"


# Only the model's provider can say whether these still hold, so `Runtime.probe` checks them.
ACCOUNT_CAUSES = frozenset({Cause.USAGE_LIMIT, Cause.LOGIN})

# A `BUSY` problem's message has this if `watch` would offer the terminal's request. The hub adds how to get at it.
ASKS_OPENLY = "The session's terminal is waiting for an answer, which chat can give too."


@dataclass(frozen=True, slots=True)
class Terminal:
    """Another program, usually a terminal, that has the session open."""

    id: str = ""  # identifies its process, if it can be taken over; no later process has the same id
    state: str = ""  # "idle", "busy" or "waiting", if that is known


@dataclass(frozen=True, slots=True)
class Problem:
    """A failure, with its cause and a message for people."""

    cause: Cause
    message: str  # for people: what happened, and what to do
    terminal: Terminal | None = None


class Blocked(Exception):
    """The call could not be made, and no prompt was sent."""

    def __init__(self, cause: Cause, message: str, terminal: Terminal | None = None) -> None:
        super().__init__(message)
        self.problem = Problem(cause, message, terminal)


class AgentLost(Exception):
    """The agent's process ended, stopped answering or cannot be understood. Only its history can tell what it did."""


@dataclass(frozen=True, slots=True)
class ListedSession:
    """One row of `relay sessions`."""

    reference: str
    directory: str
    first_prompt: str
    updated_at: float  # 0 if the agent does not say
    title: str = field(default="", compare=False)  # a name that a person or the agent has given it


class PermissionMode(StrEnum):
    """Permissions that chat can choose in place of a session's own. Full access is never one of them."""

    READ_ONLY = "read-only"  # it changes nothing, and the bridge declines its approvals and plans
    PLAN = "plan"  # it proposes a plan, and works as in `ASK` once that is approved
    ASK = "ask"  # each change needs approval
    ACCEPT_EDITS = "accept-edits"  # it changes files in its directory without asking


@dataclass(frozen=True, slots=True)
class SessionInfo:
    """Where a session works, and what it is allowed to do."""

    reference: str
    directory: str
    permissions: str  # a description for people; equal permissions have equal descriptions
    warning: str = ""  # shown to the person who attaches the session
    read_only: bool = False  # it changes no file unless a person allows a request
    mode: PermissionMode | None = None  # only `HasModes.open_in_mode` sets this, once the mode is in force


@dataclass(frozen=True, slots=True)
class Alive:
    """The turn showed a sign of life."""


@dataclass(frozen=True, slots=True)
class OutputLost:
    """The agent wrote something unreadable, which may have been the end of this turn."""


@dataclass(frozen=True, slots=True)
class Declined:
    """The adapter declined one of the agent's requests without asking a person."""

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
    """The adapter has a remark for the chat thread."""

    text: str  # for the thread, in your own words


@dataclass(frozen=True, slots=True)
class Finished:
    """The turn has ended, with this result."""

    status: Literal["completed", "failed", "interrupted"]
    answer: str = ""
    problem: Problem | None = None  # why it failed, or what interrupted it if chat did not
    kind: Literal["finished"] = "finished"
    steps: tuple[str, ...] = field(default=(), compare=False)  # the last tools used, if read from the history


@dataclass(frozen=True, slots=True)
class FollowUp:
    """An event from a turn that the agent started by itself.

    It goes to the `emit` of the turn that caused it, even long after that turn has ended.
    """

    event: Finished | Declined
    kind: Literal["follow_up"] = "follow_up"


@dataclass(frozen=True, slots=True)
class Step:
    """The agent has started to use a tool."""

    text: str  # a shell command begins with "$ "
    call: str = field(default="", compare=False)  # an id that tells this use from others in the turn


@dataclass(frozen=True, slots=True)
class Ran:
    """A shell command has ended, or was refused. One that goes on in the background has not ended."""

    command: str
    failed: bool
    output: str
    exit_status: int | None = None  # None unless the agent gave the number
    call: str = field(default="", compare=False)  # as in its `Step`; without one, the command's text must match


@dataclass(frozen=True, slots=True)
class Changed:
    """The agent has changed these files."""

    paths: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Words:
    """The agent has written a message, or a piece of one."""

    message: str  # an id that tells one message from the next
    text: str
    whole: bool = False  # if False, the text continues the message's earlier pieces


@dataclass(frozen=True, slots=True)
class Task:
    """One entry of the agent's to-do list."""

    text: str
    status: str  # "pending", "in_progress" or "completed"


@dataclass(frozen=True, slots=True)
class Planned:
    """The agent has updated its to-do list."""

    tasks: tuple[Task, ...]


@dataclass(frozen=True, slots=True)
class Usage:
    """The turn has used tokens.

    Tokens and cost are summed over a turn's events. For the other fields the latest value counts. None means that the
    agent did not report the value.
    """

    input_tokens: int = 0  # including cached tokens
    output_tokens: int = 0
    cost: float | None = None  # in US dollars
    context_used: int | None = None
    context_size: int | None = None
    quota: str | None = None  # how much of the account's limit is used, in words


@dataclass(frozen=True, slots=True)
class Image:
    """An image that is sent with a prompt. As an event, it is an image that the agent made."""

    media_type: str
    data: bytes


Doing = Step | Ran | Changed | Words | Planned | Usage | Image
Event = Alive | OutputLost | Declined | Retrying | Branched | Unread | Noted | FollowUp | Doing


@dataclass(frozen=True, slots=True)
class Option:
    """One choice that a person can pick: an answer to a question, or a skill."""

    label: str
    description: str = ""


@dataclass(frozen=True, slots=True)
class Answer:
    """A person's answer to a `Request`."""

    verdict: Literal["allow", "allow_session", "decline"]  # a question that is answered is allowed
    choices: tuple[int, ...] = ()  # indexes into the request's options
    text: str = ""  # a free answer, or the reason for declining

    @property
    def allows(self) -> bool:
        return self.verdict != "decline"


@dataclass(frozen=True, slots=True)
class Request:
    """Something that the agent asks a person: an approval, a question, or a plan to accept."""

    kind: Literal["approval", "question", "plan"]
    what: str  # completes "The agent asks ..."
    detail: str  # the whole command, diff, question or plan
    language: str = ""  # the language of `detail`, such as "sh" or "diff"
    directory: str = ""
    reason: str = ""
    # Any text here offers "Allow for this session". Give one only if `detail` shows all that the request would allow.
    # The relay keeps the rule and words the card itself, and answers each request that it covers with "allow".
    for_session: str = ""
    options: tuple[Option, ...] = ()
    multiple: bool = False
    free_text: bool = True
    secret: bool = False
    files: tuple[str, ...] = ()  # if it asks only to change files, all of their paths
    # The agent's own id for the request. With it, a turn that is rejoined after a restart keeps the request's card.
    id: str = field(default="", compare=False)

    def words_of(self, answer: Answer) -> list[str]:
        """Return the labels of the chosen options, or else the answer's free text."""
        return [self.options[choice].label for choice in answer.choices] or [answer.text]


@dataclass(frozen=True, slots=True)
class Extras:
    """What `FullSession.turn` takes besides the prompt."""

    # `ask` waits for a person's answer, and may be called after the turn. Cancelling it withdraws the request.
    # If it is None, decline every request.
    ask: Callable[[Request], Awaitable[Answer]] | None = None
    images: tuple[Image, ...] = ()  # already checked and scaled
    model: str = ""  # `model`, `effort` and `skill` are names from the catalogue
    effort: str = ""
    skill: str = ""  # run this skill, with the prompt as its arguments
    compact: bool = False  # compact the context instead of sending the prompt


NO_EXTRAS = Extras()


@dataclass(frozen=True, slots=True)
class Model:
    """A model that a session can use, with the levels of reasoning effort that it offers."""

    name: str
    efforts: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Catalogue:
    """The models and skills that a session can choose from."""

    models: tuple[Model, ...] = ()
    model: str = ""  # the model that the session uses now
    skills: tuple[Option, ...] = ()  # the user's own skills, never a built-in command
    expands: str = ""  # a regular expression for what the runtime would expand in a skill's arguments

    def efforts_of(self, model: str) -> tuple[str, ...] | None:
        """Return the efforts that a model offers, or None if the model is unknown.

        With no model named, return the efforts of all models, because the session's own model may not be listed.
        """
        if model:
            return next((each.efforts for each in self.models if each.name == model), None)
        return tuple(dict.fromkeys(effort for each in self.models for effort in each.efforts))


@dataclass(frozen=True, slots=True)
class Cut:
    """The turn started and is over, but it has no result."""

    known: str  # what the history shows of the turn
    kind: Literal["cut"] = "cut"
    steps: tuple[str, ...] | None = None  # the last tools that it started; None if the history cannot tell


@dataclass(frozen=True, slots=True)
class NeverReceived:
    """The history proves that the prompt never reached the model, so it is safe to send it again."""

    kind: Literal["never_received"] = "never_received"


@dataclass(frozen=True, slots=True)
class MayBeRunning:
    """The history shows no end, and a process that could be running the turn is alive."""


Finding = Finished | Cut | NeverReceived | MayBeRunning


class OpenSession(Protocol):
    """A session that this process has resumed. It runs one turn at a time."""

    info: SessionInfo

    async def usable(self) -> bool:
        """Return False if the session must be released and opened again before its next turn."""

    async def ready(self) -> None:
        """Raise `Blocked` if a prompt sent now would join a turn that the relay did not start."""

    async def turn(self, prompt: str, tag: str, emit: Callable[[Event], None], interrupt: asyncio.Event) -> Finished:
        """Run one turn, and store it so that `look_up(tag)` finds it.

        Setting `interrupt` ends the turn and its shell commands, even if it is set before the turn starts.
        """

    async def force_stop(self, patience: float) -> str:
        """End a turn that ignored its interrupt, and return a sentence that says how.

        If that would end other sessions' turns too, first give them `patience` seconds to finish.
        """

    async def look_up(self, tag: str) -> Finding:
        """Return what the session's history says about the turn with this tag."""

    async def has_background_work(self) -> bool:
        """Return whether releasing the session now would end work that is still going on."""

    async def release(self) -> None:
        """Close the session, so that another program can open it. This never raises."""


@runtime_checkable
class FullSession(OpenSession, Protocol):
    """A session that also supports requests, steering, images and settings. It is optional for an adapter."""

    sees_images: bool

    async def turn(
        self, prompt: str, tag: str, emit: Callable[[Event], None], interrupt: asyncio.Event, extras: Extras = NO_EXTRAS
    ) -> Finished:
        """Run one turn as `OpenSession.turn` does, with these extras."""

    async def steer(self, text: str) -> Literal["joined", "ended", "unable"]:
        """Add text to the running turn, which then lasts until the text is answered.

        Nothing was sent unless the result is "joined".
        """


@runtime_checkable
class StaysOpen(Protocol):
    """An open session that keeps no terminal out, so that it need not be released soon. It is optional."""

    def may_stay_open(self) -> bool:
        """Return False once another program has the session, or if that is unclear. This is asked every second."""


@runtime_checkable
class SharedSession(FullSession, Protocol):
    """A session in a process that a terminal uses too. Its turns go on when the relay stops."""

    async def rejoin(
        self, tag: str, emit: Callable[[Event], None], interrupt: asyncio.Event, extras: Extras
    ) -> Finished:
        """Follow a turn that was started earlier, as `turn` does, but without sending a prompt.

        The turn may have ended meanwhile. A `Step` that has a `call` may be emitted again, and is then counted once.
        """


@dataclass(frozen=True, slots=True)
class PastTurn:
    """A turn as the session's history shows it. `ended_at` is None while it runs."""

    id: str
    prompt: str
    answer: str
    started_at: float
    ended_at: float | None
    waiting: bool = False  # the turn is waiting for a person at the terminal

    @property
    def is_from_chat(self) -> bool:
        """Whether the relay sent the prompt. Otherwise a person typed it at the terminal."""
        return MARK_START in self.prompt


class Onlooker(Protocol):
    """The receiver of the turns that `AtTheDesk.watch` sees."""

    async def show(self, turn: PastTurn) -> None:
        """Show a turn in chat. It is harmless to show the same turn again."""

    async def ask(self, turn: PastTurn, request: Request) -> Answer:
        """Wait for a person in chat to answer the request. Cancel the call if the terminal answers first."""


@runtime_checkable
class AtTheDesk(Protocol):
    """A runtime that can work with sessions used in its terminal program.

    A method that the runtime cannot support raises `Blocked`.
    """

    async def recent(self, reference: str, count: int) -> list[PastTurn]:
        """Return the session's last `count` turns, oldest first, without calling the model."""

    async def watch(self, reference: str, onlooker: Onlooker) -> None:
        """Show the latest turns to `onlooker` as they change, until the call is cancelled.

        If the terminal's requests can be answered from outside, put each to `onlooker.ask`, starting with any that is
        already open. A session can have several watches at once, and the first answer wins.
        """

    async def fork(self, reference: str) -> str:
        """Store a copy of the session with no more permissions than the original. Return its reference."""

    async def resume_command(self, reference: str) -> list[str]:
        """Return the command that resumes the session in a terminal."""


@runtime_checkable
class ReadsHistories(Protocol):
    """A runtime that has a better way to read many sessions for search than one `AtTheDesk.recent` for each."""

    async def histories(self, references: Sequence[str], count: int) -> dict[str, list[PastTurn]]:
        """Return each session's last `count` turns, oldest first. Leave out a session that cannot be read.

        This must not resume a session, or run anything in its directory.
        """


@dataclass(frozen=True, slots=True)
class OpenTerminal:
    """A session that a person has open in a terminal on this machine."""

    reference: str  # in the form that `validate` returns
    directory: str
    state: Literal["idle", "busy", "waiting"]  # this covers turns from chat too; "waiting" is for a person's answer
    typed_at: float = 0  # when a person last entered, typed or answered something there, as far as is known


@runtime_checkable
class SeesTerminals(Protocol):
    """A runtime that can follow all of its open terminals, whether or not their sessions are attached."""

    async def observe_terminals(self, folder: Path, on_change: Callable[[Sequence[OpenTerminal]], None]) -> None:
        """Call `on_change` with every open terminal whenever any of them changes, until the call is cancelled.

        A bridge keeps this running from its start, even if the agent is not installed, so it must cost little while no
        terminal is open. `folder` is private to the bridge. A runtime with a plugin listens on its socket there.
        """


@runtime_checkable
class QueuesShellCommands(Protocol):
    """A runtime whose terminal holds a `!` command back until the running turn has ended."""

    async def queued_at(self, reference: str, pattern: str) -> float | None:
        """Return when the running `!` command was entered, if it was held back and this regular expression finds it."""


@runtime_checkable
class KnowsTerminalProcesses(Protocol):
    """A runtime that notices some of its terminals reliably, such as those that have loaded its plugin."""

    def knows_terminal(self, pid: int) -> bool:
        """Return whether `open` and `ready` know which session this process has open."""


@dataclass(frozen=True, slots=True)
class PluginStatus:
    """Whether a runtime's plugin is in place."""

    is_installed: bool
    problem: str = ""  # why an installed plugin will not work, and how to fix that


@runtime_checkable
class HasPlugin(Protocol):
    """A runtime whose terminal needs a plugin before chat can share it. `folder` is that of `observe_terminals`."""

    async def install_plugin(self, folder: Path) -> str:
        """Install the plugin for the user, or bring it up to date. Return a sentence on terminals that are open."""

    async def uninstall_plugin(self, folder: Path) -> str:
        """Remove the plugin, if it is installed. Return a sentence on terminals that are open."""

    async def plugin_status(self, folder: Path) -> PluginStatus:
        """Check the plugin without changing anything."""


@runtime_checkable
class ForksElsewhere(Protocol):
    """A runtime that can copy a session into another directory."""

    async def fork_into(self, reference: str, directory: str) -> str:
        """Copy the session as `AtTheDesk.fork` does, and make the copy work in `directory`."""


@runtime_checkable
class Rewinds(Protocol):
    """A runtime that can copy a session as it was at an earlier point."""

    async def fork_before(self, reference: str, tag: str) -> str:
        """Copy the session without the turn that has this tag and those after it, and return the copy's reference.

        The copy keeps the session's permissions. The session and its files stay as they are. Raise `Blocked` if the
        history has no such turn.
        """


@runtime_checkable
class Confines(Protocol):
    """A runtime that can create a session which is confined to one directory."""

    async def new_confined(self, directory: str, *, read_only: bool) -> str:
        """Store an empty session that must ask before it writes outside `directory`. Return its reference.

        With `read_only`, the session must ask before it writes anything.
        """


@dataclass(frozen=True, slots=True)
class OfferedMode:
    """What one session could do in a mode."""

    mode: PermissionMode
    permissions: str  # a description for people, as in `SessionInfo`
    widens: bool = False  # the agent could do, or ask for, something that the session's own permissions rule out
    not_now: str = ""  # why the terminal that shares the session cannot hold to the mode, and what to do


class CannotEnforce(Exception):
    """A mode cannot be enforced in the session as it is now. The text says why, and what a person can do."""


@runtime_checkable
class HasModes(Protocol):
    """A runtime that can run turns with other permissions than the session's own."""

    async def modes(self, reference: str) -> list[OfferedMode]:
        """Return the modes that can be enforced for this session, without resuming it."""

    async def open_in_mode(
        self,
        reference: str,
        mode: PermissionMode,
        check_directory: Callable[[str], None],
        environment: Mapping[str, str] = {},
    ) -> OpenSession:
        """Open the session as `Runtime.open` does, but in one of its `modes`, and with its terminal's restrictions.

        The bridge sends a prompt only if the result's `info.mode` is that mode. The session's own permissions must
        not change: every other method still finds them afterwards, even after a crash. Raise `CannotEnforce` to
        fail the message with a reason, for example if a terminal that shares the session cannot hold to the mode.
        """


@runtime_checkable
class TakesOver(Protocol):
    """A runtime that can end the terminal which has a session open, so that chat can take the session over."""

    async def terminal_on(self, reference: str) -> Terminal | None:
        """Return the program that has the session open. A relay's own process counts too, but has no id."""

    async def end_terminal(self, terminal: Terminal) -> None:
        """Ask the terminal to exit cleanly. Do nothing if its process id now belongs to another process."""


@runtime_checkable
class KeepsRestrictions(Protocol):
    """A runtime that records the options which restrict a session's terminal, and applies them at each resume."""

    async def note_terminal(self, reference: str, *, is_attaching: bool) -> str:
        """Record the options of the terminal that has the session now. Return a remark for the person attaching it.

        The options are added to the earlier ones. While a person is attaching the session, they replace them.
        """

    def pass_restrictions(self, original: str, other: str) -> None:
        """Give `other` the restrictions of `original`, unless a terminal of `other` has already been seen."""


@runtime_checkable
class HidesOptions(Protocol):
    """A runtime that cannot read the options of its terminal, so that a person must state them."""

    async def state_options(self, reference: str, words: Sequence[str]) -> None:
        """Record the command-line options that a person says the session's terminal has."""


@runtime_checkable
class HasCatalogue(Protocol):
    """A runtime whose models and skills can be chosen."""

    async def catalogue(self, reference: str, directory: str) -> Catalogue:
        """Return the models and skills that this session can use. An empty reference stands for a new session."""


@runtime_checkable
class TakesMcp(Protocol):
    """A runtime whose settings can name an MCP server. The server gets `variables` from the agent's environment."""

    def mcp_entry(self, name: str, command: Sequence[str], variables: Sequence[str]) -> str:
        """Return the server's entry as text, in the format of the agent's settings file."""

    async def add_mcp_entry(self, name: str, command: Sequence[str], variables: Sequence[str]) -> None:
        """Add the server for all of the user's projects, replacing any server with the same name."""


@runtime_checkable
class Diagnoses(Protocol):
    """A runtime that helps `relay doctor` and `relay service install`."""

    # The environment variables that say where the agent's settings are. Never list one that holds a secret.
    variables: tuple[str, ...]

    def locate(self) -> str:
        """Return the path of the agent's program."""

    async def diagnose(self) -> dict[str, str]:
        """Check the installation, without starting a turn.

        Return a text for each thing checked: what is wrong and how to fix it, or an empty text if all is well.
        """


class Runtime(Protocol):
    """An agent program and its stored sessions.

    Any method may raise `Blocked` or `AgentLost`. Only `open` resumes a session.
    """

    def check_installed(self) -> None:
        """Raise `Blocked` if the agent's program cannot be found."""

    async def list_sessions(self) -> list[ListedSession]:
        """Return the stored sessions, newest first."""

    async def validate(self, reference: str) -> SessionInfo:
        """Describe a stored session without resuming it. Raise `Blocked` if it cannot be used."""

    async def new(self, like: str | None, as_of: float, directory: str) -> str:
        """Store an empty session in `directory`, and return its reference.

        It gets the model of the session `like`, and the permissions that `like` had at the time `as_of`. If `like` is
        None, it gets the user's default model, and no more permissions than a new session in their terminal.
        """

    async def open(
        self, reference: str, check_directory: Callable[[str], None], environment: Mapping[str, str] = {}
    ) -> OpenSession:
        """Resume a session, with no more permissions than its last recorded turn had.

        Call `check_directory` with the session's directory before anything starts there. Pass `environment` only to
        this session's commands and MCP servers.
        """

    async def peek(self, reference: str, tag: str) -> Finding:
        """Look up a turn as `OpenSession.look_up` does, while another program has the session open.

        The result is never `NeverReceived`.
        """

    async def probe(self, reference: str) -> None:
        """Raise `Blocked` while the session's model refuses this account. This adds nothing to the session."""

    async def close(self) -> None:
        """End every process that the runtime has started."""


@dataclass(frozen=True, slots=True)
class Abilities:
    """What a runtime may declare about itself, in an attribute named `abilities`."""

    shares_process: bool = False  # one process serves all its sessions, so they do not count against the cap
    sees_terminals: bool = False  # `open` and `ready` reliably notice a terminal that has the session
    can_watch: bool = False  # `AtTheDesk.watch` works
    session_variable: str = ""  # the variable that gives a terminal's shell commands the session's reference


def abilities_of(runtime: Runtime) -> Abilities:
    """Return the abilities that the runtime declares, or the defaults."""
    return getattr(runtime, "abilities", Abilities())


MARK_START = "[relay "


def mark(tag: str) -> str:
    """Return the text that the hub puts at the start of a prompt.

    It lets an adapter find the turn again when the agent stores no id that the relay chose.
    """
    return f"{MARK_START}{tag}]"


@dataclass(frozen=True, slots=True)
class RuntimeAdapter:
    """The object that an `agent_relay.runtimes` entry point refers to."""

    settings: type[BaseModel]  # the model of the runtime's table under [runtimes]
    create: Callable[[Any], Runtime]  # makes the runtime from those settings
    reports_cost: bool = False  # `Usage.cost` is set, so a budget in dollars can count its turns
