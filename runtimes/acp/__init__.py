"""The adapter for any agent that speaks the Agent Client Protocol (ACP), and presets for some of them."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from runtimes.acp.dialect import Dialect
from runtimes.acp.opencode.dialect import OpenCodeDialect
from runtimes.acp.opencode.runtime import OpenCodeRuntime
from runtimes.acp.runtime import AcpRuntime
from runtimes.base import RuntimeAdapter
from runtimes.program import Program


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    protocol: Literal["acp"] = "acp"
    command: list[str] = Field(min_length=1)


def _adapter(
    table: str,
    dialect: Dialect,
    *command: str,
    title: str = "",
    install: str = "",
    runtime: type[AcpRuntime] = AcpRuntime,
) -> RuntimeAdapter:
    """Return an adapter whose default command is `command`. Without one, the config table must give it."""
    default = (list[str], Field(default=list(command), min_length=1))
    model = create_model("Preset", __base__=_Settings, command=default) if command else _Settings

    def create(settings: _Settings) -> AcpRuntime:
        return runtime(Program(title or table, table, settings.command, install), dialect)

    return RuntimeAdapter(model, create, reports_cost=runtime is OpenCodeRuntime)


def adapter_for(table: str) -> RuntimeAdapter:
    """Return the adapter for a user's own table with `protocol = "acp"`. Its command may turn out to be OpenCode."""
    return _adapter(table, OpenCodeDialect())


opencode = _adapter(
    "opencode",
    OpenCodeDialect(),
    "opencode",
    "acp",
    title="OpenCode",
    install="npm install -g opencode-ai",
    runtime=OpenCodeRuntime,
)
gemini = _adapter(
    "gemini", Dialect(), "gemini", "--acp", title="Gemini CLI", install="npm install -g @google/gemini-cli"
)
grok = _adapter("grok", Dialect(), "grok", "agent", "stdio", title="Grok Build")
codebuddy = _adapter("codebuddy", Dialect(), "codebuddy", "--acp", title="CodeBuddy Code")
