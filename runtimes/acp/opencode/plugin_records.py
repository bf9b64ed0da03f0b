"""What the relay's plugin reports from an OpenCode terminal, besides the records of OpenCode's own API."""

from runtimes.acp.opencode.records import ReplyInfo, ToolPart
from runtimes.records import Record


class Words(Record):
    part: str
    text: str
    whole: bool


class ToolUpdate(Record):
    id: str
    part: ToolPart
    has_failed: bool
    output: str
    exit_status: int | None = None  # only a shell command that ran to its end has one


class Used(Record):
    reply: ReplyInfo
    context_size: int | None = None


class Retry(Record):
    message: str


class Todo(Record):
    content: str
    status: str


class Todos(Record):
    todos: list[Todo]


class Choice(Record):
    label: str
    description: str = ""


class Question(Record):
    question: str
    options: list[Choice]
    multiple: bool = False
    custom: bool = True  # whether it takes a free answer


class Questions(Record):
    questions: list[Question]


PROGRESS: dict[str, type[Record]] = {"words": Words, "tool": ToolUpdate, "usage": Used, "retry": Retry, "todos": Todos}
