"""One assignment in the bridge's hands, and its line to the hub."""

import asyncio
import itertools
from dataclasses import replace
from typing import Any

import structlog
from tenacity import retry, retry_if_exception_type, wait_random_exponential

from relay.protocol import Afterwards, Assignment, Hub, HubUnavailable, Outcome, Paused, Progress, Report, Start
from relay.redact import redact
from runtimes.base import Cut, Declined, Finished, Problem, Retrying

log = structlog.get_logger()

# Without end: a result is never dropped because the hub's disk is full.
_until_recorded = retry(
    retry=retry_if_exception_type(HubUnavailable),
    wait=wait_random_exponential(multiplier=0.2, max=5),
    before_sleep=lambda _: log.warning("the hub could not record a report; trying again"),
)


def _redacted_problem(problem: Problem) -> Problem:
    return replace(problem, message=redact(problem.message))


def _redacted(event: Any) -> Any:
    match event:
        case Afterwards():
            return replace(event, event=_redacted(event.event))
        case Finished(answer=answer, problem=problem):
            return replace(event, answer=redact(answer), problem=problem and _redacted_problem(problem))
        case Paused(problem=problem) | Retrying(problem=problem):
            return replace(event, problem=_redacted_problem(problem))
        case Cut(known=known):
            return Cut(redact(known))
        case Declined(detail=detail):
            return replace(event, detail=redact(detail))
    return event


class Job:
    def __init__(self, hub: Hub, assignment: Assignment, late_reports: set[asyncio.Task[None]]) -> None:
        self.assignment, self.lease, self.spec = assignment, assignment.lease, assignment.session
        self.interrupt = asyncio.Event()
        self.sent = assignment.task == "recover"  # the agent may have the prompt
        self.note = ""  # goes with the outcome
        self._hub, self._late_reports = hub, late_reports
        self._sequence = itertools.count()

    async def start(self, directory: str, permissions: str) -> str | None:
        prompt: str | None = await _until_recorded(self._hub.start)(Start(self.lease, directory, redact(permissions)))
        self.sent = prompt is not None
        return prompt

    def report_afterwards(self, event: Finished | Declined) -> None:
        """May be called long after the outcome."""
        assert self.assignment.command
        task = asyncio.create_task(self.report(Afterwards(self.assignment.command, event)))
        self._late_reports.add(task)
        task.add_done_callback(self._late_reports.discard)

    async def report(self, event: Progress | Outcome) -> None:
        report = Report(self.lease, _redacted(event), redact(self.note), next(self._sequence))
        if not await _until_recorded(self._hub.report)(report):
            log.warning("the hub refused a report, because a newer claim has the session", report=event.kind)
