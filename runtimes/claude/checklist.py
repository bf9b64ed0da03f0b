"""Build the agent's to-do list from its tool calls. Some models get `TodoWrite`, and others the `Task` tools."""

import re

from runtimes.base import Planned, Task
from runtimes.claude.records import PARSER
from runtimes.claude.records.content import ToolResult, ToolUse, text_of
from runtimes.claude.records.control import TaskInput, TodosInput


class Checklist:
    """The entries that one turn has written. A `Task` tool changes one entry, and counts only if it succeeds."""

    def __init__(self) -> None:
        self._tasks: dict[str, Task] = {}
        self._changes: dict[str, TaskInput] = {}  # by the id of the call

    def on_tool_use(self, call: ToolUse) -> Planned | None:
        if call.name == "TodoWrite" and (plan := PARSER.parse_or_skip(TodosInput, call.input, call.name)):
            return Planned(tuple(Task(todo.content, todo.status) for todo in plan.todos))
        if call.name in ("TaskCreate", "TaskUpdate") and (
            change := PARSER.parse_or_skip(TaskInput, call.input, call.name)
        ):
            self._changes[call.id] = change
        return None

    def on_tool_result(self, result: ToolResult) -> Planned | None:
        change = self._changes.pop(result.tool_use_id, None)
        if not change or result.is_error:
            return None
        created = re.search(r"#(\w+)", text_of(result.content))  # only the result gives a new entry's id
        task_id = change.task_id or (created[1] if created else result.tool_use_id)
        earlier = self._tasks.get(task_id, Task(f"Task {task_id}", "pending"))
        self._tasks[task_id] = Task(change.subject or earlier.text, change.status or earlier.status)
        return Planned(tuple(task for task in self._tasks.values() if task.status != "deleted"))
