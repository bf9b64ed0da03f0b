"""The adapter for Claude Code. It uses `claude-agent-sdk`, which the extra `claude` installs."""

from runtimes.base import RuntimeAdapter
from runtimes.claude.runtime import ClaudeRuntime
from runtimes.program import settings_for

adapter = RuntimeAdapter(settings_for("claude"), lambda settings: ClaudeRuntime(settings.command), reports_cost=True)
