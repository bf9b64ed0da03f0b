"""Track the work that Claude Code has left to do between turns, and which turn started it."""

import math
import time

from runtimes.claude.records.stream import TaskEnded, TasksChanged, TaskStarted
from runtimes.turns import Turn

_SCHEDULING_TOOLS = ("ScheduleWakeup", "CronCreate")
_FOLLOW_UP_SECONDS = 5  # the time allowed between a task's end and the turn that it starts


class Background:
    """One session's background tasks and scheduled wake-ups."""

    def __init__(self) -> None:
        self.tasks: list[str] = []
        self.wake_ups = 0
        self._scheduling_calls: set[str] = set()
        self._task_ended_at = -math.inf
        self._turn_of_call: dict[str, Turn] = {}
        self._turn_of_task: dict[str, Turn] = {}  # by task id, and by run id
        self._last_scheduler: Turn | None = None
        self._ended_tasks: list[str] = []

    @property
    def pending(self) -> bool:
        return bool(self.tasks or self.wake_ups) or time.monotonic() - self._task_ended_at < _FOLLOW_UP_SECONDS

    def tasks_of(self, turn: Turn) -> list[str]:
        return [task for task in self.tasks if self._turn_of_task.get(task) is turn]

    def note_call(self, call_id: str, tool: str, turn: Turn, parent_call: str | None) -> None:
        # A sub-agent in the background goes on calling tools during other turns.
        self._turn_of_call[call_id] = self._turn_of_call.get(parent_call or "", turn)
        if tool in _SCHEDULING_TOOLS:
            self._scheduling_calls.add(call_id)

    def note_success(self, call_id: str) -> None:
        if call_id in self._scheduling_calls:
            self._last_scheduler = self._turn_of_call[call_id]
            self.wake_ups += 1

    def note_task(self, event: TasksChanged | TaskStarted | TaskEnded) -> None:
        if isinstance(event, TasksChanged):
            self.tasks = [task.task_id for task in event.tasks]
        elif isinstance(event, TaskEnded):
            self._task_ended_at = time.monotonic()
            self._ended_tasks.append(event.task_id)
        elif turn := self._turn_of_call.get(event.tool_use_id or ""):
            self._turn_of_task[event.task_id] = turn
            if event.run_id:
                self._turn_of_task[event.run_id] = turn

    def likely_cause(self) -> Turn | None:
        """Guess which turn caused one that Claude is starting by itself. Only its result says for sure."""
        candidates = self._ended_tasks
        if not candidates and not self.wake_ups:
            candidates = self.tasks
        if candidates and candidates[0] in self._turn_of_task:
            return self._turn_of_task[candidates[0]]
        return self._last_scheduler

    def note_turn_start(self) -> None:
        self._ended_tasks = []
        self._task_ended_at = -math.inf

    def turn_of_run(self, run_id: str | None) -> Turn | None:
        return self._turn_of_task.get(run_id or "")
