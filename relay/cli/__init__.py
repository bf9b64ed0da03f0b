"""The `relay` program. Subcommands import what they need when they run, so that `--help` stays quick."""

import sys  # noqa: I001

from relay.cli import (
    serve,
    room,
    sessions,
    attach,
    opening,
    access,
    status,
    commands,
    records,
)  # in the order of the help
from relay.cli.app import app
from relay.errors import RelayError
from relay.redact import redact

__all__ = ["access", "attach", "commands", "main", "opening", "records", "room", "serve", "sessions", "status"]


def main() -> None:
    try:
        app(prog_name="relay")
    except Exception as error:
        from platforms.base import PlatformError
        from runtimes.base import AgentLost, Blocked

        if not isinstance(error, RelayError | PlatformError | Blocked | AgentLost | OSError):
            raise
        message = f"The agent stopped: {error}" if isinstance(error, AgentLost) else str(error)
        print(f"relay: {redact(message)}", file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))
