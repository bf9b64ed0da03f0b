"""What `claude agents --json` and `claude auth status --json` print. Checked against Claude Code 2.1.358."""

from runtimes.records import CamelRecord


class RunningAgent(CamelRecord):
    pid: int | None = None  # a background session that is not running has none
    session_id: str = ""
    cwd: str = ""
    status: str = ""


class AuthStatus(CamelRecord):
    logged_in: bool
