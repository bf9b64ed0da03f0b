"""Define the result of one check. Secrets in its text are masked."""

from collections.abc import Mapping
from dataclasses import dataclass

from relay.common.redact import redact


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    ok: bool
    detail: str  # For a failure, this gives the cause and the fix.
    is_to_do: bool = False  # Nothing is broken, but the set-up is not finished.


def passed(name: str, detail: str = "") -> Check:
    return Check(name, True, _one_line(detail))


def to_do(name: str, step: str) -> Check:
    return Check(name, True, _one_line(step), is_to_do=True)


def failed(name: str, problem: str | Exception) -> Check:
    return Check(name, False, _one_line(str(problem)))


def failed_if(name: str, problem: str, detail: str = "") -> Check:
    """Return a failure if there is a problem, and otherwise a pass with this detail."""
    return failed(name, problem) if problem else passed(name, detail)


def from_diagnosis(subject: str, problems: Mapping[str, str]) -> list[Check]:
    """Turn an adapter's findings into checks. An empty finding is a pass."""
    return [failed_if(f"{subject} {name}", problem) for name, problem in problems.items()]


def _one_line(text: str) -> str:
    return " ".join(redact(text).split())
