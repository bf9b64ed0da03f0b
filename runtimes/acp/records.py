"""Typed records of what an ACP agent sends. Checked against version 1 of ACP, as OpenCode 1.19.5 speaks it."""

from typing import Annotated, Any

from pydantic import Field

from runtimes.records import CamelRecord, Json, Record, by_kind


class Version(CamelRecord):
    protocol_version: Any = None


class AgentInfo(Record):
    name: str = ""
    version: str = "unknown"


class PromptCapabilities(Record):
    image: bool | None = None


class Capabilities(CamelRecord):
    load_session: bool | None = None
    prompt_capabilities: PromptCapabilities | None = None
    session_capabilities: Json | None = None  # a key is present for each thing that the agent can do


class Initialized(CamelRecord):
    agent_info: AgentInfo | None = None
    agent_capabilities: Capabilities | None = None


class SessionSummary(CamelRecord):
    session_id: str
    cwd: str
    title: str | None = None
    updated_at: Any = None


class SessionPage(CamelRecord):
    sessions: list[SessionSummary]
    next_cursor: str | None = None


class OptionValue(Record):
    """One value of a config option, or a group of values."""

    value: str | None = None
    options: list["OptionValue"] = Field(default_factory=list)


class ConfigOption(CamelRecord):
    id: str
    category: str | None = None
    current_value: Any
    options: list[OptionValue] = Field(default_factory=list)


class Modes(CamelRecord):
    current_mode_id: str | None = None


class AvailableModel(CamelRecord):
    model_id: str


class Models(CamelRecord):
    current_model_id: str | None = None
    available_models: list[AvailableModel] = Field(default_factory=list)


class SessionState(CamelRecord):
    """The response to loading or resuming a session, or to setting one of its config options."""

    session_id: str | None = None
    config_options: list[ConfigOption] | None = None
    modes: Modes | None = None
    models: Models | None = None


class NewSession(SessionState):
    session_id: str


class TokenUsage(CamelRecord):
    input_tokens: int | None = None
    cached_read_tokens: int | None = None
    cached_write_tokens: int | None = None
    output_tokens: int | None = None


class PromptEnd(CamelRecord):
    stop_reason: str
    usage: Any = None  # not yet a stable part of ACP, so it is parsed apart from the result


class Content(Record):
    """A content block. Kinds that the relay does not read stay in this class."""

    type: str


class TextContent(Content):
    text: str


class ImageContent(Content, CamelRecord):
    mime_type: str
    data: str


AnyContent = Annotated[Content, by_kind("type", {"text": TextContent, "image": ImageContent}, Content)]


class ToolContent(CamelRecord):
    """Something that a tool call shows. Kinds that the relay does not read stay in this class."""


class WrappedContent(ToolContent):
    content: AnyContent

    @property
    def text(self) -> str:
        return self.content.text if isinstance(self.content, TextContent) else ""


class Diff(ToolContent):
    path: str
    old_text: str | None = None
    new_text: str


class Location(Record):
    path: str


AnyToolContent = Annotated[ToolContent, by_kind("type", {"content": WrappedContent, "diff": Diff}, ToolContent)]


class ToolCall(CamelRecord):
    """A tool call, or the fields of one that have changed."""

    tool_call_id: str = ""
    title: str | None = None
    kind: str | None = None
    status: str | None = None
    raw_input: Any = None
    raw_output: Any = None
    content: list[AnyToolContent] | None = None
    locations: list[Location] | None = None


class ToolCallUpdate(ToolCall):
    tool_call_id: str


class ToolCallStart(ToolCallUpdate):
    pass


class _Chunk(CamelRecord):
    content: AnyContent
    message_id: str | None = None

    @property
    def text(self) -> str:
        return self.content.text if isinstance(self.content, TextContent) else ""


class UserChunk(_Chunk):
    pass


class AgentChunk(_Chunk):
    pass


class PlanEntry(Record):
    content: str
    status: str


class Plan(Record):
    entries: list[PlanEntry]


class ContextUsage(Record):
    used: int
    size: int


class ModeUpdate(CamelRecord):
    current_mode_id: str


class Command(Record):
    name: str


class CommandsUpdate(CamelRecord):
    available_commands: list[Command]


class SessionUpdate(CamelRecord):
    """The parameters of `session/update`. `UPDATES` has the record for each kind of update that the relay reads."""

    session_id: str
    update: Json


UPDATES: dict[str, type[Record]] = {
    "user_message_chunk": UserChunk,
    "agent_message_chunk": AgentChunk,
    "tool_call": ToolCallStart,
    "tool_call_update": ToolCallUpdate,
    "plan": Plan,
    "usage_update": ContextUsage,
    "current_mode_update": ModeUpdate,
    "available_commands_update": CommandsUpdate,
}


class PermissionOption(CamelRecord):
    option_id: str
    kind: str
    name: str = "always"


class PermissionRequest(CamelRecord):
    tool_call: ToolCall
    options: list[PermissionOption]
    request_id: str = ""  # the relay adds the id of the JSON-RPC request
