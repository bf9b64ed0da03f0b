"""Gathering what a turn does, for the hub to show."""

import asyncio
import time
from dataclasses import replace

from relay.bridge.execution import evidence
from relay.common.redact import redact, redact_unfinished
from relay.protocol.messages import Activity
from runtimes.base import Changed, Planned, Ran, Step, Task, Usage, Words

_MOST_STEPS, _STEP_CHARS, _WORDS_CHARS = 5_000, 2_000, 20_000


def _added(total: Usage, more: Usage) -> Usage:
    latest = {name: getattr(more, name) for name in ("context_used", "context_size", "quota")}
    return replace(
        total,
        input_tokens=total.input_tokens + more.input_tokens,
        output_tokens=total.output_tokens + more.output_tokens,
        cost=total.cost if more.cost is None else (total.cost or 0) + more.cost,
        **{name: value for name, value in latest.items() if value is not None},
    )


class ActivityRecorder:
    def __init__(self, directory: str) -> None:
        self._directory = directory
        self.began_at, self.news = time.time(), asyncio.Event()
        self.changed: set[str] = set()
        self.evidence: dict[str, None] = {}
        self._steps: list[tuple[float, str]] = []
        self._reported = 0
        self._plan: tuple[Task, ...] = ()
        self._usage: Usage | None = None
        self._speaking: Words | None = None
        self._pieces: list[str] = []

    def hear(self, event: Step | Ran | Changed | Words | Planned | Usage) -> None:
        match event:
            case Step(text=text) if len(self._steps) < _MOST_STEPS:
                short = text if text.startswith("$") else text.replace(f" {self._directory}/", " ")
                self._steps.append((time.time() - self.began_at, short))
                self._speaking = self._speaking and replace(self._speaking, whole=True)
            case Ran() if found := evidence.of_command(event):
                self.evidence[found] = None
            case Changed(paths=paths):
                self.changed.update(paths)
            case Planned(tasks=tasks):
                self._plan = tasks
            case Usage():
                self._usage = _added(self._usage or Usage(), event)
            case Words():
                if event.whole or not self._speaking or self._speaking.message != event.message:
                    self._pieces = []
                self._speaking = event
                self._pieces.append(event.text)
        self.news.set()

    @property
    def has_used_the_shell(self) -> bool:
        return any(text.startswith("$ ") for _, text in self._steps)

    def since_last_report(self) -> Activity:
        # Masked before it is cut, or half a secret would no longer be known for one.
        earlier, self._reported = self._reported, len(self._steps)
        steps = tuple(
            (at, redact(text, is_command=text.startswith("$ "))[:_STEP_CHARS]) for at, text in self._steps[earlier:]
        )
        mask = redact if self._speaking and self._speaking.whole else redact_unfinished
        words = mask("".join(self._pieces))[-_WORDS_CHARS:]
        return Activity(earlier, steps, self._plan, words, self._usage, len(self.changed))
