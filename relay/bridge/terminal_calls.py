"""The errands that concern a session's terminal."""

from relay.bridge.sessions.choosing import validated
from relay.bridge.sessions.pool import SessionPool
from relay.errors import RelayError
from relay.protocol.messages import Errand, ErrandResult, SessionSpec
from runtimes.base import AtTheDesk, Blocked, Cause, TakesOver, abilities_of

RECAP_TURNS = 3


def at_the_desk(sessions: SessionPool, spec: SessionSpec) -> AtTheDesk:
    if not isinstance(runtime := sessions.runtime(spec), AtTheDesk):
        raise Blocked(Cause.OTHER, f"The adapter for {spec.runtime} cannot do that.")
    return runtime


def _reference(errand: Errand) -> str:
    if not errand.session.reference:
        raise RelayError("The session is new, and has had no turn yet. Send it a message first.")
    return errand.session.reference


async def take_over(errand: Errand, sessions: SessionPool) -> ErrandResult:
    if not isinstance(runtime := sessions.runtime(errand.session), TakesOver):
        raise RelayError("This agent's terminal cannot be taken over.")
    if not ((terminal := await runtime.terminal_on(_reference(errand))) and terminal.id):
        return ErrandResult(errand.id, "ended")
    if terminal.id != errand.text:
        raise RelayError("Nothing was ended: another terminal has the session now. Use the buttons again.")
    if terminal.state != "idle" and not errand.insists:
        return ErrandResult(errand.id, "busy", terminal.state)
    await runtime.end_terminal(terminal)
    return ErrandResult(errand.id, "done")


async def fork(errand: Errand, sessions: SessionPool) -> ErrandResult:
    copy = await at_the_desk(sessions, errand.session).fork(_reference(errand))
    return await validated(errand.id, sessions, errand.session.runtime, copy, errand.attached)


async def recap(errand: Errand, sessions: SessionPool) -> ErrandResult:
    turns = await at_the_desk(sessions, errand.session).recent(_reference(errand), RECAP_TURNS)
    return ErrandResult(errand.id, "done", turns=tuple(turns))


async def check_watch(errand: Errand, sessions: SessionPool) -> ErrandResult:
    at_the_desk(sessions, errand.session)
    if not abilities_of(sessions.runtime(errand.session)).can_watch:
        raise RelayError("This agent does not show what is typed in its terminal. `/recap` gives its last turns.")
    return ErrandResult(errand.id, "done")


BY_TASK = {
    "takeover": take_over,
    "fork": fork,
    "recap": recap,
    "watch": check_watch,
}
