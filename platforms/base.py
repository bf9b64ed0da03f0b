"""The contract between a hub and a chat platform.

Channels and people are written with their platform, as in `slack:C0123`. In text, `@slack:U0123` and `#slack:C0123`
stand for names, which the hub looks up later: nothing may wait on the network before a message is stored.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol, runtime_checkable

from pydantic import BaseModel


class PlatformError(Exception):
    """Its text is for the operator."""


class BadCredentials(PlatformError):
    """The tokens are wrong, and no retry will help."""


class Unreachable(PlatformError):
    """No clear answer came. The call may have taken effect."""


class NotSent(Unreachable):
    """The service could not be reached at all, so the call certainly had no effect."""


class RateLimited(PlatformError):
    def __init__(self, retry_after: float) -> None:
        super().__init__(f"rate limited for {retry_after:g} seconds")
        self.retry_after = retry_after


class Refused(PlatformError):
    """The call had no effect, and repeating it will not help."""


class ThreadGone(Refused):
    """The thread takes no posts, though its channel may."""


@dataclass(frozen=True, slots=True)
class Place:
    channel: str
    thread: str | None = None


@dataclass(frozen=True, slots=True)
class Attachment:
    name: str
    source: str  # whatever `fetch` needs
    size: int = 0


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Someone's message, a bot's too, as context for another."""

    id: str
    author: str  # a person's id, or a bot's name
    text: str


@dataclass(frozen=True, slots=True)
class Message:
    channel: str
    id: str
    author: str
    written_at: float
    text: str = ""  # as typed, without the mention that addressed the bot
    thread: str | None = None  # None at the top level
    quoted: str = ""  # other people's words, forwarded with it
    files: tuple[str, ...] = ()  # their names
    mentions: tuple[str, ...] = ()  # the people and channels that stand in the text
    mentions_bot: bool = False
    opens_with_other: bool = False  # it begins by addressing somebody else
    direct: bool = False
    not_input: str = ""  # why it can never be an instruction, such as "a bot's post"
    unreadable: str = ""  # why its text could not be had, for its author
    edited_at: float = 0
    redelivered: bool = False
    attachments: tuple[Attachment, ...] = ()  # those of `files` that can be fetched
    replies_to: Excerpt | None = None  # what it quotes, unless that is the bot's own


@dataclass(frozen=True, slots=True)
class Invocation:
    """A slash command or a click. Either one is a line of control: `WORD ARGS`."""

    key: str  # the same for every delivery of it
    place: Place
    author: str
    text: str
    mentions: tuple[str, ...] = ()
    token: str | None = None  # for a click, the button's
    missed: bool = False  # it was made while we were away, and its author has seen it fail


@dataclass(frozen=True, slots=True)
class ControlUsage:
    word: str
    args: str  # as help shows them; brackets make them optional
    summary: str
    rare: bool = False  # the first to leave out of a menu that is too short


@dataclass(frozen=True, slots=True)
class Button:
    label: str
    control: str  # comes back as `Invocation.text`
    token: str = ""


@dataclass(frozen=True, slots=True)
class Part:
    """As much of a text as one post can hold."""

    text: str
    as_file: bool = False


@dataclass(frozen=True, slots=True)
class Upload:
    name: str  # letters, digits, dots, dashes and underscores
    data: bytes


@dataclass(frozen=True, slots=True)
class Outgoing:
    key: str  # the same on every attempt
    place: Place
    label: str
    part: Part
    created_at: float
    buttons: tuple[Button, ...] = ()  # at most 25
    ping: str | None = None  # the one person whom it notifies
    upload: Upload | None = None  # only if the notation takes any


class Mark(StrEnum):
    """The state of a command, shown on its message."""

    QUEUED = "queued"
    WORKING = "working"
    DONE = "done"
    FAILED = "failed"
    STOPPED = "stopped"
    UNDECIDED = "undecided"


@dataclass(frozen=True, slots=True)
class ChannelInfo:
    id: str
    name: str
    warning: str = ""  # something that will keep messages from arriving
    direct: bool = False


class Inbox(Protocol):
    """The hub's side. A call returns once its input is stored, and only then may the platform acknowledge it."""

    controls: Sequence[ControlUsage]

    def connected(self) -> None:
        """Called at the end of every gap in the connection, before any message that follows it."""

    async def caught_up(self) -> None:
        """Report that everything written so far has been passed on. Only a `KeepsBacklog` platform calls this."""

    async def message(self, message: Message) -> None: ...

    async def edited(self, message: Message) -> None: ...

    async def deleted(self, channel: str, message_id: str) -> None: ...

    async def thread_deleted(self, channel: str) -> None:
        """For a service where its messages go with it, with no event of their own."""

    async def invoked(self, invocation: Invocation) -> str:
        """Returns the answer, which is for its author alone."""

    async def answer_in_channel(self, invocation: Invocation, answer: str) -> None:
        """For an answer that can no longer be given privately."""


class Platform(Protocol):
    """What every chat service can do. An adapter declares each further capability by having its methods.

    Any call may raise a `PlatformError`. An adapter repeats a call only if that is harmless, and no text pings anyone.
    """

    command: str  # how a person starts a control, such as "/agent"

    async def check(self) -> None:
        """Verify the credentials."""

    async def listen(self, inbox: Inbox) -> None:
        """Pass what people write to the inbox, reconnecting as needed, until cancelled."""

    async def post(self, post: Outgoing) -> str:
        """Send one message and return its id."""

    async def name(self, person_or_channel: str) -> str:
        """Return the name that people see for this id."""

    async def find_channel(self, written: str) -> ChannelInfo:
        """Look up a channel by its id, its `#name`, or the person whose direct messages it holds."""

    async def close(self) -> None:
        """Release the adapter's connections."""


@runtime_checkable
class ReadsHistory(Protocol):
    """The platform can read earlier messages, so the hub can catch up on what was written while it was away."""

    async def history(self, channel: str, since: float, threads: Sequence[str]) -> list[Message]:
        """Return other people's messages written after `since`, with replies. Cover `threads`, however old they are."""

    async def reread(self, channel: str, messages: Mapping[str, str | None]) -> dict[str, Message]:
        """Return the messages as they are now, leaving out deleted ones. `messages` maps each id to its thread."""


@runtime_checkable
class KeepsBacklog(Protocol):
    """The platform has no history, but its service keeps messages for a while and delivers them after a gap.

    Its `listen` calls `Inbox.caught_up` whenever the backlog is empty, such as after each poll that brings nothing.
    """

    backlog_seconds: float  # how long the service keeps a message that nobody has fetched


@runtime_checkable
class FindsPosts(Protocol):
    """The platform can tell whether an attempt to post worked, so the hub never sends a post twice."""

    async def find(self, post: Outgoing) -> str | None:
        """Return the id of the message that an earlier attempt made. Return None only after a complete read.

        If the service itself drops a repeated `post.key`, sending again is safe, and None is always a right answer.
        """


@runtime_checkable
class EditsPosts(Protocol):
    """The platform can change a message that the bot has posted."""

    async def edit(self, message_id: str, post: Outgoing) -> None:
        """Replace the message's text and buttons with those of `post`."""


@runtime_checkable
class Reacts(Protocol):
    """The platform can show a command's state as a reaction on its message."""

    async def mark(self, place: Place, message_id: str, mark: Mark, *, on: bool) -> None:
        """Add the reaction that stands for `mark`, or remove it. Doing either twice is not an error."""


@runtime_checkable
class SendsPrivately(Protocol):
    """The platform can send a notice that only one person sees."""

    async def whisper(self, place: Place, person: str, text: str) -> None:
        """Show `text` to `person` alone, at `place` or in a direct message."""


@runtime_checkable
class Fetches(Protocol):
    """A platform that can get what comes with a message. An adapter need not offer it."""

    async def fetch(self, attachment: Attachment, most_bytes: int) -> bytes:
        """Raises `Refused` for more than that. A token goes only to the platform's own file host."""

    async def thread_before(self, place: Place, message_id: str) -> list[Excerpt]:
        """The thread's first message and its latest ones before this one, oldest first."""


@runtime_checkable
class TellsTime(Protocol):
    """A platform that knows its service's clock. Without this, the hub must trust the machine's."""

    def now(self) -> float | None:
        """Return the time that a message written now would have, or None if that is not known yet."""


@dataclass
class Link:
    """The state of a platform's connection."""

    up: bool = False
    losses: int = 0


@runtime_checkable
class Diagnoses(Protocol):
    """A platform that helps `relay init`, `relay doctor` and `/readyz`. An adapter need not offer it."""

    link: Link

    async def diagnose(self, *, may_connect: bool) -> dict[str, str]:
        """For each thing checked after `check`, what is wrong and its fix, or an empty text."""

    async def channels(self) -> list[ChannelInfo]:
        """Those that the bot is in."""

    async def invitation(self) -> str:
        """How to get the bot into a channel."""


@dataclass(frozen=True, slots=True)
class Notation:
    """How a platform's ids and posts are written. It needs no connection."""

    split: Callable[[str], list[Part]]
    parse_person: Callable[[str], str | None]  # from an id without its platform
    parse_channel: Callable[[str], str | None]  # from an id without its platform, or a link
    parse_link: Callable[[str], tuple[str, str] | None]  # to a message: its channel and id
    person_help: str  # how a person's id looks, and where to find it
    most_upload_bytes: int = 0
    seconds_between_edits: float = 3  # of progress messages, over all channels
    streams: bool = False  # a progress message shows all that the agent is saying, not its last line


@dataclass(frozen=True, slots=True)
class PlatformAdapter:
    """What an `agent_relay.platforms` entry point names. Nothing here but `create` may load a chat library."""

    settings: type[BaseModel]  # its table in the config
    secrets: Collection[str]  # the platform is on when these are present
    set_up: str  # how to get them
    create: Callable[[Any, Mapping[str, str]], Platform]  # takes the settings and the secrets
    notation: Notation
    app_link: Callable[[Any], str] | None = None  # takes the settings; opening it creates the app
