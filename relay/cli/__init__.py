"""The `relay` program. Subcommands import what they need when they run, so that `--help` stays quick."""

import gc
import importlib
import sys

from relay.cli.app import app
from relay.common.redact import redact
from relay.errors import RelayError

_IN_THE_ORDER_OF_THE_HELP = (
    "serve attach open init doctor room sessions access status controls records worktrees backup tokens route mcp"
)
for _module in _IN_THE_ORDER_OF_THE_HELP.split():
    importlib.import_module(f"relay.cli.commands.{_module}")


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
    finally:
        gc.freeze()  # or the interpreter's last collections would take a quarter of a command's time
