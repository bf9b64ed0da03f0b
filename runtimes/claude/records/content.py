"""Messages and their blocks, in both the output stream and the history. Checked against Claude Code 2.1.358."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from runtimes.records import Record, as_blocks, by_kind

SYNTHETIC = "<synthetic>"  # the "model" of an error message, and of the filler that follows a crash


class Block(Record):
    """A block of a message. Kinds that the relay does not read stay in this class."""


class Text(Block):
    text: str


class ToolUse(Block):
    id: str
    name: str
    input: Any = None  # the model writes this, so it can have any shape


class ToolResult(Block):
    tool_use_id: str
    is_error: bool | None = None
    content: Annotated[list[Annotated[Block, by_kind("type", {"text": Text}, Block)]], BeforeValidator(as_blocks)] = (
        Field(default_factory=list)
    )


AnyBlock = Annotated[Block, by_kind("type", {"text": Text, "tool_use": ToolUse, "tool_result": ToolResult}, Block)]


def text_of(blocks: Iterable[Block]) -> str:
    return "\n\n".join(block.text for block in blocks if isinstance(block, Text))


class TokenUsage(Record):
    input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    output_tokens: int | None = None

    @property
    def all_input(self) -> int:
        return (self.input_tokens or 0) + (self.cache_read_input_tokens or 0) + (self.cache_creation_input_tokens or 0)


class Message(Record):
    content: Annotated[list[AnyBlock], BeforeValidator(as_blocks)]

    @property
    def text(self) -> str:
        return text_of(self.content)


class Reply(Message):
    id: str = ""
    model: str
    stop_reason: str | None = None
    usage: TokenUsage | None = None
