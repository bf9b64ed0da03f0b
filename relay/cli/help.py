"""Lay out `relay --help`: where to start, and then the commands in groups."""

import re
import sys
from typing import Any

from typer.core import TyperGroup

from relay.errors import UsageError

# Click does not rewrap a paragraph that begins with \b.
INTRODUCTION = """Reach an existing coding-agent session from chat.

\b
Start here:
  relay demo    Try it in your browser, with a scripted agent.
  relay init    Connect a chat service, and attach your first session.

`relay COMMAND --help` describes a command and its options.
"""

GROUPS = {
    "Set up": ("demo", "init", "plugin", "doctor"),
    "Run the relay": ("serve", "service", "bridge"),
    "Move sessions to chat and back": ("sessions", "attach", "open", "detach", "worktrees"),
    "Talk to an agent": ("url", "pair", "chat", "post"),
    "Start work by itself, within a budget": ("schedule", "trigger", "budget"),
    "Watch and steer the queue": ("status", "queue", "pause", "resume", "cancel", "retry"),
    "Find out what happened": ("why", "audit", "outbox"),
    "Control access": ("grant", "revoke", "invite", "uninvite", "token", "devices"),
    "Use the API from agents and scripts": ("route", "mcp"),
    "Back up and restore": ("backup", "restore", "confirm-access", "db"),
}


class GroupedCommands(TyperGroup):
    """The top-level command, whose help lists the subcommands under the headings of `GROUPS`."""

    def invoke(self, ctx: Any) -> Any:
        """Run the subcommand. Explain the mistake if an id with a minus sign was taken for an option."""
        try:
            return super().invoke(ctx)
        except Exception as error:
            if re.fullmatch(r"-\d+", getattr(error, "option_name", "")):
                raise UsageError("Write an id that begins with a minus with its platform, as PLATFORM:-123.") from None
            raise

    # Some versions of Typer use Click's classes and some bundle their own, so the arguments have no common type.
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        grouped = {name for names in GROUPS.values() for name in names}
        ungrouped = tuple(name for name in self.commands if name not in grouped)
        width = max(map(len, self.commands))
        for heading, names in (GROUPS | {"Other commands": ungrouped}).items():
            rows = [(name.ljust(width), self.commands[name].get_short_help_str(sys.maxsize)) for name in names]
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)
