"""Codex, through `codex app-server`. The client is our own, because the SDK approves commands by default."""

from pydantic import BaseModel, ConfigDict, Field

from runtimes.base import RuntimeAdapter
from runtimes.codex.runtime import CodexRuntime


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    command: list[str] = Field(default=["codex"], min_length=1)


adapter = RuntimeAdapter(Settings, lambda settings: CodexRuntime(settings.command))
