"""What the mod in runtimes/claude/mod puts in its reports, and the files that list Claude Code's terminals and plugins.

Checked against Claude Code 2.1.358.
"""

from typing import Literal

from pydantic import Field

from runtimes.claude.records.content import TokenUsage
from runtimes.records import CamelRecord, Json, Record


class Details(Record):
    mode: str
    last_turn_mode: str = ""  # the mode in which the latest turn ended, if the mod saw that turn
    enforced_modes: list[str] = Field(default_factory=list)  # chat's modes; an older mod has none


class PermissionRequest(Record):
    tool_name: str
    tool_input: Json
    cwd: str


class Context(Record):
    tokens: int | None = None
    window: int | None = None


class Limit(CamelRecord):
    kind: str
    percent_used: float


class UsageItem(Record):
    tokens: TokenUsage = Field(default_factory=TokenUsage)
    cost: float | None = None
    context: Context = Field(default_factory=Context)
    limits: list[Limit] = Field(default_factory=list)


class FollowUpItem(Record):
    status: Literal["completed", "failed", "interrupted"]
    texts: list[str]
    error: str


class SessionEntry(CamelRecord):
    """The file `sessions/PID.json`, which Claude Code keeps for each of its processes."""

    pid: int
    session_id: str
    cwd: str
    proc_start: str = ""
    kind: str = ""
    entrypoint: str = ""
    status: str = ""
    waiting_for: str | None = None


class Settings(CamelRecord):
    enabled_plugins: dict[str, object] = Field(default_factory=dict)
    disable_all_hooks: bool = False


class Installation(CamelRecord):
    scope: str = ""
    install_path: str


class InstalledPlugins(Record):
    plugins: dict[str, list[Installation]] = Field(default_factory=dict)
