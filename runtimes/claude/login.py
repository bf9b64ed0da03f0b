"""Check that Claude Code is logged in, and that it would use the login that its user expects."""

import contextlib
import json
import os

from runtimes.base import Blocked
from runtimes.claude.history import ADVICE, config_folder
from runtimes.claude.records import PARSER
from runtimes.claude.records.cli import AuthStatus
from runtimes.program import Program

_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")


def _has_subscription() -> bool:
    with contextlib.suppress(OSError, ValueError):
        return "claudeAiOauth" in json.loads((config_folder() / ".credentials.json").read_text())
    return False


async def diagnose(program: Program) -> dict[str, str]:
    checks = {"login": "", "inherited key": ""}
    if not await _is_logged_in(program):
        checks["login"] = f"Claude Code is not logged in. {ADVICE.to_log_in}"
    keys = " and ".join(name for name in _KEYS if os.environ.get(name))
    if keys and _has_subscription():
        advice = "Unset it where the relay runs."
        checks["inherited key"] = f"{keys} would be billed in place of your subscription. {advice}"
    return checks


async def _is_logged_in(program: Program) -> bool:
    try:
        status = json.loads(await program.output("auth", "status", "--json"))
    except (Blocked, ValueError):  # without a login it exits with status 1
        return False
    return PARSER.parse(AuthStatus, status, "auth status").logged_in
