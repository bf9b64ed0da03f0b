"""Any agent that speaks the Agent Client Protocol, and the presets."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from runtimes.acp.runtime import AcpRuntime
from runtimes.base import RuntimeAdapter
from runtimes.program import Program


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    protocol: Literal["acp"] = "acp"
    command: list[str] = Field(min_length=1)


def adapter_for(table: str, *command: str, title: str = "", install: str = "") -> RuntimeAdapter:
    """Without a `command`, the table must give one."""
    preset = (list[str], Field(default=list(command), min_length=1))
    settings = create_model("Preset", __base__=_Settings, command=preset) if command else _Settings
    return RuntimeAdapter(settings, lambda given: AcpRuntime(Program(title or table, table, given.command, install)))


opencode = adapter_for("opencode", "opencode", "acp", title="OpenCode", install="npm install -g opencode-ai")
gemini = adapter_for("gemini", "gemini", "--acp", title="Gemini CLI", install="npm install -g @google/gemini-cli")
grok = adapter_for("grok", "grok", "agent", "stdio", title="Grok Build")
codebuddy = adapter_for("codebuddy", "codebuddy", "--acp", title="CodeBuddy Code")
