"""What the adapters make of a turn in the same way: its answer, its failure, and how far it got."""

import asyncio
import base64
import difflib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from runtimes.base import (
    ACCOUNT_CAUSES,
    MARK_START,
    Answer,
    Blocked,
    Cause,
    Cut,
    Declined,
    Event,
    Extras,
    Finished,
    Image,
    NeverReceived,
    OpenSession,
    Problem,
    Request,
    Retrying,
    Terminal,
    mark,
)

_POINTS_BACK = re.compile(r"(?i)\b(above|earlier|previous)")
_MOST_EARLIER_TEXTS = 3
_BRIEF_CHARS = 200
_MOST_STEPS = 10
_PROBE_SECONDS = 60
_SIGNS = {
    Cause.CONTEXT: r"prompt is too long|context.?(window|length|overflow)",
    Cause.LOGIN: r"\b401\b|authentication|unauthorized|api.?key|log ?in\b",
    Cause.USAGE_LIMIT: r"\b(402|429)\b|rate.?limit|usage.?limit|quota|billing|too many requests",
    Cause.PROVIDER: r"\b5\d\d\b|overloaded|server.error|connect|timed out|fetch failed",
}


def clipped(text: str, length: int) -> str:
    """Between words, since half a secret would no longer be known for one."""
    return text if len(text) <= length else text[: text.rfind(" ", 0, length) + 1] + "…"


def cause_in(error: str) -> Cause:
    """For agents that pass on a provider's error as text."""
    return next((cause for cause, sign in _SIGNS.items() if re.search(sign, error, re.IGNORECASE)), Cause.OTHER)


@dataclass(frozen=True, slots=True)
class Advice:
    title: str
    to_log_in: str
    on_overflow: str = "Ask again; if that fails too, the session needs compacting or replacing."

    def problem(self, cause: Cause, message: str) -> Problem:
        advice = {
            Cause.LOGIN: self.to_log_in,
            Cause.USAGE_LIMIT: "Wait for the limit to reset, or raise it.",
            Cause.CONTEXT: self.on_overflow,
            Cause.PROVIDER: "Try again once the model's provider can be reached.",
        }.get(cause, f"Try again; if it keeps failing, check that {self.title} works in a terminal.")
        said = clipped(message.strip().rstrip("."), 500) or "no reason was given"
        return Problem(cause, f"{self.title} says: {said}. {advice}")


COMPACTED = Finished("completed", "The context has been compacted.")
PLAN_NOT_APPROVED = "The plan was not approved. Stop, and wait for the user to say what should change."


@dataclass(eq=False)
class Turn:
    tag: str
    emit: Callable[[Event], None]
    interrupt: asyncio.Event
    extras: Extras
    output_lost: bool = False

    async def ask(self, request: Request) -> Answer:
        if self.extras.ask:
            return await self.extras.ask(request)
        self.emit(Declined(request.what, request.detail))
        return Answer("decline")

    def reason(self, answer: Answer) -> str:
        """As a message, for an agent whose requests take no reason with a refusal."""
        return f"{mark(self.tag)} Your request was declined: {answer.text}" if answer.text and not answer.allows else ""


def open_elsewhere(terminal: Terminal) -> Blocked:
    state = {"waiting": "waiting for an answer there"}.get(terminal.state, terminal.state)
    message = f"The session is open in another program, such as a terminal{state and f', which is {state}'}."
    return Blocked(Cause.BUSY, message, terminal)


def wider_copy() -> Blocked:
    return Blocked(Cause.PERMISSIONS, "A copy would be able to do more than the session can, so none was kept.")


def encoded(image: Image) -> str:
    return base64.b64encode(image.data).decode()


def diff_of(path: str, old: str, new: str) -> str:
    """Every line of both, since a person must see all that would be written."""
    lines = difflib.unified_diff(old.split("\n") if old else [], new.split("\n"), path, path, n=2**30, lineterm="")
    return "\n".join(lines) or f"{path} (no change)"


def answer_of(texts: Sequence[str]) -> str:
    """Given what was said between tool calls. Models often answer, call one more tool, and close with "Done"."""
    *earlier, closing = [text for text in texts if text.strip()] or [""]
    if not earlier or (len(closing) > _BRIEF_CHARS and not _POINTS_BACK.search(closing)):
        return closing
    long = [text for text in earlier if len(text) > _BRIEF_CHARS][-_MOST_EARLIER_TEXTS:]
    substance = "\n\n".join(long) or earlier[-1]
    return f"{substance}\n\n{closing}" if len(substance) > len(closing) else closing


def answer_with_commentary(commentary: Sequence[str], final: str) -> str:
    """For an agent that marks its final answer. A brief remark such as "I will run the tests" is no part of that."""
    points_back = _POINTS_BACK.search(final)
    return answer_of([*(text for text in commentary if points_back or len(text) > _BRIEF_CHARS), final])


def step_of(tool: str, arguments: object) -> str:
    given = arguments if isinstance(arguments, dict) else {}
    if command := given.get("command"):
        return f"$ {command}"
    about = next(filter(None, map(given.get, ("file_path", "filePath", "path", "pattern", "url", "description"))), "")
    return f"{tool} {about}".strip()


def latest_steps(steps: Sequence[str]) -> tuple[str, ...]:
    return tuple(clipped(step, 200) for step in steps[-_MOST_STEPS:])


def how_far(steps: Sequence[str], texts: Sequence[str]) -> Cut:
    earlier = [f"({len(steps) - _MOST_STEPS} earlier steps)"] * (len(steps) > _MOST_STEPS)
    said = [f"Last said: {clipped(text, 500)}" for text in texts if text.strip()]
    latest = latest_steps(steps)
    return Cut("\n".join(["The agent received the message.", *earlier, *latest, *said[-1:]]), steps=latest)


def absent_after(last_prompt: str | None) -> NeverReceived | Cut:
    """For a mark that is not in the history, where an extension may rewrite a prompt before it is stored."""
    if last_prompt is None or MARK_START in last_prompt:
        return NeverReceived()
    return Cut("The message is not in the session's history, unless an extension rewrote it into the last prompt.")


async def probe(scratch: OpenSession) -> None:
    """Raise `Blocked` unless the model answers a session that will be thrown away."""
    retried: list[Problem] = []
    give_up = asyncio.Event()

    def hear(event: Event) -> None:
        if isinstance(event, Retrying):
            retried.append(event.problem)
            give_up.set()

    try:
        async with asyncio.timeout(_PROBE_SECONDS):
            result = await scratch.turn("Use no tools. Reply with OK.", "probe", hear, give_up)
    except TimeoutError:
        raise Blocked(Cause.PROVIDER, "The model did not answer.") from None
    if result.status == "interrupted" and retried:  # whatever the reason, the account is not shown to work
        cause = retried[0].cause
        raise Blocked(cause if cause in ACCOUNT_CAUSES else Cause.PROVIDER, retried[0].message)
    if result.problem and result.problem.cause in (*ACCOUNT_CAUSES, Cause.PROVIDER):
        raise Blocked(result.problem.cause, result.problem.message)
