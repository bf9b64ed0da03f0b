"""The tasks that a hub can ask of a bridge in a bridge call, each with its own arguments.

The hub stores a task as JSON until it is answered, so give any new field a default.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from relay.protocol.fields import Access, Label
from relay.protocol.review import Diff
from relay.protocol.ship import PreviewShipment, Ship
from relay.protocol.undo import PreviewUndo, Undo
from runtimes.base import PermissionMode, mark


@dataclass(frozen=True, slots=True)
class Steer:
    """Add a person's words to the running turn that has this tag."""

    command: int
    tag: Label
    author: str
    text: str
    kind: Literal["steer"] = "steer"

    def as_prompt(self) -> str:
        """Return what the agent is given. It begins with the relay's mark, so a `/` in the text starts no command."""
        return f"{mark(self.tag)} Added by {self.author} while you work:\n{self.text}"

    @staticmethod
    def text_in(prompt: str) -> str:
        """Return the person's own words from what `as_prompt` made."""
        return prompt.partition("\n")[2]


@dataclass(frozen=True, slots=True)
class ListModels:
    """List the runtime's models and their efforts. The hub then checks `choice`, if there is one, against the list."""

    setting: Literal["model", "effort", "profile"]
    choice: str = ""
    kind: Literal["list_models"] = "list_models"


@dataclass(frozen=True, slots=True)
class ListSkills:
    """List the skills that the session can run."""

    kind: Literal["list_skills"] = "list_skills"


@dataclass(frozen=True, slots=True)
class ListModes:
    """Describe the session's own permissions, and list its modes. Fail if `choice` is one that cannot be used."""

    choice: PermissionMode | None = None
    kind: Literal["list_modes"] = "list_modes"


@dataclass(frozen=True, slots=True)
class GetFile:
    """Send a file from the session's directory."""

    path: str
    even_if_unchecked: bool = False  # The owner wants it, although it cannot be checked for secrets.
    kind: Literal["get_file"] = "get_file"


@dataclass(frozen=True, slots=True)
class TakeOver:
    """End the terminal that has the session, if it is still the one with this id."""

    terminal: str
    even_if_busy: bool = False
    kind: Literal["take_over"] = "take_over"


@dataclass(frozen=True, slots=True)
class Fork:
    """Make a copy of the session."""

    kind: Literal["fork"] = "fork"


@dataclass(frozen=True, slots=True)
class Recap:
    """Read the session's last turns."""

    shows_terminal_turns: bool = False  # Otherwise the hub posts only the turns that came from chat.
    kind: Literal["recap"] = "recap"


@dataclass(frozen=True, slots=True)
class CheckWatch:
    """Check that the runtime can report the turns that are typed in its terminal."""

    kind: Literal["check_watch"] = "check_watch"


@dataclass(frozen=True, slots=True)
class ListSessions:
    """List the newest sessions that the bridge would open. With `runtime`, list only that one's."""

    limit: int
    runtime: str = ""
    kind: Literal["list_sessions"] = "list_sessions"


@dataclass(frozen=True, slots=True)
class ListAllSessions:
    """List sessions with the states of their terminals: waiting ones first, then busy, idle and closed ones."""

    limit: int
    attached_directories: tuple[str, ...] = ()  # The person's agents work here, so these count besides the roots.
    kind: Literal["list_all_sessions"] = "list_all_sessions"


@dataclass(frozen=True, slots=True)
class ContinueSession:
    """Check a listed session, and find the turn that its terminal is running."""

    runtime: str
    reference: str
    kind: Literal["continue_session"] = "continue_session"


@dataclass(frozen=True, slots=True)
class CheckSession:
    """Find the session whose id begins with `reference`, and check that it can be attached."""

    reference: str
    runtime: str = ""
    kind: Literal["check_session"] = "check_session"


@dataclass(frozen=True, slots=True)
class Switch:
    """Check the session that is to take the place of the call's own."""

    runtime: str
    reference: str
    kind: Literal["switch"] = "switch"


@dataclass(frozen=True, slots=True)
class CreateSession:
    """Make a session that is confined to a directory inside the bridge's roots, for an agent of this name."""

    agent: str
    runtime: str
    directory: str
    access: Access
    worktree: Label = ""
    kind: Literal["create_session"] = "create_session"


CallTask = Annotated[
    Steer
    | ListModels
    | ListModes
    | ListSkills
    | Diff
    | GetFile
    | PreviewUndo
    | Undo
    | PreviewShipment
    | Ship
    | TakeOver
    | Fork
    | Recap
    | CheckWatch
    | ListSessions
    | ListAllSessions
    | ContinueSession
    | CheckSession
    | Switch
    | CreateSession,
    Field(discriminator="kind"),
]
