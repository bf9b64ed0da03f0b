"""What a bridge and a hub say to each other. Every type here survives a trip through JSON.

The hub never connects to a bridge: it answers the bridge's polls. A bridge can safely repeat any request.
"""

from dataclasses import dataclass
from typing import Annotated, Literal, Protocol

from pydantic import Field

from relay.errors import CallRefused, RelayError
from relay.protocol.fields import Access, Label
from relay.protocol.review import DiffNotes
from relay.protocol.ship import ShipReport
from relay.protocol.steps import StepResult
from relay.protocol.tasks import CallTask
from relay.protocol.terminals import Alert, RunningTurn, TerminalStates
from relay.protocol.undo import UndoReport
from runtimes.base import (
    Answer,
    Branched,
    Catalogue,
    Cause,
    Cut,
    Declined,
    Finished,
    NeverReceived,
    OfferedMode,
    PastTurn,
    PermissionMode,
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
CONTEXT_FILE = "context-"  # This begins the id of a file that is not from the command's author.


class HubUnavailable(RelayError):
    """The hub may not have recorded the request, so the bridge must send it again."""

    code = "unavailable"


class NameInUse(CallRefused):
    def __init__(self) -> None:
        message = "Another bridge is running with this token. Stop one of them, or give each a token of its own."
        super().__init__("bridge_in_use", message)


@dataclass(frozen=True, slots=True)
class Lease:
    """One bridge's right to use a session. Each new claim of the session gets a higher fence."""

    session: int
    fence: int


@dataclass(frozen=True, slots=True)
class SessionSpec:
    """How to open a session or, while it has no reference, how to create it."""

    runtime: str
    directory: str
    reference: str | None
    like: str | None = None  # A new session takes this one's model and permissions,
    like_at: float = 0  # as they were at this time,
    forks: bool = False  # and with this its history too.
    access: Access | None = None  # Without `like`, a new session is confined to this, inside the bridge's roots.
    worktree: Label = ""  # A new session is made in the directory's worktree of this name.


@dataclass(frozen=True, slots=True)
class FileRef:
    """A file that the hub stores."""

    id: Label
    name: str

    @property
    def is_context(self) -> bool:
        """Whether it comes from another message than the command's own, and so is untrusted."""
        return self.id.startswith(CONTEXT_FILE)


@dataclass(frozen=True, slots=True)
class ChosenMode:
    """The mode that a turn must run in, in place of its session's own permissions."""

    mode: PermissionMode
    widens_from: str = ""  # The mode may allow more than the session's own permissions only while they are these.
    is_for_one_message: bool = False  # Otherwise the owner chose it for all turns.


@dataclass(frozen=True, slots=True)
class Order:
    """What a command needs besides its prompt."""

    model: str = ""
    effort: str = ""
    skill: str = ""
    compact: bool = False
    files: tuple[FileRef, ...] = ()
    guarded: bool = True  # If the turn can write, it waits for other such turns in its directory.
    wants_evidence: bool = False  # The brakes need to know whether the turn made progress.
    wants_token: bool = False  # The agent gets an API token in its environment.
    image_folder: str = ""  # Images that the agent makes are saved here.
    mode: ChosenMode | None = None


@dataclass(frozen=True, slots=True)
class Recorded:
    """What the hub has of a turn that began before its bridge restarted. The bridge goes on from here."""

    seconds: float = 0  # The turn began this long ago.
    calls: tuple[str, ...] = ()  # There is one for each step, as in `Activity.calls`.
    plan: tuple[Task, ...] = ()
    usage: Usage | None = None
    requests: tuple[str, ...] = ()  # The agent may still wait for the answers to the requests with these keys.


@dataclass(frozen=True, slots=True)
class Assignment:
    """Run a command, recover one that was running at a crash, or probe whether a pause is over."""

    task: Literal["run", "recover", "probe"]
    lease: Lease
    session: SessionSpec
    command: int | None = None
    tag: Label = ""
    paused_for: Cause | None = None
    order: Order = Order()
    recorded: Recorded = Recorded()


@dataclass(frozen=True, slots=True)
class Interrupt:
    """Stop the turn that runs under this lease."""

    lease: Lease
    kind: Literal["interrupt"] = "interrupt"


@dataclass(frozen=True, slots=True)
class Release:
    """Close this session, because no binding points at it any more."""

    session: int
    kind: Literal["release"] = "release"


@dataclass(frozen=True, slots=True)
class Answered:
    """Give the agent a person's answer to its request."""

    request: str
    answer: Answer
    kind: Literal["answered"] = "answered"


@dataclass(frozen=True, slots=True)
class BridgeCall:
    """Do a task for a control or the CLI, and answer with `finish_call`. It takes no lease, so it waits for no turn."""

    id: int
    task: CallTask
    session: SessionSpec | None = None
    attached_directory: str = ""  # The agent was attached here, so it is allowed besides the bridge's roots.
    kind: Literal["call"] = "call"


@dataclass(frozen=True, slots=True)
class Watch:
    """Report the turns that are typed in the session's terminal, and that end after `since`."""

    binding: int
    session: int
    spec: SessionSpec
    since: float
    turn: str = ""  # Follow only the turn with this id, and leave out its prompt.
    patience: float = 0  # Once a person has answered at the terminal, give them this long to answer the next request.


@dataclass(frozen=True, slots=True)
class Watches:
    """Keep exactly these watches."""

    wanted: tuple[Watch, ...]
    kind: Literal["watches"] = "watches"


Directive = Annotated[Interrupt | Release | Answered | BridgeCall | Watches, Field(discriminator="kind")]


@dataclass(frozen=True, slots=True)
class Poll:
    """A bridge's whole state. It renews the leases that it names, and acknowledges the directives that it reflects."""

    bridge: str
    holder: Label
    working: tuple[Lease, ...] = ()
    interrupting: tuple[Lease, ...] = ()
    open_sessions: tuple[int, ...] = ()
    life: Label = ""  # This is new at each start of the bridge. It waits only for requests that it has made.
    answered: tuple[str, ...] = ()
    calls: tuple[int, ...] = ()  # The bridge is working on these calls.
    watching: tuple[Watch, ...] = ()
    number: int = 0  # This rises within a life, so that the hub can ignore a poll that was given up.
    first: bool = False  # This life has had no answer yet.
    at_once: bool = False  # The hub should not wait for work.
    claiming: bool = True  # The bridge takes new assignments.
    directories: tuple[str, ...] | None = None  # It reports the branches of these. With None, it reports no branches.


@dataclass(frozen=True, slots=True)
class Work:
    """The answer to a poll."""

    assignments: tuple[Assignment, ...] = ()
    directives: tuple[Directive, ...] = ()
    ended: tuple[Lease, ...] = ()  # The poll named these leases, but the bridge no longer holds them.
    directories: tuple[str, ...] | None = None  # If this is set, report the branches of these from now on.
    is_complete: bool = False  # No recovery is left out. A hub that is stopping assigns none.

    def __bool__(self) -> bool:
        return bool(self.assignments or self.directives or self.ended or self.directories is not None)


@dataclass(frozen=True, slots=True)
class Start:
    """The session is open, as described here, and its prompt is about to be sent."""

    lease: Lease
    directory: str
    permissions: str | None  # This is None if the order's mode was refused. The bridge then reports a failure.
    token_digest: Label | None = None  # The bridge makes the agent's token, so the token itself never travels.
    mode: ChosenMode | None = None  # This is the order's.


@dataclass(frozen=True, slots=True)
class Created:
    """The runtime has made the session that the assignment described."""

    reference: str
    directory: str = ""
    remark: str = ""  # This is posted in the command's thread.
    kind: Literal["created"] = "created"


@dataclass(frozen=True, slots=True)
class Paused:
    """The prompt was not sent, and the next command would meet the same problem."""

    problem: Problem
    can_fork: bool = False
    kind: Literal["paused"] = "paused"


@dataclass(frozen=True, slots=True)
class Returned:
    """The prompt was not sent, and nothing stands in the way. After a probe, this ends the pause."""

    kind: Literal["returned"] = "returned"


@dataclass(frozen=True, slots=True)
class Quiet:
    """The agent has shown no sign of life for this long."""

    seconds: float
    kind: Literal["quiet"] = "quiet"


@dataclass(frozen=True, slots=True)
class Following:
    """Recovery is waiting for another process to finish with the session."""

    kind: Literal["following"] = "following"


@dataclass(frozen=True, slots=True)
class Waiting:
    """The turn waits for another that can write in an overlapping directory."""

    command: int | None  # This is the other turn's command, if it is this bridge's.
    kind: Literal["waiting"] = "waiting"


@dataclass(frozen=True, slots=True)
class Afterwards:
    """News from a turn that the agent began by itself, because of this command. The command's lease has ended."""

    command: int
    event: Annotated[Finished | Declined, Field(discriminator="kind")]
    kind: Literal["afterwards"] = "afterwards"


@dataclass(frozen=True, slots=True)
class Asked:
    """The agent waits for a person to answer a request. A restarted bridge reports it again, with the same key."""

    key: Label
    command: int
    life: Label
    request: Request
    masked: bool  # A secret in the request has been hidden.
    late: bool  # It comes from work that outlasted the command's turn.
    kind: Literal["asked"] = "asked"


@dataclass(frozen=True, slots=True)
class Withdrawn:
    """The agent no longer waits for an answer to this request."""

    key: str
    kind: Literal["withdrawn"] = "withdrawn"


@dataclass(frozen=True, slots=True)
class Working:
    """The turn is running, and the report has its activity."""

    is_shown: bool = True  # It has run long enough for a progress message.
    kind: Literal["working"] = "working"


@dataclass(frozen=True, slots=True)
class Remark:
    """A line for the command's thread, about its files or with a file that the agent made."""

    text: str
    file: FileRef | None = None
    saved_as: str = ""  # This is the file's path in the order's image folder.
    kind: Literal["remark"] = "remark"


Notice = Declined | Quiet | Following | Retrying | Branched | Remark | Unread
Progress = Created | Notice | Afterwards | Asked | Withdrawn | Working | Waiting
Outcome = Finished | Cut | NeverReceived | Paused | Returned  # Each outcome ends its lease.


@dataclass(frozen=True, slots=True)
class Changes:
    """What the checkpoints before and after a turn show. The bridge keeps them under the turn's tag."""

    undoable_files: int = 0
    lines_added: int = 0
    lines_removed: int = 0
    left_out: tuple[tuple[str, str], ...] = ()  # The first few changed files that cannot be undone, and why.
    why_no_checkpoint: str = ""  # If this sentence is set, nothing can be undone.


@dataclass(frozen=True, slots=True)
class Activity:
    """What a turn has done so far."""

    earlier_steps: int = 0  # This many steps were reported before these.
    steps: tuple[tuple[float, str], ...] = ()  # Each step has its seconds into the turn, and its text.
    plan: tuple[Task, ...] = ()
    words: str = ""
    usage: Usage | None = None
    files_changed: int = 0
    # The next three are filled in at the turn's end, if the order wants evidence.
    changed: tuple[str, ...] = ()  # The paths are relative to the session's directory.
    evidence: tuple[Label, ...] = ()  # These are fingerprints of the working tree, test results, images and failures.
    baseline: Label = ""  # This is the fingerprint of the working tree before the turn.
    all_files_counted: bool = False  # Otherwise `files_changed` counts only files that the agent's own tools named.
    step_results: tuple[StepResult, ...] = ()  # These commands have ended since the last report.
    changes: Changes | None = None  # This comes at the end of a turn that could write.
    calls: tuple[Label, ...] = ()  # Each of `steps` has a digest of the agent's id for it, or an empty text.
    ended_seconds_ago: float = 0  # The turn ended while no relay followed it.


@dataclass(frozen=True, slots=True)
class Found:
    """A session on the bridge's machine."""

    runtime: str
    reference: str
    directory: str
    title: str = ""
    updated_at: float = 0
    permissions: str = ""
    terminal: Literal["", "idle", "busy", "waiting"] = ""  # This is empty unless a terminal is seen to have it open.
    running_turn: RunningTurn | None = None


@dataclass(frozen=True, slots=True)
class CallResult:
    """A bridge's answer to a call. A task fills in only the fields that it needs.

    Besides "done" and "failed", the outcome can be:
    - "ended": the turn to steer, or the terminal to take over, had already ended.
    - "busy": the terminal to take over is not idle, and `text` is its state.
    - "unchecked": the file to get cannot be checked for secrets.
    - "waiting": the task waits for another writer, and a second result will follow.
    """

    call: int
    outcome: Literal["done", "ended", "busy", "unchecked", "waiting", "failed"]
    text: str = ""
    file: FileRef | None = None
    catalogue: Catalogue | None = None
    found: tuple[Found, ...] = ()
    turns: tuple[PastTurn, ...] = ()
    modes: tuple[OfferedMode, ...] = ()
    diff: DiffNotes | None = None
    waits_for: int | None = None  # This is the other writer's command, if it is this bridge's.
    undo: UndoReport | None = None
    ship: ShipReport | None = None
    is_masked: bool = False  # A secret in the file has been hidden.
    left_out: int = 0  # This many more sessions were found.


@dataclass(frozen=True, slots=True)
class Report:
    """News of an assignment."""

    lease: Lease
    event: Annotated[Progress | Outcome, Field(discriminator="kind")]
    note: str = ""  # This says what the bridge itself did, or saw happen to the agent.
    sequence: int = 0  # This tells apart a turn's notices. One that is repeated after a restart has the same.
    activity: Activity | None = None


class Hub(Protocol):
    """What a bridge can ask of its hub. Any method may raise `HubUnavailable`."""

    async def poll(self, poll: Poll) -> Work:
        """Wait for work. The hub at once takes back any lease of this holder that the poll does not name."""

    async def start(self, start: Start) -> str | None:
        """Mark the command as running, and return its prompt. If it may not run, end the lease and return None."""

    async def report(self, report: Report) -> bool:
        """Record the report. Return False if it was ignored, because a newer claim has the session."""

    async def finish_call(self, result: CallResult) -> None:
        """Hand in the answer to a bridge call."""

    async def mirror(self, watch: Watch, turn: PastTurn) -> int | None:
        """Show a turn from a watched terminal. Return the id that it is shown under, or None if the watch is over."""

    async def set_terminals(self, states: TerminalStates) -> None:
        """Replace what the hub knows of this machine's open terminals and branches."""

    async def alert(self, alert: Alert) -> None:
        """Tell a person that one of their terminals needs them, unless they have been told or have muted it."""

    async def get_file(self, file: str) -> bytes:
        """Download a file that came with a command."""

    async def put_file(self, file: FileRef, data: bytes) -> None:
        """Upload a file, which a report or a call's result can then name."""
