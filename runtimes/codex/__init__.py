"""Codex, through `codex app-server`. The client is our own, because the SDK approves commands by default."""

from runtimes.base import RuntimeAdapter
from runtimes.codex.runtime import CodexRuntime
from runtimes.program import settings_for

adapter = RuntimeAdapter(settings_for("codex"), lambda settings: CodexRuntime(settings.command))
