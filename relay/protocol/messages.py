"""What a bridge and a hub say to each other. Every type here survives a trip through JSON.

The hub never calls a bridge, and every call can be repeated.
"""

from dataclasses import dataclass
from typing import Annotated, Literal, Protocol

from pydantic import Field

from relay.errors import CallRefused, RelayError
from runtimes.base import (
    Answer,
    Branched,
    Catalogue,
    Cause,
    Cut,
    Declined,
    Finished,
    NeverReceived,
    PastTurn,
    Problem,
    Request,
    Retrying,
    Task,
    Unread,
    Usage,
)

VERSION = 2
LOCAL_BRIDGE = "local"
MAX_FILE_BYTES = 20 * 2**20


# Safe in a path, an argument and a log. A count inside the pattern would cost megabytes, since `\w` is all of Unicode.
Label = Annotated[str, Field(pattern=r"^[\w-]*$", max_length=64)]
Access = Literal["read-only", "workspace"]


class HubUnavailable(RelayError):
    """The call may not have been recorded. Make it again."""

    code = "unavailable"


class NameInUse(CallRefused):
    def __init__(self) -> None:
        message = "Another bridge is running with this token. Stop one of them, or give each a token of its own."
        super().__init__("bridge_in_use", message)


@dataclass(frozen=True, slots=True)
class Lease:
    session: int
    fence: int  # changes only on another claim


@dataclass(frozen=True, slots=True)
class SessionSpec:
    runtime: str
    directory: str
    reference: str | None  # None until its first turn
    like: str | None = None  # then: the session whose model and permissions it takes
    like_at: float = 0  # as they were at this time
    forks: bool = False  # and whose history too
    access: Access | None = None  # in place of `like`: it starts confined, inside the bridge's roots
    worktree: Label = ""  # it is made in the directory's worktree of this name


@dataclass(frozen=True, slots=True)
class FileRef:
    id: Label
    name: str


@dataclass(frozen=True, slots=True)
class Order:
    """What a command wants besides its prompt."""

    model: str = ""
    effort: str = ""
    skill: str = ""
    compact: bool = False
    files: tuple[FileRef, ...] = ()
    guarded: bool = True  # if it can write, it takes turns with others in its directory
    wants_evidence: bool = False
    wants_token: bool = False  # for the API, in the agent's environment
    image_folder: str = ""  # where the images that it makes are saved


@dataclass(frozen=True, slots=True)
class Assignment:
    """Run a command, settle one that was running at a crash, or see whether a pause is over."""

    task: Literal["run", "recover", "probe"]
    lease: Lease
    session: SessionSpec
    command: int | None = None
    tag: Label = ""
    paused_for: Cause | None = None
    order: Order = Order()


@dataclass(frozen=True, slots=True)
class Interrupt:
    lease: Lease
    kind: Literal["interrupt"] = "interrupt"


@dataclass(frozen=True, slots=True)
class Release:
    """No binding points at this session any more."""

    session: int
    kind: Literal["release"] = "release"


@dataclass(frozen=True, slots=True)
class Answered:
    request: str
    answer: Answer
    kind: Literal["answered"] = "answered"


ErrandTask = Literal["steer", "catalogue", "diff", "get", "takeover", "fork", "sessions", "switch", "recap", "watch"]


@dataclass(frozen=True, slots=True)
class Errand:
    """Something that a control needs from the agent's machine. It takes no lease, and so waits for no turn."""

    id: int
    task: ErrandTask
    session: SessionSpec
    text: str = ""  # what to add to the turn; a path; a terminal's id; or a runtime's name and a reference
    tag: Label = ""  # of the turn to steer
    attached: str = ""  # the directory where its binding was
    insists: bool = False  # take over even a terminal that is not idle, or get even a file that cannot be checked
    kind: Literal["errand"] = "errand"


@dataclass(frozen=True, slots=True)
class Watch:
    """Tell of the turns that are typed at the desk from this time on."""

    binding: int
    session: int
    spec: SessionSpec
    since: float


@dataclass(frozen=True, slots=True)
class Watches:
    wanted: tuple[Watch, ...]  # these, and no others
    kind: Literal["watches"] = "watches"


@dataclass(frozen=True, slots=True)
class Inquiry:
    """List the sessions that the bridge would open or, given an id or its beginning, check that one."""

    id: int
    runtime: str = ""
    reference: str = ""
    to_create: SessionSpec | None = None  # make this one instead
    kind: Literal["inquiry"] = "inquiry"


Directive = Annotated[Interrupt | Release | Answered | Errand | Watches | Inquiry, Field(discriminator="kind")]


@dataclass(frozen=True, slots=True)
class Poll:
    """A bridge's whole state. It renews the leases named, and acknowledges the directives that it reflects."""

    bridge: str
    holder: Label
    working: tuple[Lease, ...] = ()
    interrupting: tuple[Lease, ...] = ()
    open_sessions: tuple[int, ...] = ()
    life: Label = ""  # new at each start of the bridge; what an earlier life asked or was doing has died with it
    answered: tuple[str, ...] = ()
    errands: tuple[int, ...] = ()
    watching: tuple[Watch, ...] = ()
    inquiries: tuple[int, ...] = ()
    number: int = 0  # rises within a life, so that a poll which its bridge has given up on does nothing
    first: bool = False  # this life has had no answer yet
    at_once: bool = False  # do not wait for work
    claiming: bool = True


@dataclass(frozen=True, slots=True)
class Work:
    assignments: tuple[Assignment, ...] = ()
    directives: tuple[Directive, ...] = ()
    ended: tuple[Lease, ...] = ()  # named in the poll, but no longer held

    def __bool__(self) -> bool:
        return bool(self.assignments or self.directives or self.ended)


@dataclass(frozen=True, slots=True)
class Start:
    """The session is open, as described, and its prompt is about to be sent."""

    lease: Lease
    directory: str
    permissions: str
    token_digest: Label | None = None  # the bridge makes the token, so that it never travels


@dataclass(frozen=True, slots=True)
class Created:
    reference: str
    directory: str = ""
    remark: str = ""  # for the thread
    kind: Literal["created"] = "created"


@dataclass(frozen=True, slots=True)
class Paused:
    """Nothing was sent, and the next command would fare no better."""

    problem: Problem
    can_fork: bool = False
    kind: Literal["paused"] = "paused"


@dataclass(frozen=True, slots=True)
class Returned:
    """Nothing was sent, and nothing stands in the way. After a probe, this ends the pause."""

    kind: Literal["returned"] = "returned"


@dataclass(frozen=True, slots=True)
class Quiet:
    seconds: float
    kind: Literal["quiet"] = "quiet"


@dataclass(frozen=True, slots=True)
class Following:
    """Recovery is waiting for another process to finish with the session."""

    kind: Literal["following"] = "following"


@dataclass(frozen=True, slots=True)
class Waiting:
    """Another turn that can write has an overlapping directory, or is ahead in line for one."""

    command: int | None  # if it is this bridge's
    kind: Literal["waiting"] = "waiting"


@dataclass(frozen=True, slots=True)
class Afterwards:
    """From a turn that the agent began by itself, because of this command. Its lease has long ended."""

    command: int
    event: Annotated[Finished | Declined, Field(discriminator="kind")]
    kind: Literal["afterwards"] = "afterwards"


@dataclass(frozen=True, slots=True)
class Asked:
    key: Label
    command: int
    life: Label
    request: Request
    masked: bool
    late: bool  # from work that outlasted the command's turn
    kind: Literal["asked"] = "asked"


@dataclass(frozen=True, slots=True)
class Withdrawn:
    """The agent no longer waits for an answer."""

    key: str
    kind: Literal["withdrawn"] = "withdrawn"


@dataclass(frozen=True, slots=True)
class Working:
    """The turn is long enough to show. The report's activity is the news."""

    kind: Literal["working"] = "working"


@dataclass(frozen=True, slots=True)
class Remark:
    """About the command's files, or with one that the agent made."""

    text: str
    file: FileRef | None = None
    saved_as: str = ""  # the file's path in the order's folder
    kind: Literal["remark"] = "remark"


Notice = Declined | Quiet | Following | Retrying | Branched | Remark | Unread
Progress = Created | Notice | Afterwards | Asked | Withdrawn | Working | Waiting
Outcome = Finished | Cut | NeverReceived | Paused | Returned  # each one ends its lease


@dataclass(frozen=True, slots=True)
class Activity:
    """A turn so far."""

    earlier_steps: int = 0  # how many were reported before these
    steps: tuple[tuple[float, str], ...] = ()  # each with its seconds into the turn
    plan: tuple[Task, ...] = ()
    words: str = ""
    usage: Usage | None = None
    files_changed: int = 0
    # At its end, if the order wants them:
    changed: tuple[str, ...] = ()  # from the session's directory
    evidence: tuple[Label, ...] = ()  # fingerprints of the working tree, test results, images and failures
    baseline: Label = ""  # of the working tree before it
    all_files_counted: bool = False  # else `files_changed` has only those that the agent's own tools named


@dataclass(frozen=True, slots=True)
class Found:
    """A session on the bridge's machine."""

    runtime: str
    reference: str
    directory: str
    title: str = ""
    updated_at: float = 0
    permissions: str = ""


@dataclass(frozen=True, slots=True)
class ErrandResult:
    errand: int
    # "ended": the turn to steer had, or the terminal to take over. "unchecked": the file to get is not text.
    outcome: Literal["done", "ended", "busy", "unchecked", "failed"]
    text: str = ""
    file: FileRef | None = None
    catalogue: Catalogue | None = None
    found: tuple[Found, ...] = ()
    turns: tuple[PastTurn, ...] = ()
    is_masked: bool = False  # something in its file


@dataclass(frozen=True, slots=True)
class Report:
    lease: Lease
    event: Annotated[Progress | Outcome, Field(discriminator="kind")]
    note: str = ""  # what the bridge itself did, or saw happen to the agent
    sequence: int = 0  # tells apart equal reports under one lease
    activity: Activity | None = None


class Hub(Protocol):
    """Any call may raise `HubUnavailable`."""

    async def poll(self, poll: Poll) -> Work:
        """Wait for work. Leases of this holder that the poll does not name are taken back at once."""

    async def start(self, start: Start) -> str | None:
        """Commit `running` and give the prompt, or end the lease and give None."""

    async def report(self, report: Report) -> bool:
        """False if a newer claim has fenced the lease out."""

    async def finish_errand(self, result: ErrandResult) -> None: ...

    async def finish_inquiry(self, result: ErrandResult) -> None: ...

    async def mirror(self, watch: Watch, turn: PastTurn) -> int | None:
        """Gives the id under which the turn is shown, which its requests name. None if the watch is over."""

    async def get_file(self, file: str) -> bytes: ...

    async def put_file(self, file: FileRef, data: bytes) -> None: ...
