"""The options of `relay attach`, and the combinations that it refuses."""

from dataclasses import dataclass, field
from typing import Literal

from relay.errors import UsageError
from relay.hub.admin.attaching import EXTERNAL
from relay.hub.bindings import agent_names
from relay.protocol.http import Traits


@dataclass(frozen=True, slots=True, kw_only=True)
class AttachOptions:
    """What was given on the command line. `relay attach --help` describes each option."""

    channel: str = ""
    owner: str = ""
    name: str = ""
    runtime: str | None = None
    session: str | None = None
    last: bool = False
    here: bool = False
    bridge: str | None = None
    worker: str | None = None
    mode: Literal["mention", "dedicated"] | None = None
    recap: bool | None = None
    take_over_idle: bool | None = None
    terminal_options: str | None = None
    replay_existing: bool = False
    yes: bool = False
    traits: Traits = field(default_factory=Traits)

    @property
    def is_external(self) -> bool:
        return self.runtime == EXTERNAL

    def check(self) -> None:
        """Raise if an option is missing, or if two do not go together."""
        needs_a_session = self.last or self.here or self.bridge or self.traits.worktree or self.traits.token
        if (self.is_external and needs_a_session) or (self.worker and not self.is_external):
            raise UsageError(
                f"--runtime {EXTERNAL} goes with --worker, and takes no session, bridge, worktree or token."
            )
        if (self.session and self.last) or not (self.session or self.last or self.here or self.is_external):
            raise UsageError("Give either --session ID or --last, or use --here. `relay sessions` lists the ids.")
        if not (self.channel or self.here):
            raise UsageError("Name the channel, such as slack:C0123 or room:name, or use --here.")
        is_elsewhere = self.bridge or self.is_external
        if self.recap and is_elsewhere:
            raise UsageError("--recap needs a session on this machine. In chat, `/recap` posts its last turns.")
        if self.terminal_options is not None and is_elsewhere:
            raise UsageError("--terminal-options needs a session on this machine.")
        if self.name:
            agent_names.check_valid(self.name)

    def check_for_machine(self, *, is_bridge: bool) -> None:
        """Raise if an option is meant for another machine than this one."""
        if (self.bridge and (self.here or is_bridge)) or (is_bridge and self.replay_existing):
            raise UsageError("--bridge and --replay-existing are for the hub's machine, and --here for the session's.")
