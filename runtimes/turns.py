"""Helpers that every adapter uses to describe a turn: its answer, its failure, and how far it got."""

import asyncio
import base64
import difflib
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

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
from runtimes.records import Malformed

Ask = Callable[[Request], Awaitable[Answer]]

_REFERS_BACK = re.compile(r"(?i)\b(above|earlier|previous)")
_MAX_EARLIER_TEXTS = 3
_BRIEF_CHARS = 200
_MAX_STEPS = 10
_PROBE_SECONDS = 60
_ERROR_PATTERNS = {
    Cause.CONTEXT: r"prompt is too long|context.?(window|length|overflow)",
    Cause.LOGIN: r"\b401\b|authentication|unauthorized|api.?key|log ?in\b",
    Cause.USAGE_LIMIT: r"\b(402|429)\b|rate.?limit|usage.?limit|quota|billing|too many requests",
    Cause.PROVIDER: r"\b5\d\d\b|overloaded|server.error|connect|timed out|fetch failed",
}


def clipped(text: str, length: int) -> str:
    """Shorten a text between words. Half of a secret would no longer be recognised and masked."""
    return text if len(text) <= length else text[: text.rfind(" ", 0, length) + 1] + "…"


def cause_in(error: str) -> Cause:
    """Guess the cause of a failure, for agents that pass on the provider's error as plain text."""
    for cause, pattern in _ERROR_PATTERNS.items():
        if re.search(pattern, error, re.IGNORECASE):
            return cause
    return Cause.OTHER


@dataclass(frozen=True, slots=True)
class Advice:
    """What to tell the user when one agent's turn fails."""

    title: str
    to_log_in: str
    on_overflow: str = "Ask again; if that fails too, the session needs compacting or replacing."

    def problem(self, cause: Cause, message: str) -> Problem:
        """Return the agent's error message together with advice for its cause."""
        advice = {
            Cause.LOGIN: self.to_log_in,
            Cause.USAGE_LIMIT: "Wait for the limit to reset, or raise it.",
            Cause.CONTEXT: self.on_overflow,
            Cause.PROVIDER: "Try again once the model's provider can be reached.",
        }.get(cause, f"Try again; if it keeps failing, check that {self.title} works in a terminal.")
        reason = clipped(message.strip().rstrip("."), 500) or "no reason was given"
        return Problem(cause, f"{self.title} says: {reason}. {advice}")


COMPACTED = Finished("completed", "The context has been compacted.")
PLAN_NOT_APPROVED = "The plan was not approved. Stop, and wait for the user to say what should change."


@dataclass(eq=False)
class Turn:
    """A running turn, with the callbacks that the bridge gave for it."""

    tag: str
    emit: Callable[[Event], None]
    interrupt: asyncio.Event
    extras: Extras
    output_lost: bool = False  # a line of output was not JSON
    malformed: Malformed | None = None  # a message that the result depends on had the wrong shape

    async def ask(self, request: Request) -> Answer:
        """Ask a person. Decline the request if the turn has nobody to ask."""
        if self.extras.ask:
            return await self.extras.ask(request)
        self.emit(Declined(request.what, request.detail))
        return Answer("decline")

    def reason(self, answer: Answer) -> str:
        """Return a person's reason for declining as a message, for agents whose refusals cannot carry one."""
        return f"{mark(self.tag)} Your request was declined: {answer.text}" if answer.text and not answer.allows else ""


def asking_with_id(ask: Ask, request_id: object) -> Ask:
    """Return a function that asks as `ask` does, and gives each request the agent's own id for it."""
    return lambda request: ask(replace(request, id=str(request_id)))


def open_elsewhere(terminal: Terminal) -> Blocked:
    """Return the error for a session that another program has open."""
    state = {"waiting": "waiting for an answer there"}.get(terminal.state, terminal.state)
    clause = f", which is {state}" if state else ""
    message = f"The session is open in another program, such as a terminal{clause}."
    return Blocked(Cause.BUSY, message, terminal)


def no_turn_to_rewind() -> Blocked:
    return Blocked(
        Cause.OTHER,
        "That turn is not in the session's conversation, so there is no point to go back to. "
        "It may have been rewound in a terminal. `/undo` takes back only the files.",
    )


def copy_too_permissive() -> Blocked:
    return Blocked(Cause.PERMISSIONS, "A copy would be able to do more than the session can, so none was kept.")


def base64_of(image: Image) -> str:
    return base64.b64encode(image.data).decode()


def diff_of(path: str, old: str, new: str) -> str:
    """Return a diff with every line of both texts, because a person must see all that would be written."""
    lines = difflib.unified_diff(old.split("\n") if old else [], new.split("\n"), path, path, n=2**30, lineterm="")
    return "\n".join(lines) or f"{path} (no change)"


def answer_of(texts: Sequence[str]) -> str:
    """Choose the answer from the texts that the agent wrote between its tool calls.

    The last text is not always enough: models often answer, call one more tool, and close with "Done".
    """
    *earlier, closing = [text for text in texts if text.strip()] or [""]
    if not earlier or (len(closing) > _BRIEF_CHARS and not _REFERS_BACK.search(closing)):
        return closing
    long = [text for text in earlier if len(text) > _BRIEF_CHARS][-_MAX_EARLIER_TEXTS:]
    substance = "\n\n".join(long) or earlier[-1]
    return f"{substance}\n\n{closing}" if len(substance) > len(closing) else closing


def answer_with_commentary(commentary: Sequence[str], final: str) -> str:
    """Choose the answer for an agent that marks its final one.

    Brief remarks such as "I will run the tests" are left out.
    """
    refers_back = _REFERS_BACK.search(final)
    kept = [text for text in commentary if refers_back or len(text) > _BRIEF_CHARS]
    return answer_of([*kept, final])


def step_of(tool: str, arguments: object) -> str:
    """Describe a tool call in one line. The model writes the arguments, so they can have any shape."""
    if not isinstance(arguments, dict):
        return tool.strip()
    if command := arguments.get("command"):
        return f"$ {command}"
    for key in ("file_path", "filePath", "path", "pattern", "url", "description"):
        if subject := arguments.get(key):
            return f"{tool} {subject}".strip()
    return tool.strip()


def latest_steps(steps: Sequence[str]) -> tuple[str, ...]:
    return tuple(clipped(step, 200) for step in steps[-_MAX_STEPS:])


def cut_after(steps: Sequence[str], texts: Sequence[str]) -> Cut:
    """Describe a turn that ended without a result, after these steps and these messages from the agent."""
    lines = ["The agent received the message."]
    if steps:
        lines.append("The steps that it tried, which may not all have run:")
    if len(steps) > _MAX_STEPS:
        lines.append(f"({len(steps) - _MAX_STEPS} earlier steps)")
    latest = latest_steps(steps)
    lines += latest
    if messages := [text for text in texts if text.strip()]:
        lines.append(f"Last said: {clipped(messages[-1], 500)}")
    return Cut("\n".join(lines), steps=latest)


def finding_without_mark(last_prompt: str | None) -> NeverReceived | Cut:
    """Judge a turn whose mark is not in the history, for agents whose extensions can rewrite a prompt."""
    if last_prompt is None or MARK_START in last_prompt:
        return NeverReceived()
    return Cut("The message is not in the session's history, unless an extension rewrote it into the last prompt.")


async def probe(scratch: OpenSession) -> None:
    """Raise `Blocked` unless the model answers a prompt in `scratch`, a session that will be thrown away."""
    retried: list[Problem] = []
    give_up = asyncio.Event()

    def on_event(event: Event) -> None:
        if isinstance(event, Retrying):
            retried.append(event.problem)
            give_up.set()

    try:
        async with asyncio.timeout(_PROBE_SECONDS):
            result = await scratch.turn("Use no tools. Reply with OK.", "probe", on_event, give_up)
    except TimeoutError:
        raise Blocked(Cause.PROVIDER, "The model did not answer.") from None
    if result.status == "interrupted" and retried:  # whatever the reason, the account is not shown to work
        cause = retried[0].cause
        raise Blocked(cause if cause in ACCOUNT_CAUSES else Cause.PROVIDER, retried[0].message)
    if result.problem and result.problem.cause in (*ACCOUNT_CAUSES, Cause.PROVIDER):
        raise Blocked(result.problem.cause, result.problem.message)
