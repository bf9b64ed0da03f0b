"""The adapter for Codex, through `codex app-server`.

It has its own client, because the SDK approves commands by default.
"""

from runtimes.base import RuntimeAdapter
from runtimes.codex.runtime import CodexRuntime
from runtimes.program import settings_for

adapter = RuntimeAdapter(settings_for("codex"), lambda settings: CodexRuntime(settings.command))
