"""Typed records of what OpenCode's HTTP port returns. Checked against OpenCode 1.19.5. Times are in milliseconds."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, RootModel

from runtimes.records import CamelRecord, Json, Parser, Record, by_kind

PARSER = Parser("OpenCode")


class Rule(Record):
    """A permission rule. Unknown fields are kept, because rules are copied to new sessions."""

    model_config = ConfigDict(extra="allow")

    permission: str
    pattern: str
    action: Literal["allow", "ask", "deny"]


class SessionModel(Record):
    """A session's model. Unknown fields are kept, because it is copied to new sessions."""

    model_config = ConfigDict(extra="allow", serialize_by_alias=True)

    provider_id: str = Field(alias="providerID")
    id: str

    @property
    def name(self) -> str:
        return f"{self.provider_id}/{self.id}"

    @property
    def variant(self) -> object:
        """What OpenCode calls a variant is the reasoning effort."""
        return (self.model_extra or {}).get("variant")


class SessionTimes(Record):
    updated: float


class Revert(Record):
    message_id: str = Field(alias="messageID")


class Session(Record):
    id: str
    directory: str
    title: str
    time: SessionTimes
    agent: str | None = None
    model: SessionModel | None = None
    permission: list[Rule] | None = None
    revert: Revert | None = None  # the first of the messages that were undone


class Part(Record):
    """A part of a message. Kinds that the relay does not read stay in this class."""

    type: str


class InputPart(Part):
    """A text or a file."""

    synthetic: bool | None = None  # OpenCode added it, and nobody typed it


class TextPart(InputPart):
    text: str


class ToolState(Record):
    status: str
    input: Any = None


class ToolPart(Part):
    tool: str
    state: ToolState


class MessageTimes(Record):
    created: float
    completed: float | None = None


class ErrorData(CamelRecord):
    message: str | None = None
    status_code: int | None = None


class MessageError(Record):
    name: str
    data: ErrorData | None = None


class CacheTokens(Record):
    read: int
    write: int


class Tokens(Record):
    input: int
    output: int
    reasoning: int
    cache: CacheTokens


class MessageInfo(Record):
    id: str
    role: str
    time: MessageTimes


class PromptInfo(MessageInfo):
    agent: str


class ReplyInfo(MessageInfo):
    finish: str | None = None
    error: MessageError | None = None
    summary: bool | None = None  # the reply is a compaction's summary
    tokens: Tokens
    cost: float


class Message(Record):
    info: Annotated[MessageInfo, by_kind("role", {"user": PromptInfo, "assistant": ReplyInfo}, MessageInfo)]
    parts: list[Annotated[Part, by_kind("type", {"text": TextPart, "file": InputPart, "tool": ToolPart}, Part)]]

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts if isinstance(part, TextPart))

    @property
    def created_at(self) -> float:
        """The time of creation, in seconds."""
        return self.info.time.created / 1000

    @property
    def is_prompt(self) -> bool:
        """Whether a person wrote the message. OpenCode also writes as the user, to compact and to continue."""
        is_typed = any(isinstance(part, InputPart) and not part.synthetic for part in self.parts)
        return isinstance(self.info, PromptInfo) and is_typed


class Agent(Record):
    """What OpenCode calls an agent is a mode, such as `build` or `plan`."""

    name: str
    permission: list[Rule]


class ProviderModel(Record):
    variants: Json | None = None


class Provider(Record):
    id: str
    models: dict[str, ProviderModel]


class Providers(Record):
    providers: list[Provider]


class Skill(Record):
    name: str
    location: str


class Command(Record):
    name: str
    source: str | None = None
    description: str | None = None


class Status(Record):
    type: str
    message: str = ""


class Statuses(RootModel[dict[str, Status]]):
    """The status of each busy session, by its id."""


class PendingRequest(Record):
    """A request that waits for an answer. Its details are parsed later, so that a malformed one can be refused."""

    model_config = ConfigDict(extra="allow")

    id: str
    session_id: str = Field(alias="sessionID")


class RequestDetails(Record):
    permission: str
    patterns: list[str]
    metadata: Any = None
