from collections.abc import Mapping
from dataclasses import dataclass

from relay.common.redact import redact


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    ok: bool
    detail: str  # for a failure, its cause and its fix


def check(name: str, problem: object, otherwise: str = "") -> Check:
    return Check(name, not problem, " ".join(redact(str(problem or otherwise)).split()))


def each_of(subject: str, problems: Mapping[str, str]) -> list[Check]:
    return [check(f"{subject} {name}", problem) for name, problem in problems.items()]
