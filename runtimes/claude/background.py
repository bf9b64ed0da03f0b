"""What Claude Code has left to do between turns, and which turn began it."""

import contextlib
import time
from collections.abc import Mapping
from typing import Any

from runtimes.records import Json
from runtimes.turns import Turn

_SCHEDULERS = ("ScheduleWakeup", "CronCreate")
_FOLLOW_UP_SECONDS = 5  # between a task's end and the turn that it starts


class Background:
    def __init__(self) -> None:
        self.tasks: list[str] = []
        self.wake_ups = 0
        self._scheduling: set[str] = set()
        self._task_ended_at = -float("inf")
        self._began_call: dict[str, Turn] = {}
        self._began_task: dict[str, Turn] = {}
        self._scheduled: Turn | None = None
        self._ended_tasks: list[str] = []

    @property
    def pending(self) -> bool:
        return bool(self.tasks or self.wake_ups) or time.monotonic() - self._task_ended_at < _FOLLOW_UP_SECONDS

    def begun_by(self, turn: Turn) -> list[str]:
        return [task for task in self.tasks if self._began_task.get(task) is turn]

    def note_call(self, call_id: str, tool: str, turn: Turn, parent_call: str | None) -> None:
        # A sub-agent in the background goes on calling tools during other turns.
        self._began_call[call_id] = self._began_call.get(parent_call or "", turn)
        if tool in _SCHEDULERS:
            self._scheduling.add(call_id)

    def note_success(self, call_id: str) -> None:
        if call_id in self._scheduling:
            self._scheduled, self.wake_ups = self._began_call[call_id], self.wake_ups + 1

    def note_stop(self, report: Mapping[str, Any]) -> None:
        self.wake_ups = len(report.get("session_crons", ()))

    def note_event(self, subtype: str, event: Json) -> None:
        if subtype == "background_tasks_changed":
            self.tasks = [task["task_id"] for task in event["tasks"]]
        elif subtype == "task_started" and (turn := self._began_call.get(event.get("tool_use_id", ""))):
            self._began_task[event["task_id"]] = self._began_task[event.get("run_id", "")] = turn
        elif subtype == "task_notification":
            self._task_ended_at = time.monotonic()
            self._ended_tasks.append(event["task_id"])

    def cause_of_own_turn(self) -> Turn | None:
        """The best guess at its start. Only its result says for sure."""
        with contextlib.suppress(LookupError):
            return self._began_task[(self._ended_tasks or self.tasks * (not self.wake_ups))[0]]
        return self._scheduled

    def note_turn_start(self) -> None:
        self._ended_tasks, self._task_ended_at = [], -float("inf")

    def began_run(self, run: str) -> Turn | None:
        return self._began_task.get(run)
