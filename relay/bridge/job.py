"""One assignment in the bridge's hands, and its line to the hub."""

import asyncio
import itertools
from dataclasses import replace

import structlog
from tenacity import retry, retry_if_exception_type, wait_random_exponential

from relay.protocol import Assignment, Hub, HubUnavailable, Outcome, Paused, Progress, Report, Start
from relay.redact import redact
from runtimes.base import Cut, Declined, Finished, Problem

log = structlog.get_logger()

# Without end: a result is never dropped because the hub's disk is full.
_until_recorded = retry(
    retry=retry_if_exception_type(HubUnavailable),
    wait=wait_random_exponential(multiplier=0.2, max=5),
    before_sleep=lambda _: log.warning("the hub could not record a report; trying again"),
)


def _redacted_problem(problem: Problem) -> Problem:
    return replace(problem, message=redact(problem.message))


def _redacted(event: Progress | Outcome) -> Progress | Outcome:
    match event:
        case Finished(answer=answer, problem=problem):
            return replace(event, answer=redact(answer), problem=problem and _redacted_problem(problem))
        case Paused(problem=problem):
            return Paused(_redacted_problem(problem))
        case Cut(known=known):
            return Cut(redact(known))
        case Declined(detail=detail):
            return replace(event, detail=redact(detail))
    return event


class Job:
    def __init__(self, hub: Hub, assignment: Assignment) -> None:
        self.assignment, self.lease, self.spec = assignment, assignment.lease, assignment.session
        self.interrupt = asyncio.Event()
        self.sent = assignment.task == "recover"  # the agent may have the prompt
        self.note = ""  # goes with the outcome
        self._hub = hub
        self._sequence = itertools.count()

    async def start(self, directory: str, permissions: str) -> str | None:
        prompt: str | None = await _until_recorded(self._hub.start)(Start(self.lease, directory, redact(permissions)))
        self.sent = prompt is not None
        return prompt

    async def report(self, event: Progress | Outcome) -> None:
        report = Report(self.lease, _redacted(event), redact(self.note), next(self._sequence))
        if not await _until_recorded(self._hub.report)(report):
            log.warning("the hub refused a report, because a newer claim has the session", report=event.kind)
