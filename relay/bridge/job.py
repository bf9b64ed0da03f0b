"""One assignment in the bridge's hands."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable

from relay.bridge.line import Line
from relay.protocol import Activity, Afterwards, Assignment, Outcome, Progress, Report, Start
from runtimes.base import Declined, Finished


class Job:
    def __init__(self, line: Line, assignment: Assignment) -> None:
        self.line, self.assignment, self.lease, self.spec = line, assignment, assignment.lease, assignment.session
        self.interrupt = asyncio.Event()
        self.sent = assignment.task == "recover"  # the agent may have the prompt
        self.outlives_the_relay = False  # its turn runs in a process that is not ours
        self.note = ""  # goes with the outcome
        self.activity: Activity | None = None  # likewise
        # Set once its turn runs, or to None once it is clear that none will.
        self.steering: asyncio.Future[Callable[[str], Awaitable[str]] | None] = asyncio.Future()
        self._sequence = itertools.count()

    async def start(self, directory: str, permissions: str) -> str | None:
        prompt = await self.line.start(Start(self.lease, directory, permissions))
        self.sent = prompt is not None
        return prompt

    def report_afterwards(self, event: Finished | Declined) -> None:
        """May be called long after the outcome."""
        assert self.assignment.command
        self.line.in_background(self.report(Afterwards(self.assignment.command, event)))

    async def report(self, event: Progress | Outcome, activity: Activity | None = None) -> None:
        await self.line.report(Report(self.lease, event, self.note, next(self._sequence), activity))
