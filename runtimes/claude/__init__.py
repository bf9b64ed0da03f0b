"""Claude Code, through `claude-agent-sdk`, which is the extra `claude`."""

from runtimes.base import RuntimeAdapter
from runtimes.claude.runtime import ClaudeRuntime
from runtimes.program import settings_for

adapter = RuntimeAdapter(settings_for("claude"), lambda settings: ClaudeRuntime(settings.command))
