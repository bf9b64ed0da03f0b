"""The rows of a session's file. Checked against Claude Code 2.1.358."""

from datetime import datetime

from pydantic import ValidationError

from runtimes.claude.records import PARSER
from runtimes.claude.records.content import Message, Reply
from runtimes.records import CamelRecord, Json, Record


class Row(CamelRecord):
    """Any row. Kinds that the relay does not read stay in this class, because they link the others together."""

    uuid: str | None = None
    parent_uuid: str | None = None
    logical_parent_uuid: str | None = None  # a compaction has only this kind of parent
    is_sidechain: bool | None = None  # the row is a sub-agent's
    timestamp: datetime | None = None

    @property
    def at(self) -> float:
        return self.timestamp.timestamp() if self.timestamp else 0

    @property
    def parent(self) -> str | None:
        return self.parent_uuid or self.logical_parent_uuid

    @property
    def is_in_tree(self) -> bool:
        """Whether the row is part of the conversation. The first such row has a parent of null."""
        return "parent_uuid" in self.model_fields_set


class Origin(Record):
    kind: str | None = None
    name: str | None = None  # the plugin that sent the prompt


class UserRow(Row):
    uuid: str
    message: Message
    permission_mode: str | None = None
    is_meta: bool | None = None
    prompt_source: str | None = None
    origin: Origin | None = None


class AssistantRow(Row):
    uuid: str
    message: Reply
    is_api_error_message: bool | None = None
    error: str | None = None
    api_error_status: int | None = None


class ModeRow(Row):
    """A person chose a permission mode in the terminal."""

    permission_mode: str


class QueueRow(Row):
    """Something that was entered has joined the terminal's queue, or has left it."""

    operation: str = ""
    content: object = None


class Attachment(Record):
    type: str


class AttachmentRow(Row):
    attachment: Attachment


_ROWS: dict[str, type[Row]] = {
    "user": UserRow,
    "assistant": AssistantRow,
    "permission-mode": ModeRow,
    "queue-operation": QueueRow,
    "attachment": AttachmentRow,
}


def parse_row(line: Json) -> Row:
    kind = str(line.get("type"))
    if kind in _ROWS:
        return PARSER.parse(_ROWS[kind], line, f"{kind} row")
    try:
        return Row.model_validate(line)
    except ValidationError:  # an unknown kind may use these keys for something else
        return Row()
