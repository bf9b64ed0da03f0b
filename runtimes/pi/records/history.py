"""The entries of a session's file, in version 3 of its format. Checked against pi 1.11.0."""

from datetime import datetime

from pydantic import ValidationError

from runtimes.pi.records import PARSER
from runtimes.pi.records.messages import AnyMessage
from runtimes.records import CamelRecord, Json


class Header(CamelRecord):
    id: str
    cwd: str


class Entry(CamelRecord):
    """Any entry after the header. Kinds that the relay does not read stay in this class, to link the others."""

    id: str
    parent_id: str | None
    timestamp: datetime | None = None

    @property
    def at(self) -> float:
        return self.timestamp.timestamp() if self.timestamp else 0


class MessageEntry(Entry):
    message: AnyMessage


class ModelChange(Entry):
    provider: str
    model_id: str


class ThinkingLevelChange(Entry):
    thinking_level: str


_ENTRIES: dict[str, type[Entry]] = {
    "message": MessageEntry,
    "model_change": ModelChange,
    "thinking_level_change": ThinkingLevelChange,
}


def parse_entry(line: Json) -> Entry | None:
    """Return the line as a record, or None if it is not part of the conversation, as the header is not."""
    kind = str(line.get("type"))
    if kind in _ENTRIES:
        return PARSER.parse(_ENTRIES[kind], line, f"{kind} entry")
    try:
        return Entry.model_validate(line)
    except ValidationError:
        return None
