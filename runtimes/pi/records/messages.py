"""Messages, as both the RPC events and the session's file have them. Checked against pi 1.11.0."""

from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field

from runtimes.records import CamelRecord, Record, as_blocks, by_kind


class Block(Record):
    """A block of a message. Kinds that the relay does not read stay in this class."""


class Text(Block):
    text: str


class ToolCall(Block):
    name: str
    arguments: Any = None  # the model writes these, so they can have any shape


AnyBlock = Annotated[Block, by_kind("type", {"text": Text, "toolCall": ToolCall}, Block)]


class Content(CamelRecord):
    content: Annotated[list[AnyBlock], BeforeValidator(as_blocks)]

    @property
    def text(self) -> str:
        return "\n\n".join(block.text for block in self.content if isinstance(block, Text))


class Cost(Record):
    total: float


class TokenUsage(CamelRecord):
    input: int
    output: int
    cache_read: int
    cache_write: int
    total_tokens: int
    cost: Cost


class Message(CamelRecord):
    """Any message. Roles that the relay does not read stay in this class."""

    role: str


class Prompt(Message, Content):
    pass


class Reply(Message, Content):
    stop_reason: str
    error_message: str | None = None
    usage: TokenUsage | None = None


class Tool(Record):
    """A tool's declaration. Unknown fields are kept, because a new session gets a copy of it."""

    model_config = ConfigDict(extra="allow")

    name: str


class SystemMessage(Message):
    tools_added: list[Tool] = Field(default_factory=list)
    tools_removed: list[Tool] = Field(default_factory=list)


AnyMessage = Annotated[Message, by_kind("role", {"user": Prompt, "assistant": Reply, "system": SystemMessage}, Message)]
