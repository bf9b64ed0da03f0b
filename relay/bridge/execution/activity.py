"""Collects the steps, plan, words and usage of a running turn, for the hub to show as progress."""

import asyncio
import time
from collections import Counter

from relay.bridge.execution import evidence
from relay.bridge.execution.step_results import StepResults, digest_of
from relay.common.redact import redact, redact_unfinished
from relay.protocol.messages import Activity, Recorded
from runtimes.base import Changed, Planned, Ran, Step, Task, Usage, Words

_NOTHING_YET = Recorded()
_MAX_STEPS = 5_000
_MAX_STEP_CHARS = 2_000
_MAX_WORDS_CHARS = 20_000


def _add_usage(total: Usage, more: Usage) -> Usage:
    """Add up tokens and cost. For the other figures, keep the latest that was reported."""
    return Usage(
        input_tokens=total.input_tokens + more.input_tokens,
        output_tokens=total.output_tokens + more.output_tokens,
        cost=total.cost if more.cost is None else (total.cost or 0) + more.cost,
        context_used=total.context_used if more.context_used is None else more.context_used,
        context_size=total.context_size if more.context_size is None else more.context_size,
        quota=total.quota if more.quota is None else more.quota,
    )


def _larger(counted: Usage | None, recorded: Usage | None) -> Usage | None:
    """Keep to the hub's figures while a replay has not reached them, or if its log has a gap."""
    return recorded if recorded and (not counted or counted.input_tokens < recorded.input_tokens) else counted


def _is_shell_command(step: str) -> bool:
    return step.startswith("$ ")


class ActivityRecorder:
    """Accumulates one turn's events, and hands them out as `Activity` reports. It goes on from what is `recorded`."""

    def __init__(self, directory: str, recorded: Recorded = _NOTHING_YET) -> None:
        self.began_at = time.time() - recorded.seconds
        self.updated = asyncio.Event()
        self.changed_files: set[str] = set()
        self.evidence: list[str] = []  # Fingerprints, each listed once, in the order in which they were first seen.
        self._directory = directory
        self._calls = list(recorded.calls)  # Each step has one.
        self._unreported_steps: list[tuple[float, str]] = []  # Each has its seconds into the turn, and its text.
        self._expected_repeats: Counter[str] = Counter()
        self._results = StepResults(directory)
        for number, call in enumerate(self._calls, 1):
            if call:
                self._results.begin(call, number)
        self._plan: tuple[Task, ...] = recorded.plan
        self._usage = self._recorded_usage = recorded.usage
        # The message that the agent is writing, or wrote last.
        self._message_id: str | None = None
        self._message_pieces: list[str] = []
        self._message_is_complete = False

    def rejoin(self, *, is_replayed: bool) -> None:
        """Prepare for steps that are emitted again. In a turn that `is_replayed`, all of the usage is too."""
        self._expected_repeats = Counter(filter(None, self._calls))
        if is_replayed:
            self._usage = None

    def record(self, event: Step | Ran | Changed | Words | Planned | Usage) -> None:
        match event:
            case Step():
                self._add_step(event)
            case Ran():
                self._results.end(event)
                if fingerprint := evidence.of_command(event):
                    self.add_evidence(fingerprint)
            case Changed(paths=paths):
                self.changed_files.update(paths)
            case Planned(tasks=tasks):
                self._plan = tasks
            case Usage():
                self._usage = _add_usage(self._usage or Usage(), event)
            case Words():
                if event.whole or event.message != self._message_id:
                    self._message_pieces = []
                self._message_id = event.message
                self._message_pieces.append(event.text)
                self._message_is_complete = event.whole
        self.updated.set()

    def _add_step(self, step: Step) -> None:
        self._message_is_complete = True
        call = digest_of(step.call)
        if self._expected_repeats[call]:
            self._expected_repeats[call] -= 1
        elif len(self._calls) < _MAX_STEPS:
            # Paths are shortened, except in a command, which is shown as it ran.
            shown = step.text if step.text.startswith("$") else step.text.replace(f" {self._directory}/", " ")
            self._calls.append(call)
            self._unreported_steps.append((time.time() - self.began_at, shown))
            self._results.begin(call or step.text, len(self._calls))

    def add_evidence(self, fingerprint: str) -> None:
        if fingerprint not in self.evidence:
            self.evidence.append(fingerprint)

    async def since_last_report(self) -> Activity:
        """Return the turn's present state, with only the steps that no earlier call has returned."""
        new_steps, self._unreported_steps = self._unreported_steps, []
        earlier_steps = len(self._calls) - len(new_steps)
        # Text is masked before it is cut, because half of a secret would no longer be recognised.
        steps = tuple(
            (seconds, redact(text, is_command=_is_shell_command(text))[:_MAX_STEP_CHARS]) for seconds, text in new_steps
        )
        message = "".join(self._message_pieces)
        words = redact(message) if self._message_is_complete else redact_unfinished(message)
        return Activity(
            earlier_steps=earlier_steps,
            steps=steps,
            plan=self._plan,
            words=words[-_MAX_WORDS_CHARS:],
            calls=tuple(self._calls[earlier_steps:]),
            usage=_larger(self._usage, self._recorded_usage),
            files_changed=len(self.changed_files),
            step_results=await self._results.since_last_report(),
        )
