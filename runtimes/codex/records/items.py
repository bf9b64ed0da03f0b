"""Turns and their items, as the app-server describes them. Checked against Codex 0.173.0."""

from typing import Annotated, Literal

from runtimes.records import CamelRecord, Json, by_kind


class InputPart(CamelRecord):
    type: str
    text: str = ""


class Item(CamelRecord):
    """One thing that happened in a turn. Kinds that the relay does not read stay in this class."""

    id: str
    type: str
    status: str | None = None


class UserMessage(Item):
    client_id: str | None = None  # the relay's tag, if chat sent the message
    content: list[InputPart]

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.content if part.type == "text")


class AgentText(Item):
    """A message or a plan that the agent wrote."""

    text: str
    phase: str | None = None


class CommandExecution(Item):
    command: str
    exit_code: int | None = None
    aggregated_output: str | None = None


class ChangeKind(CamelRecord):
    type: str
    move_path: str | None = None


class Change(CamelRecord):
    path: str
    kind: ChangeKind
    diff: str


class FileChange(Item):
    changes: list[Change]


class ToolCall(Item):
    server: str = ""
    tool: str


class BuiltInTool(Item):
    """A web search, or viewing or generating an image."""

    query: str | None = None
    path: str | None = None
    saved_path: str | None = None


_ITEMS: dict[str, type[Item]] = {
    "userMessage": UserMessage,
    "agentMessage": AgentText,
    "plan": AgentText,
    "commandExecution": CommandExecution,
    "fileChange": FileChange,
    "mcpToolCall": ToolCall,
    "dynamicToolCall": ToolCall,
    "collabAgentToolCall": ToolCall,
    "webSearch": BuiltInTool,
    "imageView": BuiltInTool,
    "imageGeneration": BuiltInTool,
}
AnyItem = Annotated[Item, by_kind("type", _ITEMS, Item)]


class TurnError(CamelRecord):
    message: str = ""
    # Either a name, or an object such as {"httpConnectionFailed": {"httpStatusCode": 502}}.
    codex_error_info: str | Json | None = None

    @property
    def http_status(self) -> int | None:
        if isinstance(self.codex_error_info, dict):
            for details in self.codex_error_info.values():
                if isinstance(details, dict) and isinstance(status := details.get("httpStatusCode"), int):
                    return status
        return None


class CodexTurn(CamelRecord):
    id: str
    status: Literal["inProgress", "completed", "interrupted", "failed"]
    items: list[AnyItem]
    error: TurnError | None = None
    completed_at: float | None = None
    root_turn_id: str | None = None  # for a sub-agent's turn, the turn that started the sub-agent
