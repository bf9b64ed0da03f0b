"""The handshake, the hooks, and the inputs of the tools that the relay shows. Checked against Claude Code 2.1.358."""

from typing import Any

from pydantic import Field

from runtimes.records import CamelRecord, Record


class ListedModel(CamelRecord):
    value: str
    resolved_model: str | None = None
    supported_effort_levels: list[str] = Field(default_factory=list)


class ListedCommand(Record):
    name: str
    description: str = ""
    builtin: bool = False


class WorkInFlight(Record):
    session_crons: int = 0


class ServerInfo(Record):
    """The response to `initialize`."""

    pid: int | None = None
    current_permission_mode: str = "unknown"
    work_in_flight: WorkInFlight = Field(default_factory=WorkInFlight)
    models: list[ListedModel] = Field(default_factory=list)
    commands: list[ListedCommand] = Field(default_factory=list)


class PreToolUseHook(Record):
    cwd: str


class StopHook(Record):
    session_crons: list[Any] = Field(default_factory=list)


class BashInput(CamelRecord):
    command: str
    description: str | None = None
    dangerously_disable_sandbox: bool | None = None


class WriteInput(Record):
    file_path: str
    content: str


class EditInput(Record):
    file_path: str
    old_string: str
    new_string: str
    replace_all: bool | None = None


class PlanInput(Record):
    plan: str = ""


class QuestionOption(Record):
    label: str
    description: str = ""


class Question(CamelRecord):
    question: str
    options: list[QuestionOption] = Field(default_factory=list)
    multi_select: bool | None = None


class QuestionsInput(Record):
    questions: list[Question]


class Todo(Record):
    content: str
    status: str


class TodosInput(Record):
    todos: list[Todo]


class TaskInput(CamelRecord):
    """The input of `TaskCreate`, which has no id, or of `TaskUpdate`."""

    task_id: str | None = None
    subject: str | None = None
    status: str | None = None
