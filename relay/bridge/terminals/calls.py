"""The bridge calls that concern a session's terminal."""

from relay.bridge.sessions.choosing import validated
from relay.bridge.sessions.pool import SessionPool
from relay.errors import RelayError
from relay.protocol.messages import BridgeCall, CallResult, SessionSpec
from relay.protocol.tasks import TakeOver
from runtimes.base import AtTheDesk, Blocked, Cause, TakesOver, abilities_of

RECAP_TURNS = 3


def at_the_desk(sessions: SessionPool, spec: SessionSpec) -> AtTheDesk:
    """Return the session's runtime, or raise if it cannot read or fork a terminal's session."""
    if not isinstance(runtime := sessions.runtime(spec), AtTheDesk):
        raise Blocked(Cause.OTHER, f"The adapter for {spec.runtime} cannot do that.")
    return runtime


def _reference(spec: SessionSpec) -> str:
    if not spec.reference:
        raise RelayError("The session is new, and has had no turn yet. Send it a message first.")
    return spec.reference


async def take_over(call: BridgeCall, task: TakeOver, spec: SessionSpec, sessions: SessionPool) -> CallResult:
    if not isinstance(runtime := sessions.runtime(spec), TakesOver):
        raise RelayError("This agent's terminal cannot be taken over.")
    terminal = await runtime.terminal_on(_reference(spec))
    if not (terminal and terminal.id):
        return CallResult(call.id, "ended")
    if terminal.id != task.terminal:
        raise RelayError("Nothing was ended: another terminal has the session now. Use the buttons again.")
    if terminal.state != "idle" and not task.even_if_busy:
        return CallResult(call.id, "busy", terminal.state)
    await runtime.end_terminal(terminal)
    return CallResult(call.id, "done")


async def fork(call: BridgeCall, spec: SessionSpec, sessions: SessionPool) -> CallResult:
    copy = await at_the_desk(sessions, spec).fork(_reference(spec))
    return await validated(call, sessions, spec.runtime, copy)


async def recap(call: BridgeCall, spec: SessionSpec, sessions: SessionPool) -> CallResult:
    turns = await at_the_desk(sessions, spec).recent(_reference(spec), RECAP_TURNS)
    return CallResult(call.id, "done", turns=tuple(turns))


def check_watch(call: BridgeCall, spec: SessionSpec, sessions: SessionPool) -> CallResult:
    at_the_desk(sessions, spec)
    if not abilities_of(sessions.runtime(spec)).can_watch:
        raise RelayError("This agent does not show what is typed in its terminal. `/recap` gives its last turns.")
    return CallResult(call.id, "done")
