"""The lines of a session's file, which Codex calls a rollout. Checked against Codex 0.173.0."""

import json
from datetime import datetime
from typing import Annotated

from runtimes.codex.records import PARSER
from runtimes.codex.records.items import InputPart
from runtimes.codex.records.settings import AppliedSettings, TurnSettings
from runtimes.records import Json, Record, by_kind


class Entry(Record):
    """The payload of one line, with that line's time."""

    timestamp: datetime

    @property
    def at(self) -> float:
        return self.timestamp.timestamp()

    @property
    def written_time(self) -> str:
        """The time as Codex writes it."""
        return self.timestamp.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class HistoryBase(Record):
    thread_id: str
    end_byte_offset: int


class SessionMeta(Entry):
    cwd: str
    forked_from_id: str | None = None
    history_base: HistoryBase | None = None  # the earlier file that this one continues


class TurnContext(Entry, TurnSettings):
    pass


class SettingsApplied(Entry):
    thread_settings: AppliedSettings


class TaskStarted(Entry):
    turn_id: str | None = None


class TaskEnded(Entry):
    last_agent_message: str | None = None


class StoredMessage(Record):
    type: str
    content: list[InputPart]
    phase: str | None = None


class ItemCompleted(Entry):
    item: Annotated[Record, by_kind("type", {"UserMessage": StoredMessage, "AgentMessage": StoredMessage}, Record)]


class FunctionCall(Entry):
    call_id: str
    name: str
    arguments: str = ""  # JSON that the model wrote, which may be invalid

    @property
    def command(self) -> str | None:
        try:
            arguments = json.loads(self.arguments)
        except ValueError:
            return None
        command = arguments.get("cmd") if isinstance(arguments, dict) else None
        return command if isinstance(command, str) else None


class RolledBack(Entry):
    """Turns were undone. Only an older session's file has this."""

    num_turns: int


class LegacyPrompt(Entry):
    """A prompt in an older session's file."""

    message: str


_ENTRIES: dict[str, type[Entry]] = {
    "session_meta": SessionMeta,
    "turn_context": TurnContext,
    "thread_settings_applied": SettingsApplied,
    "task_started": TaskStarted,
    "task_complete": TaskEnded,
    "turn_aborted": TaskEnded,
    "item_completed": ItemCompleted,
    "function_call": FunctionCall,
    "custom_tool_call": FunctionCall,
    "thread_rolled_back": RolledBack,
    "user_message": LegacyPrompt,
}


def kind_of(line: Json) -> str:
    """Return the line's kind. Most lines are wrappers, whose payload names the kind."""
    payload = line.get("payload")
    if isinstance(payload, dict) and isinstance(payload.get("type"), str):
        return str(payload["type"])
    return str(line.get("type"))


def parse_entry(line: Json) -> Entry | None:
    """Return the line as a record, or None if the relay does not read its kind."""
    kind = kind_of(line)
    if kind not in _ENTRIES:
        return None
    payload = line.get("payload")
    if isinstance(payload, dict):
        payload = payload | {"timestamp": line.get("timestamp")}
    return PARSER.parse(_ENTRIES[kind], payload, kind)
