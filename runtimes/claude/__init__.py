"""The adapter for Claude Code. It imports `claude-agent-sdk` only when a session is opened or listed."""

from runtimes.base import RuntimeAdapter
from runtimes.claude.runtime import ClaudeRuntime
from runtimes.program import settings_for

adapter = RuntimeAdapter(settings_for("claude"), lambda settings: ClaudeRuntime(settings.command), reports_cost=True)
