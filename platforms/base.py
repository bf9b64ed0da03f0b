"""Defines the contract between the hub and a chat platform's adapter. docs/adding-a-platform.md shows how to use it.

The id of a channel or person begins with its platform, as in `slack:C0123`. In a text, `@slack:U0123` and
`#slack:C0123` stand for names. The hub looks those up later, because nothing may wait for the network before a message
is stored.
"""

from collections.abc import Callable, Collection, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Protocol, runtime_checkable

from pydantic import BaseModel

WITH_FORM = "…"  # A button whose control has this as its argument asks the person for the real one.


class PlatformError(Exception):
    """A call to a chat service failed. The error's text is shown to the operator."""


class BadCredentials(PlatformError):
    """The tokens are wrong, and no retry will help."""


class Unreachable(PlatformError):
    """No clear answer came. The call may have taken effect."""


class NotSent(Unreachable):
    """The service could not be reached at all, so the call certainly had no effect."""


class RateLimited(PlatformError):
    """The service turned the call away, and asked the bot to wait for `retry_after` seconds."""

    def __init__(self, retry_after: float) -> None:
        super().__init__(f"rate limited for {retry_after:g} seconds")
        self.retry_after = retry_after


class Refused(PlatformError):
    """The call had no effect, and repeating it will not help."""


class ThreadGone(Refused):
    """The thread takes no more posts, though its channel may."""


@dataclass(frozen=True, slots=True)
class Place:
    """A channel, or a thread in it."""

    channel: str
    thread: str | None = None


@dataclass(frozen=True, slots=True)
class Attachment:
    """A file that came with a message, and that `Fetches.fetch` can download."""

    name: str
    source: str  # whatever `fetch` needs to find the file
    size: int = 0
    transcript: str = ""  # what the service heard in a voice clip
    transcript_is_cut: bool = False  # the service gave only its beginning
    is_voice: bool = False  # the message's author recorded it in their client, to be heard
    seconds: float = 0  # the length of a recording, if the service tells it


@dataclass(frozen=True, slots=True)
class Excerpt:
    """A message by a person or a bot, quoted as context for another message."""

    id: str
    author: str  # a person's id, or a bot's name
    text: str
    attachments: tuple[Attachment, ...] = ()
    left_out: tuple[str, ...] = ()  # what it shows that cannot be passed on, such as "a poll"


@dataclass(frozen=True, slots=True)
class Message:
    """A message that someone wrote in a channel. The hub decides whether it is a prompt, a control or neither."""

    channel: str
    id: str
    author: str
    written_at: float
    text: str = ""  # as typed, without the mention that addressed the bot
    thread: str | None = None  # None at the top level
    quoted: str = ""  # other people's words, forwarded with it
    files: tuple[str, ...] = ()  # the names of its files
    mentions: tuple[str, ...] = ()  # the ids of the people and channels that the text mentions
    mentions_bot: bool = False
    opens_with_other: bool = False  # it begins by addressing somebody else
    direct: bool = False  # it was written in direct messages with the bot
    not_input: str = ""  # why it can never be an instruction, such as "a bot's post"
    unreadable: str = ""  # why its text could not be read; its author is shown this
    edited_at: float = 0
    redelivered: bool = False  # the service is sending it late or again
    attachments: tuple[Attachment, ...] = ()  # those of `files` that can be fetched
    replies_to: Excerpt | None = None  # the message that it replies to, unless the bot wrote that
    replies_to_post: str | None = None  # where there are no threads: the id of the bot's post that it replies to
    typed_name: str = ""  # the bot's name, if it began the text as plain words; an agent may have that name too
    mentions_others: bool = False  # it mentions a person, a group or everyone, and not only the bot
    quoted_attachments: tuple[Attachment, ...] = ()  # the files of the messages that were forwarded with it
    left_out: tuple[str, ...] = ()  # what it or a forwarded message shows that cannot be passed on, such as "a poll"


@dataclass(frozen=True, slots=True)
class Invocation:
    """A slash command, a click, a shortcut or a filled form. Its text is a control, in the form `WORD ARGS`."""

    key: str  # unique on the platform, and the same for every delivery
    place: Place
    author: str
    text: str
    mentions: tuple[str, ...] = ()
    token: str | None = None  # for a click, the button's token
    missed: bool = False  # it was made while the relay was away, and its author has seen it fail
    direct: bool = False  # it was made in a direct conversation with the bot
    # For the shortcut on a message, whose text is `ask`, this is that message's id. `place.thread` is then the thread
    # that the message is in, or the one that would begin at it.
    about: str | None = None


@dataclass(frozen=True, slots=True)
class ControlUsage:
    """The description of one control, for a platform that shows a menu of slash commands."""

    word: str
    args: str  # as help shows them; brackets make them optional
    summary: str
    rare: bool = False  # leave this control out first if the menu has too little room
    suggests: bool = False  # `Inbox.suggest` can complete its arguments


@dataclass(frozen=True, slots=True)
class Button:
    """A button under a post. Clicking it runs a control."""

    label: str
    control: str  # comes back as `Invocation.text`
    token: str = ""  # comes back as `Invocation.token`

    @property
    def typed(self) -> str:
        """The control as a person types it where there are no buttons."""
        return self.control.removesuffix(WITH_FORM) + "TEXT" if self.control.endswith(WITH_FORM) else self.control


@dataclass(frozen=True, slots=True)
class Form:
    """A form with one required text field. Sending it makes an invocation of `control`, followed by the text."""

    title: str  # at most 24 characters
    label: str  # of the field; at most 45 characters
    control: str
    token: str | None = None  # comes back as `Invocation.token`
    about: str | None = None  # comes back as `Invocation.about`
    initial: str = ""  # the field's text when the form opens


@dataclass(frozen=True, slots=True)
class Reply:
    """The answer to an invocation. Only its author may see it."""

    text: str
    buttons: tuple[Button, ...] = ()
    form: Form | None = None  # Open this in place of the text. The text says what to type if it cannot be opened.
    is_needless: bool = False  # The effect shows where the person clicked, so show nothing if the service allows that.
    has_worked: bool = False  # The control was carried out, so the text of its form need not be given back.


@dataclass(frozen=True, slots=True)
class Suggestion:
    """One way to complete a control's arguments."""

    label: str
    value: str  # the whole of the arguments


@dataclass(frozen=True, slots=True)
class HomeEntry:
    """One item on a person's home page. Its texts are plain, and have no markup."""

    title: str
    text: str = ""
    place: Place | None = None  # where it is
    message_id: str | None = None  # the message to link to there


@dataclass(frozen=True, slots=True)
class HomeSection:
    """A list on a person's home page."""

    heading: str
    entries: tuple[HomeEntry, ...]


@dataclass(frozen=True, slots=True)
class Part:
    """As much of a text as one post can hold. With `as_file`, the text is sent as a file."""

    text: str
    as_file: bool = False


@dataclass(frozen=True, slots=True)
class Upload:
    """A file that the bot sends with a post."""

    name: str  # letters, digits, dots, dashes and underscores
    data: bytes


@dataclass(frozen=True, slots=True)
class Outgoing:
    """One message for the bot to post."""

    key: str  # the same on every attempt; it may contain any character
    place: Place
    label: str  # says which agent and command the post is about
    part: Part
    created_at: float
    buttons: tuple[Button, ...] = ()  # at most 25
    ping: str | None = None  # the one person whom it notifies
    upload: Upload | None = None  # set only if the notation's `most_upload_bytes` allows it
    agent: str = ""  # the name of the agent that it comes from; empty if it is about no one agent
    answers: str | None = None  # the id of the message in its thread that it is about, if there is one
    is_progress: bool = False  # it only shows a state, so it should notify nobody, and give way to other posts


class Mark(StrEnum):
    """The state of a command, shown as a reaction on its message."""

    QUEUED = "queued"
    WORKING = "working"
    DONE = "done"
    FAILED = "failed"
    STOPPED = "stopped"
    UNDECIDED = "undecided"


class Availability(StrEnum):
    """The state of a channel's agents, taken together."""

    READY = "ready"
    BUSY = "busy"  # A new message would have to wait.
    OFFLINE = "offline"


@dataclass(frozen=True, slots=True)
class ChannelInfo:
    """What a look-up found out about a channel."""

    id: str
    name: str
    warning: str = ""  # something that will keep messages from arriving
    direct: bool = False


class Inbox(Protocol):
    """Takes an adapter's input into the hub.

    A call returns once its input is stored. Only then may the adapter acknowledge that input to its service.
    It raises only if the store is unavailable, and the input should then be delivered again.
    """

    controls: Sequence[ControlUsage]
    # `relay init` listens for a code, and stores nothing. A `KeepsBacklog` platform must then leave its backlog whole.
    is_pairing: bool

    async def channels(self) -> list[str]:
        """Return the platform's channels that have an agent, for a service that must be asked about each one."""

    async def has_a_role(self, person: str) -> bool:
        """Return whether the person may use any agent. Accept no invitation from anyone else."""

    async def channel_moved(self, old: str, new: str) -> None:
        """Report that a channel has a new id. Its agents follow it. No later message may have an earlier one's id."""

    def connected(self) -> None:
        """Report that a gap in the connection has ended. Call this before passing on any later message."""

    async def caught_up(self) -> None:
        """Report that everything written so far has been passed on. Only a `KeepsBacklog` platform calls this."""

    async def message(self, message: Message) -> None:
        """Pass on a new message. Passing on the same one twice is harmless."""

    async def edited(self, message: Message) -> None:
        """Pass on the new form of an edited message."""

    async def deleted(self, channel: str, message_id: str) -> None:
        """Report that a message was deleted."""

    async def thread_deleted(self, channel: str) -> None:
        """Report that a thread was deleted, on a service that sends no event for the messages in it."""

    async def invoked(self, invocation: Invocation) -> str:
        """Pass on a slash command or a click, and return the answer. Only its author may see that answer."""

    async def respond(self, invocation: Invocation) -> Reply:
        """Do the same as `invoked`, for a platform whose private answers can have buttons or open a form."""

    async def suggest(self, place: Place, person: str, word: str, typed: str) -> list[Suggestion]:
        """Return up to 25 ways to complete the arguments of the control `word`, within two seconds."""

    async def home(self, person: str) -> list[HomeSection]:
        """Return what waits for this person, and their agents. Only that person may see it."""

    async def answer_in_channel(self, invocation: Invocation, answer: str) -> None:
        """Have the hub post an answer that can no longer be given privately."""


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
    """The platform's service keeps messages for a while, or for ever, and delivers them after a gap.

    Its `listen` calls `Inbox.caught_up` whenever the backlog is empty, such as after each poll that brings nothing.
    """

    backlog_seconds: float  # how long the service keeps a message that nobody has fetched


class Records(Protocol):
    """Short texts that an adapter keeps in the relay's database. A call raises only if the store is unavailable."""

    async def get(self, key: str) -> str | None:
        """Return the text that is stored under this key, if there is one."""

    async def put(self, texts: Mapping[str, str], *, for_good: bool = False) -> None:
        """Store texts by their keys, in one commit. Unless `for_good` is set, they expire as old messages do."""


@runtime_checkable
class KeepsRecords(Protocol):
    """The adapter must remember something across restarts, such as a cursor."""

    def use_records(self, records: Records) -> None:
        """Take the place to keep it. This is called before any other method, and again after a change of database."""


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
class OffersPrivately(Protocol):
    """The platform's private notices can have buttons."""

    async def offer(self, place: Place, person: str, text: str, buttons: Sequence[Button]) -> None:
        """Do what `SendsPrivately.whisper` does, with buttons under the text."""


@runtime_checkable
class IsMentioned(Protocol):
    """People address the bot by a mention, so the hub can write its hints as `@relay /approve`."""

    async def mention(self) -> str:
        """Return what a person types for that, such as `@relay`, or "" if no message needs a mention.

        Ask the service only once. A message that begins with these characters mentions the bot, even if the person's
        client left them as plain text or as code.
        """


@runtime_checkable
class WritesControls(Protocol):
    """The form in which people type a control depends on the channel. This takes the place of `IsMentioned`."""

    async def as_typed(self, channel: str, word: str, args: str) -> str:
        """Return what a person types in this channel to run the control."""


@runtime_checkable
class LinksPairing(Protocol):
    """A link can send the bot the code that `relay init` shows."""

    async def pairing_link(self, code: str) -> str:
        """Return an address that, once a person opens it, leads to a direct message from them with the code."""


@runtime_checkable
class ShowsAvailability(Protocol):
    """A channel has a display of its own for whether its agent can answer."""

    availability_seconds: float  # how often the state must be repeated

    async def show_availability(self, channel: str, state: Availability) -> None:
        """Set the channel's display."""


@runtime_checkable
class LinksMessages(Protocol):
    """The platform's messages have addresses."""

    async def address_of(self, place: Place, message_id: str) -> str:
        """Return the address that opens this message."""


@runtime_checkable
class ShowsTyping(Protocol):
    """The platform can show that the bot is at work."""

    typing_seconds: float  # how long one call lasts

    async def show_typing(self, place: Place) -> None:
        """Show the bot as typing there."""


@runtime_checkable
class PinsPosts(Protocol):
    """The platform can pin one of the bot's posts to its channel."""

    async def pin(self, place: Place, message_id: str, *, on: bool) -> None:
        """Pin the post, or unpin it. Doing either twice is not an error. `Refused` names the missing permission."""


@runtime_checkable
class QuotesMessages(Protocol):
    """The platform can read the message that a shortcut was used on."""

    async def excerpt(self, place: Place, message_id: str) -> Excerpt:
        """Return the message, whoever wrote it. Raise `Refused` if it is gone."""


@runtime_checkable
class Fetches(Protocol):
    """The platform can get a message's files, and the earlier messages of its thread."""

    async def fetch(self, attachment: Attachment, most_bytes: int) -> bytes:
        """Download a file, or raise `Refused` if it has more than `most_bytes`.

        Send a token only to the service's own file host.
        """

    async def thread_before(self, place: Place, message_id: str) -> list[Excerpt]:
        """Return the thread's first message and the latest ones before `message_id`, oldest first."""


@runtime_checkable
class TellsTime(Protocol):
    """The platform knows its service's clock. Without this, the hub must trust the machine's clock."""

    def now(self) -> float | None:
        """Return the time that a message written now would have, or None if that is not known yet."""


@runtime_checkable
class KnowsTimeZones(Protocol):
    """The platform knows people's time zones, so a schedule can use its author's."""

    async def time_zone(self, person: str) -> str:
        """Return the zone's IANA name, such as `Europe/Berlin`, or "" if it is not known."""


@dataclass
class Link:
    """The state of a platform's connection: whether it is up, and how often it has been lost."""

    up: bool = False
    losses: int = 0


@runtime_checkable
class Diagnoses(Protocol):
    """The platform can help `relay init`, `relay doctor` and `/readyz` to find problems."""

    link: Link

    async def diagnose(self, *, may_connect: bool) -> dict[str, str]:
        """Run the checks that go beyond `Platform.check`. Map each check's name to its problem and fix, or to "".

        Open a connection for receiving messages only if `may_connect`, since it could take them from a running relay.
        """

    async def channels(self) -> list[ChannelInfo]:
        """Return the channels that the bot is in."""

    async def invitation(self) -> str:
        """Return instructions for getting the bot into a channel."""


@runtime_checkable
class HasExtras(Protocol):
    """The platform does more if the app has permissions that it can work without."""

    async def missing_extras(self) -> list[str]:
        """Return one sentence for each that the app lacks, saying what it would add and how to grant it."""


@dataclass(frozen=True, slots=True)
class Notation:
    """Describes how a platform's ids and posts are written. Using it needs no connection."""

    split: Callable[[str], list[Part]]  # cuts Markdown into parts that each fit in a post
    parse_person: Callable[[str], str | None]  # makes a whole id from one without its platform
    parse_channel: Callable[[str], str | None]  # does the same for a channel, and also takes a link
    parse_link: Callable[[str], tuple[str, str] | None]  # finds the channel and id in a link to a message
    person_help: str  # how a person's id looks, and where to find it
    most_upload_bytes: int = 0  # 0 if the bot cannot send files
    seconds_between_edits: float = 3  # between edits of progress messages, counted over all channels
    streams: bool = False  # a progress message shows all that the agent is saying, not its last line
    splits_pastes_at: int = 0  # people's clients cut a longer text into several messages; 0 if none does
    has_direct_messages: bool = True
    has_plain_ids: bool = False  # any word could be a channel's id, so people must write the platform before it


@dataclass(frozen=True, slots=True)
class PlatformAdapter:
    """The object that an `agent_relay.platforms` entry point names.

    Every `relay` command loads it, so only `create` may import a chat library.
    """

    settings: type[BaseModel]  # its table in the config
    secrets: Collection[str]  # the platform is on when these are present
    set_up: str  # tells the operator how to get the secrets
    create: Callable[[Any, Mapping[str, str]], Platform]  # takes the settings and the secrets
    notation: Notation
    app_link: Callable[[Any], str] | None = None  # makes, from the settings, a link that creates the app
    # The settings that have no useful default, each with the question that `relay init` asks. Each is an address.
    needs: Mapping[str, str] = field(default_factory=dict)
    # Gets the secrets from the settings, a user name and a password. It raises a `PlatformError` if that fails.
    log_in: Callable[[Any, str, str], Coroutine[None, None, Mapping[str, str]]] | None = None
    invites_first: bool = False  # nobody can write to the bot until `find_channel` has opened a conversation with them
