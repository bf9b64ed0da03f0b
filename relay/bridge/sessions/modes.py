"""Checks the permission modes that a hub asks for. A turn whose mode cannot be enforced does not run."""

from relay.bridge.workspace.roots import Workspace
from relay.common.redact import redact
from relay.errors import RelayError
from relay.protocol.messages import ChosenMode
from runtimes.base import HasModes, OfferedMode, OpenSession, PermissionMode, Runtime, SharedSession

_WIDENING_IS_OFF = (
    "In `{mode}` mode the agent could do more than the session itself allows, and its bridge does not let chat choose "
    "that. Whoever runs the bridge can set `widens_sessions = true` under [bridge]."
)


class ModeRefused(RelayError):
    """A mode cannot be used. The text says why."""


async def offered_by(runtime: Runtime, reference: str) -> list[OfferedMode]:
    return await runtime.modes(reference) if isinstance(runtime, HasModes) else []


def find(offered: list[OfferedMode], mode: PermissionMode, workspace: Workspace) -> OfferedMode:
    """Return what the session could do in the mode. Raise if it has no such mode, or if this machine forbids it."""
    found = next((each for each in offered if each.mode == mode), None)
    if not found:
        raise ModeRefused(f"The relay cannot enforce `{mode}` mode in this agent's session.")
    if found.widens and not workspace.may_be_widened:
        raise ModeRefused(_WIDENING_IS_OFF.format(mode=mode))
    return found


async def check(runtime: Runtime, reference: str, chosen: ChosenMode, workspace: Workspace) -> HasModes:
    """Return the runtime if the session may be opened in the mode, and raise otherwise."""
    found = find(await offered_by(runtime, reference), chosen.mode, workspace)
    if found.widens and redact((await runtime.validate(reference)).permissions) != chosen.widens_from:
        raise ModeRefused(
            f"In `{chosen.mode}` mode the agent could do more than the session itself now allows. "
            f"The owner can confirm that with `/mode {chosen.mode}`."
        )
    assert isinstance(runtime, HasModes)
    return runtime


def check_in_force(session: OpenSession, chosen: ChosenMode) -> None:
    """Raise unless the open session declares that it is in the mode."""
    if session.info.mode == chosen.mode:
        return
    if isinstance(session, SharedSession):
        raise ModeRefused(
            f"A terminal shares the session, and the relay cannot enforce `{chosen.mode}` mode there. "
            "Quit the terminal, and retry."
        )
    raise ModeRefused(f"The agent did not confirm `{chosen.mode}` mode.")


def explain(refusal: ModeRefused, chosen: ChosenMode) -> str:
    """Return what the thread is told about a message that did not run."""
    if chosen.is_for_one_message:
        way_on = "To use the session's own permissions, send a new message without `--read-only`."
    else:
        way_on = "To use the session's own permissions, the owner can write `/mode default`. Then retry."
    return f"The agent was not given the message. {refusal} {way_on}"
