"""The `relay` program. Subcommands import what they need when they run, so that `--help` stays quick."""

import gc
import sys

from relay.cli.app import app
from relay.cli.commands import (  # noqa: F401 (importing a module adds its commands to the app)
    access,
    attach,
    backup,
    budget,
    controls,
    db,
    doctor,
    init,
    mcp,
    open,
    pair,
    plugin,
    post,
    records,
    room,
    route,
    schedule,
    serve,
    service,
    sessions,
    status,
    tokens,
    trigger,
    worktrees,
)
from relay.common.redact import redact
from relay.errors import RelayError


def main() -> None:
    """Run the command line. An expected failure is shown as one message, without a traceback."""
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
    finally:
        gc.freeze()  # Otherwise the garbage collections at exit take a quarter of a command's time.
