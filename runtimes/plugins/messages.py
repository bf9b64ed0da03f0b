"""The messages of the plugin protocol: a plugin's report, and the relay's orders."""

import secrets
from typing import Any, Literal

from pydantic import Field

from runtimes.records import Json, Record

VERSION = 1


class ChatTurn(Record):
    """The latest prompt that the plugin was handed, and what has become of it."""

    order: str  # the id of the order that brought the prompt
    tag: str
    # A prompt that was dropped never reached the model, and may be sent again.
    state: Literal["queued", "running", "completed", "failed", "interrupted", "dropped"]
    texts: list[str] = Field(default_factory=list)  # what the agent wrote between its tool calls
    error: str = ""  # why the turn failed, or why the prompt was dropped
    steered: list[str] = Field(default_factory=list)  # the ids of the `steer` orders that the plugin has accepted
    unread: list[str] = Field(default_factory=list)  # the texts of those that the agent never read

    @property
    def is_open(self) -> bool:
        return self.state in ("queued", "running")


class OpenRequest(Record):
    """An approval, a question or a plan that the terminal is showing. `data` is in the agent's own form."""

    id: str
    tag: str = ""  # the chat turn that caused it, or empty if a turn at the desk did
    data: Json


class Progress(Record):
    """Something that happened in a chat turn, or because of one. `data` is in the agent's own form."""

    number: int
    tag: str
    data: Json


class Reply(Record):
    """What the plugin has read for a `QueryOrder`, in the agent's own form."""

    order: str
    data: Any = None
    error: str = ""


class Report(Record):
    """Everything that the relay needs to know about one session in a terminal. Each report replaces the last."""

    instance: str = Field(min_length=1)  # changes whenever the plugin has lost its memory
    number: int  # counts the instance's reports, which can arrive out of order
    session: str = Field(min_length=1)
    directory: str
    state: Literal["idle", "busy", "waiting", "closed"]
    typed_at: float = Field(default=0, allow_inf_nan=False)
    refusal: str = ""  # why the terminal would drop a prompt now, as a sentence for people
    details: Json = Field(default_factory=dict)  # what else the runtime needs, such as the terminal's permissions
    turn: ChatTurn | None = None
    requests: list[OpenRequest] = Field(default_factory=list)
    progress: list[Progress] = Field(default_factory=list)
    replies: list[Reply] = Field(default_factory=list)
    received: list[str] = Field(default_factory=list)  # the ids of the orders in the answer to the previous poll


class Order(Record):
    """Something for the plugin to do."""

    id: str = Field(default_factory=lambda: secrets.token_hex(8))


class EncodedImage(Record):
    media_type: str
    base64: str


class PromptOrder(Order):
    """Start a turn. Its text has the tag's mark in it."""

    kind: Literal["prompt"] = "prompt"
    tag: str
    text: str
    images: list[EncodedImage] = Field(default_factory=list)
    model: str = ""
    effort: str = ""
    skill: str = ""
    mode: str = ""  # chat's permission mode, which the runtime has checked that this plugin enforces
    compact: bool = False
    data: Json = Field(default_factory=dict)


class SteerOrder(Order):
    """Add a text to the chat turn with this tag."""

    kind: Literal["steer"] = "steer"
    tag: str
    text: str


class InterruptOrder(Order):
    """End the chat turn with this tag, even if it has not started yet."""

    kind: Literal["interrupt"] = "interrupt"
    tag: str


class AnswerOrder(Order):
    """Give a person's answer to an open request. `data` is in the agent's own form."""

    kind: Literal["answer"] = "answer"
    request: str
    data: Json


class QueryOrder(Order):
    """Read something from the agent, without changing anything. `data` is in the plugin's own form."""

    kind: Literal["query"] = "query"
    data: Json
